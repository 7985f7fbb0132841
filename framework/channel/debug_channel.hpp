// The packets of the runtime's checks and debugging aids, which are neither traced nor counted.
#pragma once

#include <systole/mca/channel.h>

#include <functional>

#include "framework/base/progress.hpp"
#include "framework/base/stack.hpp"

namespace systole {

class DebugChannel {
 public:
  using Packet = systole_channel_request_t;
  using Sink = std::function<void(std::string_view)>;

  // Mixed into a team's id, it makes a context that no other layer uses.
  static constexpr uint64_t kContext = 0x6465'6275'6767'6572;

  DebugChannel(const Stack& channel, const Progress& progress)
      : progress_(progress), pe_(progress.boot->pe()) {
    for (int pe = 0; pe < progress.boot->n_pes(); ++pe) {
      tables_.push_back(*channel.table<systole_channel_module_t>(pe));
    }
  }

  void start_send(Packet& packet) const { table(packet).send(&packet); }
  void start_recv(Packet& packet) const { table(packet).recv(&packet); }

  const Progress& progress() const { return progress_; }

  // These block. They are for one thread, while the runtime starts or ends.
  void send(int pe, const void* buffer, size_t bytes) const {
    run(&DebugChannel::start_send, pe, const_cast<void*>(buffer), bytes);
  }
  size_t recv(int pe, void* buffer, size_t capacity) const {
    return run(&DebugChannel::start_recv, pe, buffer, capacity);
  }

  // Collective. On PE 0 `consume` gets the pieces that each PE's `produce` emits, PE by PE.
  void gather(const std::function<void(const Sink& emit)>& produce, const Sink& consume) const {
    if (pe_ != 0) {
      produce([&](std::string_view piece) {
        if (const size_t bytes = piece.size(); bytes != 0) {
          send(0, &bytes, sizeof bytes);
          send(0, piece.data(), bytes);
        }
      });
      send(0, nullptr, 0);
      return;
    }
    produce(consume);
    std::string piece;
    for (int pe = 1; pe < std::ssize(tables_); ++pe) {
      for (size_t bytes = 0; recv(pe, &bytes, sizeof bytes) != 0; consume(piece)) {
        piece.resize(bytes);
        recv(pe, piece.data(), bytes);
      }
    }
  }

 private:
  const systole_channel_module_t& table(const Packet& packet) const {
    return tables_[static_cast<size_t>(packet.peer)];
  }

  size_t run(void (DebugChannel::*start)(Packet&) const, int pe, void* buffer, size_t bytes) const {
    Packet packet{.peer = pe,
                  .context = kContext,
                  .buffer = buffer,
                  .bytes = bytes,
                  .function = "base_trace or base_stats"};
    (this->*start)(packet);
    Waiter waiter(progress(), {packet.function, &pe, awaits_just});
    while (!is_done(packet)) waiter.after_poll(progress().run());
    return packet.bytes;
  }

  const Progress& progress_;
  int pe_;
  std::vector<systole_channel_module_t> tables_;  // by peer, as they were before the Observer's
};

}  // namespace systole
