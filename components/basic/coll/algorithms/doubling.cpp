// Reductions between partners whose distance doubles (Thakur, Rabenseifner and Gropp, 2005).
#include <bit>

#include "../algorithms.hpp"

namespace basic {
namespace {

// Makes the team a power of two: among the first ranks, each even one hands its data to the next,
// and gets the result back. `core` leaves that result in dest.
void folded(Builder& b, const auto& core) {
  const auto count = static_cast<int>(std::bit_floor(static_cast<unsigned>(b.size)));
  const int extra = b.size - count;
  const bool paired = b.rank < 2 * extra;
  if (paired && b.rank % 2 == 0) {
    b.send(b.rank + 1, kSource, b.bytes);
    b.then();
    b.recv(b.rank + 1, kDest, b.bytes);
    return;
  }
  if (b.size == 1) b.copy(kDest, kSource, b.bytes);
  const Place incoming = b.temporary(b.bytes);
  if (paired) {
    b.recv(b.rank - 1, incoming, b.bytes);
    b.then();
    b.reduce(kDest, incoming, kSource, b.bytes);
    b.then();
  }
  core(paired ? kDest : kSource, incoming, paired ? b.rank / 2 : b.rank - extra, count,
       [&](int index) { return index < extra ? 2 * index + 1 : index + extra; });
  if (paired) b.send(b.rank - 1, kDest, b.bytes);
}

// Both partners put the lower rank's data on the left, so both get the same bits.
void reduce_in_order(Builder& b, bool is_lower, Place dest, Place own, Place theirs, size_t bytes) {
  b.then();
  b.reduce(dest, is_lower ? own : theirs, is_lower ? theirs : own, bytes);
  b.then();
}

// After the step at a distance d, `sum` covers this rank and the 2d - 1 before it. An exclusive
// scan keeps it up only while there is a later rank to send it to.
void scan(Builder& b) {
  const bool inclusive = b.request.op == SYSTOLE_COLL_INSCAN;
  const auto sends_at = [&](int distance) { return distance < b.size - b.rank; };
  // In place, dest is free only for a rank that does not send its source.
  const bool first_to_dest = !inclusive && !sends_at(1);
  const Place incoming = b.temporary(b.rank > (first_to_dest ? 1 : 0) ? b.bytes : 0);
  const Place kept = inclusive ? kDest : b.temporary(b.rank > 0 && sends_at(2) ? b.bytes : 0);
  Place sum = kSource;
  for (int distance = 1; distance < b.size; distance *= 2) {
    if (sends_at(distance)) b.send(b.rank + distance, sum, b.bytes);
    if (b.rank < distance) continue;
    b.recv(b.rank - distance, distance == 1 && first_to_dest ? kDest : incoming, b.bytes);
    b.then();
    if (inclusive || sends_at(2 * distance)) {
      b.reduce(kept, incoming, sum, b.bytes);
      sum = kept;
    }
    if (!inclusive && distance == 1 && !first_to_dest) {
      b.then();
      b.copy(kDest, incoming, b.bytes);
    }
    if (!inclusive && distance > 1) b.reduce(kDest, incoming, kDest, b.bytes);
    b.then();
  }
  if (inclusive && b.rank == 0) {
    b.then();
    b.copy(kDest, kSource, b.bytes);
  }
}

}  // namespace

// log2 P steps, each with all the data.
void build_recursive_doubling(Builder& b) {
  if (b.request.op != SYSTOLE_COLL_ALLREDUCE) {
    scan(b);
    return;
  }
  folded(b, [&](Place sum, Place incoming, int own, int count, const auto& rank_of) {
    for (int bit = 1; bit < count; bit *= 2, sum = kDest) {
      b.recv(rank_of(own ^ bit), incoming, b.bytes);
      b.send(rank_of(own ^ bit), sum, b.bytes);
      reduce_in_order(b, (own & bit) == 0, kDest, sum, incoming, b.bytes);
    }
  });
}

// Rabenseifner's: 2 log2 P steps, which move twice the data in all.
void build_reduce_scatter_allgather(Builder& b) {
  folded(b, [&](Place sum, Place incoming, int own, int count, const auto& rank_of) {
    const auto around = [&](int index, int bit) {
      return b.cut(index / bit * bit, index / bit * bit + bit, count);
    };
    for (int bit = count / 2; bit >= 1; bit /= 2, sum = kDest) {
      const Part kept = around(own, bit);
      const Part given = around(own ^ bit, bit);
      b.recv(rank_of(own ^ bit), incoming, kept.bytes);
      b.send(rank_of(own ^ bit), sum + given.offset, given.bytes);
      reduce_in_order(b, (own & bit) == 0, kDest + kept.offset, sum + kept.offset, incoming,
                      kept.bytes);
    }
    for (int bit = 1; bit < count; bit *= 2) {
      const Part have = around(own, bit);
      const Part lack = around(own ^ bit, bit);
      b.recv(rank_of(own ^ bit), kDest + lack.offset, lack.bytes);
      b.send(rank_of(own ^ bit), kDest + have.offset, have.bytes);
      b.then();
    }
  });
}

}  // namespace basic
