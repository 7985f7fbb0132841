// Packets and schedules, for any `Group` with the members of SystoleGroup.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "contrib/bench/harness/benchmark.hpp"

namespace bench {

template <class Group>
class PingPong final : public Trial {
 public:
  using Trial::Trial;

  void run(uint64_t first, uint64_t end) override {
    const bool serves = leads();
    const bool returns = follows();
    const int pe = partner();
    for (uint64_t i = first; i < end && (serves || returns); ++i) {
      if (serves && returns) {
        for (int way = 0; way < 2; ++way) {
          group_.start_recv(dest, count(), pe);
          group_.send(source, count(), pe);
          group_.wait_all();
        }
        continue;
      }
      if (serves) group_.send(source, count(), pe);
      group_.recv(dest, count(), pe);
      if (returns) group_.send(source, count(), pe);
    }
  }

  bool is_right(uint64_t /*done*/) override {
    return !(leads() || follows()) || holds(0, count(), partner(), 0);
  }

 private:
  Group group_{*this};
};

// The receiver answers each window with an empty packet.
template <class Group>
class PacketStream final : public Trial {
 public:
  using Trial::Trial;

  void run(uint64_t first, uint64_t end) override {
    const bool sends = leads();
    const bool receives = follows();
    const int pe = partner();
    const size_t window = window_for(bytes);
    for (uint64_t i = first; i < end; i += window) {
      const size_t length = std::min<uint64_t>(window, end - i) * count();
      for (size_t at = 0; at < length; at += count()) {
        if (receives) group_.start_recv(dest + at, count(), pe);
        if (sends) group_.start_send(source + at, count(), pe);
      }
      group_.wait_all();
      if (sends != receives) sends ? group_.recv(dest, 0, pe) : group_.send(source, 0, pe);
      filled_ = std::max(filled_, length);
    }
  }

  bool is_right(uint64_t /*done*/) override {
    return !follows() || holds(0, filled_, partner(), 0);
  }

  void forget() override {
    Trial::forget();
    filled_ = 0;
  }

 private:
  Group group_{*this};
  size_t filled_ = 0;
};

// An item of a schedule: runs of doubles, whose starts are `pitch` doubles apart.
struct Item {
  bool sends;
  int peer;
  double* buffer;
  size_t runs;
  size_t length;
  size_t pitch;
};

// In a ring, each PE sends a face to both of its neighbours. A spread of 2 leaves a gap after each
// cache line of a face.
template <class Group>
class Halo final : public Trial {
 public:
  Halo(const ThreadShare& share, size_t spread)
      : Trial(share),
        length_(spread == 1 ? count() : std::gcd(count(), size_t{8})),
        pitch_(length_ * spread),
        face_(count() * spread),
        neighbours_{(job.me + job.pes - 1) % job.pes, (job.me + 1) % job.pes} {
    std::vector<Item> items;
    for (const bool sends : {false, true}) {
      for (size_t side = 0; side < 2; ++side) {
        items.push_back({sends, neighbours_.at(sends ? 1 - side : side),
                         (sends ? source : dest) + side * face_, count() / length_, length_,
                         pitch_});
      }
    }
    group_.plan(items);
  }

  void run(uint64_t first, uint64_t end) override {
    for (uint64_t i = first; i < end; ++i) group_.run_plan();
  }

  bool is_right(uint64_t /*done*/) override {
    for (size_t at = 0; at < 2 * face_; at += pitch_) {
      if (!holds(at, length_, neighbours_.at(at / face_), at)) return false;
      if (pitch_ != length_ && dest[at + length_] != 0) return false;
    }
    return true;
  }

 private:
  const size_t length_;
  const size_t pitch_;
  const size_t face_;
  const std::array<int, 2> neighbours_;
  Group group_{*this};
};

template <class Group>
void add_packets(Benchmarks& list, Memory memory) {
  list.push_back({.name = "pingpong",
                  .family = "channels",
                  .summary = "half a round trip of a packet",
                  .memory = memory,
                  .operations = 2,
                  .make = maker<PingPong<Group>>()});
  list.push_back({.name = "packet_rate",
                  .family = "channels",
                  .summary = "a nonblocking packet, in a stream",
                  .memory = memory,
                  .room = room_for_window,
                  .make = maker<PacketStream<Group>>()});
}

template <class Group>
void add_schedules(Benchmarks& list, Memory memory) {
  for (const size_t spread : {1, 2}) {
    list.push_back({.name = spread == 1 ? "halo" : "strided_halo",
                    .family = "schedules",
                    .summary = spread == 1 ? "a face to each neighbour in a ring"
                                           : "a face of 64-byte runs to each neighbour in a ring",
                    .memory = memory,
                    .room = [spread](size_t bytes, size_t) { return 2 * spread * bytes; },
                    .make = maker<Halo<Group>>(spread)});
  }
}

}  // namespace bench
