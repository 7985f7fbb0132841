// Writes one PE's part of a collective as a schedule, stage by stage.
#pragma once

#include <systole/mca/sched.h>

#include <vector>

#include "hosts.hpp"
#include "shape.hpp"

namespace basic {

struct Place {
  enum Buffer : uint32_t { kSource, kDest, kTemporary };

  Place operator+(size_t bytes) const { return {buffer, offset + bytes}; }

  Buffer buffer;
  size_t offset = 0;
};

constexpr Place kSource{Place::kSource};
constexpr Place kDest{Place::kDest};

// A range of a buffer, in bytes.
struct Part {
  size_t offset;
  size_t bytes;
};

struct Rule;

// What a team's schedules depend on, besides the request.
struct TeamConfig {
  const std::vector<Rule>& rules;
  int radix;  // of k-nomial trees
  Hosts hosts;
};

// A schedule while it is being written.
struct Draft {
  systole_sched_plan_t plan() const {
    return {sizeof(systole_sched_step_t), steps.data(), steps.size(), after.data()};
  }

  std::vector<systole_sched_step_t> steps;
  std::vector<uint32_t> after;
  size_t stage_start = 0;
  size_t temporary_bytes = 0;
};

// Steps start in the order written, and those after then() wait for all those before it.
// Ranks may be out of range by any amount: they wrap around the team.
class Builder {
 public:
  Builder(Draft& draft, const TeamConfig& config, const Request& request);
  // Goes on with another request, whose dest and source are these places of the whole.
  Builder(const Builder& whole, const Request& request, Place dest, Place source);

  void send(int to, Place source, size_t length);
  void recv(int from, Place dest, size_t length);
  // Does nothing when it is run in place.
  void copy(Place dest, Place source, size_t length) { copy(dest, source, {length, 1, 0, 0}); }
  void copy(Place dest, Place source, const systole_rma_blocks_t& blocks);
  void reduce(Place dest, Place left, Place right, size_t length);
  void then();
  Place temporary(size_t length);

  int wrap(int any) const { return (any % size + size) % size; }
  // Parts `first` to `end` - 1 of one block that is cut, between elements, into `parts`.
  Part cut(int first, int end, int parts) const;
  // Where a rank's block lies in the dest of a gather of any kind.
  Part block_of(int sender) const;

  const TeamConfig& config;
  const Request& request;
  const int rank;
  const int size;
  const size_t bytes;  // of a block

 private:
  systole_sched_place_t place(Place at) const;
  void add(systole_sched_step_t step);

  Draft& draft_;
  Place dest_ = kDest;
  Place source_ = kSource;
};

}  // namespace basic
