// Who reads what in each collective: the facts that the algorithms have in common.
#pragma once

#include <systole/mca/coll.h>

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

inline size_t block_bytes(const Request& request) { return request.count * request.element_size; }

// What the members of one collective have in common. For a request that the runtime has not signed,
// it is the arguments that would otherwise make them read past each other's data.
inline uint64_t signature_of(const Request& request, bool is_signed) {
  if (is_signed && request.signature != 0) [[likely]]
    return request.signature;
  const uint64_t rest =
      static_cast<uint64_t>(request.root) * 91 + uint64_t{request.type} * 7 + request.reduction;
  return (request.op | (rest & 0xffffU) << 4U | block_bytes(request) << 20U) * 0x9e3779b97f4a7c15;
}

// A block is a number of items that lie a pitch apart. An item is a byte, except in a strided
// all-to-all. Given a constant operation, all of this folds away.
struct Shape {
  explicit Shape(const Request& request) : Shape(request, request.op) {}
  Shape(const Request& request, systole_coll_op_t op)
      : request(request),
        op(op),
        me(request.team->rank),
        size(request.team->size),
        root(request.root),
        items(strided() ? request.count : block_bytes(request)),
        item_bytes(strided() ? request.element_size : 1),
        dest_pitch(strided() ? request.dest_stride * item_bytes : 1),
        source_pitch(strided() ? request.source_stride * item_bytes : 1) {}

  bool strided() const { return op == SYSTOLE_COLL_ALLTOALLS; }
  bool combines() const { return op >= SYSTOLE_COLL_REDUCE; }
  bool from_root() const { return op == SYSTOLE_COLL_BROADCAST || op == SYSTOLE_COLL_SCATTER; }
  bool to_root() const { return op == SYSTOLE_COLL_GATHER || op == SYSTOLE_COLL_REDUCE; }
  bool all_read_all() const {
    return op == SYSTOLE_COLL_BARRIER || op == SYSTOLE_COLL_ALLREDUCE ||
           (op >= SYSTOLE_COLL_ALLGATHER && op <= SYSTOLE_COLL_ALLTOALLS);
  }
  // Whether a source has a block for each rank, not one for all.
  bool scatters() const {
    return op == SYSTOLE_COLL_SCATTER || op == SYSTOLE_COLL_ALLTOALL || strided();
  }

  size_t blocks_for_others() const {
    return scatters() && size > 1 ? static_cast<size_t>(size - 1) : 1;
  }

  // Those who have a source, and those whose sources go into this PE's result.
  Ranks senders() const { return from_root() ? Ranks{root, root + 1} : Ranks{0, size}; }
  Ranks my_senders() const {
    if (to_root() && me != root) return {0, 0};
    if (op == SYSTOLE_COLL_INSCAN) return {0, me + 1};
    return op == SYSTOLE_COLL_EXSCAN ? Ranks{0, me} : senders();
  }
  // Whether this PE's source goes into another's result.
  bool is_read() const {
    if (op == SYSTOLE_COLL_INSCAN || op == SYSTOLE_COLL_EXSCAN) return me + 1 < size;
    return to_root() ? me != root : senders().has(me);
  }

  size_t items_of(int sender) const {
    return op == SYSTOLE_COLL_ALLGATHERV ? request.dest_counts[sender] * request.element_size
                                         : items;
  }
  // Where the block for a rank starts in a source, and the block from a rank in a dest.
  size_t source_offset(int receiver) const {
    return scatters() ? static_cast<size_t>(receiver) * items * source_pitch : 0;
  }
  size_t dest_offset(int sender) const {
    if (op == SYSTOLE_COLL_ALLGATHERV) return request.dest_offsets[sender] * request.element_size;
    return from_root() ? 0 : static_cast<size_t>(sender) * items * dest_pitch;
  }

  [[gnu::always_inline]] void copy(char* to, size_t to_pitch, const char* from, size_t from_pitch,
                                   size_t count) const {
    if (strided()) {
      copy_blocks(to, from,
                  {item_bytes, count, static_cast<ptrdiff_t>(to_pitch),
                   static_cast<ptrdiff_t>(from_pitch)});
    } else {
      copy_bytes(to, from, count);
    }
  }

  const Request& request;
  const systole_coll_op_t op;
  const int me;
  const int size;
  const int root;
  const size_t items;  // in a block; the most, where blocks differ
  const size_t item_bytes;
  const size_t dest_pitch;
  const size_t source_pitch;
};

}  // namespace basic
