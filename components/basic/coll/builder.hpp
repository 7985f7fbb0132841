// Writes one PE's part of a collective as a schedule, stage by stage.
#pragma once

#include <systole/mca/sched.h>

#include <vector>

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

// Steps start in the order written, and those after then() wait for all those before it.
// Ranks may be out of range by any amount: they wrap around the team.
class Builder {
 public:
  Builder(const Request& request, int radix);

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
  Part block_of(int giver) const;

  systole_sched_plan_t plan() const;
  size_t temporary_bytes() const { return temporary_bytes_; }

  const Request& request;
  const int rank;
  const int size;
  const size_t bytes;  // of a block
  const int radix;     // of k-nomial trees

 private:
  void add(systole_sched_step_t step);

  std::vector<systole_sched_step_t> steps_;
  std::vector<uint32_t> after_;
  size_t stage_start_ = 0;
  size_t temporary_bytes_ = 0;
};

}  // namespace basic
