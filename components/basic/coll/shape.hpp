// Who reads what in each collective: the facts that the shared-memory algorithms have in common.
#pragma once

#include <systole/mca/coll.h>

#include <cstring>

#include "../common.hpp"

namespace basic {

using Request = systole_coll_request_t;

// How far an attempt to move a collective on has come.
enum class Step { kStuck, kMoved, kDone, kUnsuitable };

// Ranks first to end - 1.
struct Ranks {
  int first;
  int end;

  bool has(int rank) const { return rank >= first && rank < end; }
};

inline bool combines(const Request& request) { return request.op >= SYSTOLE_COLL_REDUCE; }

inline size_t block_bytes(const Request& request) { return request.count * request.element_size; }

// Those who have a source.
inline Ranks givers(const Request& request) {
  const bool one = request.op == SYSTOLE_COLL_BROADCAST || request.op == SYSTOLE_COLL_SCATTER;
  return one ? Ranks{request.root, request.root + 1} : Ranks{0, request.team->size};
}

// Those whose sources go into this rank's result.
inline Ranks givers_to(const Request& request, int rank) {
  switch (request.op) {
    case SYSTOLE_COLL_GATHER:
    case SYSTOLE_COLL_REDUCE: return {0, rank == request.root ? request.team->size : 0};
    case SYSTOLE_COLL_INSCAN: return {0, rank + 1};
    case SYSTOLE_COLL_EXSCAN: return {0, rank};
    default: return givers(request);
  }
}

// Whether a source has a block for each rank, not one for all.
inline bool deals_out(const Request& request) {
  return request.op == SYSTOLE_COLL_SCATTER || request.op == SYSTOLE_COLL_ALLTOALL ||
         request.op == SYSTOLE_COLL_ALLTOALLS;
}

// The operations that only copy, seen as items that lie a pitch apart. An item is a byte, except
// in a strided all-to-all.
class Blocks {
 public:
  explicit Blocks(const Request& request) : request_(request), items(block_bytes(request)) {
    if (request.op != SYSTOLE_COLL_ALLTOALLS) return;
    items = request.count;
    item_bytes = request.element_size;
    dest_pitch = request.dest_stride * item_bytes;
    source_pitch = request.source_stride * item_bytes;
  }

  size_t items_of(int giver) const {
    return request_.op == SYSTOLE_COLL_ALLGATHERV
               ? request_.dest_counts[giver] * request_.element_size
               : items;
  }
  // Where the block for a rank starts in a source, and the block from a rank in a dest.
  size_t source_offset(int taker) const {
    return deals_out(request_) ? static_cast<size_t>(taker) * items * source_pitch : 0;
  }
  size_t dest_offset(int giver) const {
    if (request_.op == SYSTOLE_COLL_ALLGATHERV)
      return request_.dest_offsets[giver] * request_.element_size;
    return static_cast<size_t>(giver - givers(request_).first) * items * dest_pitch;
  }

  void copy(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t count) const {
    if (to_pitch != item_bytes || from_pitch != item_bytes) {
      copy_blocks(to, from,
                  {item_bytes, count, static_cast<ptrdiff_t>(to_pitch),
                   static_cast<ptrdiff_t>(from_pitch)});
    } else if (to != from && count != 0) {
      std::memcpy(to, from, count * item_bytes);
    }
  }

 private:
  const Request& request_;

 public:
  size_t items;  // in a block; the most, where blocks differ
  size_t item_bytes = 1;
  size_t dest_pitch = 1;
  size_t source_pitch = 1;
};

}  // namespace basic
