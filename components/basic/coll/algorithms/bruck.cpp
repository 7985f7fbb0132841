// Allgather and all-to-all in ceil(log2 P) steps at any team size (Bruck, Ho, Kipnis, Upfal and
// Weathersby, 1997). Both work on blocks that are rotated so that this rank's comes first.
#include "../algorithms.hpp"

namespace basic {
namespace {

size_t blocks(const Builder& b, int count) { return static_cast<size_t>(count) * b.bytes; }

void allgather(Builder& b, Place rotated) {
  b.copy(rotated, kSource, b.bytes);
  b.then();
  for (int have = 1; have < b.size; have *= 2) {
    const size_t length = blocks(b, std::min(have, b.size - have));
    b.recv(b.rank + have, rotated + blocks(b, have), length);
    b.send(b.rank - have, rotated, length);
    b.then();
  }
  b.copy(kDest + blocks(b, b.rank), rotated, blocks(b, b.size - b.rank));
  b.copy(kDest, rotated + blocks(b, b.size - b.rank), blocks(b, b.rank));
}

// Block i has i ranks to go, and covers them bit by bit.
void alltoall(Builder& b, Place rotated) {
  b.copy(rotated, kSource + blocks(b, b.rank), blocks(b, b.size - b.rank));
  b.copy(rotated + blocks(b, b.size - b.rank), kSource, blocks(b, b.rank));
  b.then();
  const Place outgoing = b.temporary(blocks(b, b.size / 2));
  const Place incoming = b.temporary(blocks(b, b.size / 2));
  for (int bit = 1; bit < b.size; bit *= 2) {
    // Calls move(in rotated, packed, bytes) for each run of blocks that have the bit.
    const auto each_run = [&](const auto& move) {
      size_t packed = 0;
      for (int first = bit; first < b.size; first += 2 * bit) {
        const size_t length = blocks(b, std::min(bit, b.size - first));
        move(rotated + blocks(b, first), packed, length);
        packed += length;
      }
      b.then();
      return packed;
    };
    const size_t total = each_run(
        [&](Place run, size_t packed, size_t length) { b.copy(outgoing + packed, run, length); });
    b.recv(b.rank - bit, incoming, total);
    b.send(b.rank + bit, outgoing, total);
    b.then();
    each_run(
        [&](Place run, size_t packed, size_t length) { b.copy(run, incoming + packed, length); });
  }
  for (int i = 0; i < b.size; ++i)
    b.copy(kDest + blocks(b, b.wrap(b.rank - i)), rotated + blocks(b, i), b.bytes);
}

}  // namespace

void build_bruck(Builder& b) {
  const Place rotated = b.temporary(blocks(b, b.size));
  b.request.op == SYSTOLE_COLL_ALLGATHER ? allgather(b, rotated) : alltoall(b, rotated);
}

}  // namespace basic
