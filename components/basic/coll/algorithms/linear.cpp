// The root talks to every other rank. No rank waits for any but the root, as wait_all requires.
#include "../algorithms.hpp"

namespace basic {

void build_linear(Builder& b) {
  const int root = b.request.root;
  const bool scatters = b.request.op == SYSTOLE_COLL_SCATTER;
  if (b.rank != root) {
    scatters ? b.recv(root, kDest, b.bytes) : b.send(root, kSource, b.bytes);
    return;
  }
  const auto block = [&](int rank) { return static_cast<size_t>(rank) * b.bytes; };
  for (int rank = 0; rank < b.size; ++rank) {
    if (rank == root) continue;
    scatters ? b.send(rank, kSource + block(rank), b.bytes)
             : b.recv(rank, kDest + block(rank), b.bytes);
  }
  scatters ? b.copy(kDest, kSource + block(root), b.bytes)
           : b.copy(kDest + block(root), kSource, b.bytes);
}

}  // namespace basic
