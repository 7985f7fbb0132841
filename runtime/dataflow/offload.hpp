// The part of a device's worker that orders packets by streams. It never waits for the device: each
// step asks for a callback, and the worker goes on when that comes.
#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/dataflow/worker.hpp"

namespace systole::prt {

class Offload final : public DeviceSide {
 public:
  explicit Offload(Worker& worker);

  // On the worker's thread, as is all the rest.
  void select() const;
  void open(std::span<Vdp* const> vdps) const override;
  void close(std::span<Vdp* const> vdps) override;

  void fire(Vdp& vdp) override;
  Packet* new_packet(const char* function, Vdp& vdp, size_t size, void* data);
  void push(Channel& channel, Packet* packet) override;
  // After the work that the VDP has given its stream.
  void release(Packet* packet) { released_.push_back(packet); }
  void arrive(Input& input, Packet* packet) override;
  void admit_waiting() override;
  // Once nothing else can happen, such a packet ends the job.
  bool is_starved() const { return !waiting_.empty(); }
  void fail_if_starved() const;
  // Copies host memory to a new packet.
  Packet* upload(const char* function, Vdp& vdp, size_t size, const void* data);

  bool complete() override;

 private:
  enum class Kind { kBegun, kFired, kReleased, kPushed, kCopiedOut, kCopiedIn };

  struct Step {
    Kind kind;
    Vdp* vdp = nullptr;
    Channel* channel = nullptr;
    Packet* packet = nullptr;
    Packet* copy = nullptr;
    std::vector<Packet*> released;
    int64_t start = 0;
    int64_t end = 0;
    Offload* owner = nullptr;
  };

  systole_stream_t new_stream(const Vdp& vdp, const Channel* end = nullptr) const;
  void after(systole_stream_t stream, Step step);
  void copy_through(Kind kind, Channel& channel, Packet* packet, Packet* copy);
  void take_further(const Step& step);
  void send_on(Channel& channel, Packet* packet);
  bool admit(Input& input, Packet* packet);
  void give_back(const Channel& channel, Packet* packet);
  Packet* try_allocate(size_t size);
  Packet* allocate(const char* function, Vdp& vdp, size_t size);
  [[noreturn]] void out_of_memory(const char* function, const Vdp& vdp, size_t size) const;

  Worker& worker_;
  int device_;
  size_t pending_ = 0;
  std::unordered_map<Input*, std::deque<Packet*>> waiting_;
  std::vector<Packet*> released_;                  // by the firing under way
  std::unordered_map<const Vdp*, int64_t> begun_;  // for the timeline

  std::mutex mutex_;
  std::vector<std::unique_ptr<Step>> done_;
};

// Of a device's worker.
inline Offload& offload_of(const Worker& worker) { return static_cast<Offload&>(*worker.offload); }

}  // namespace systole::prt
