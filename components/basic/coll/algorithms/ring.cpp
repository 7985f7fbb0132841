// Algorithms that pass parts round a ring in P - 1 steps, and move the least data per link.
#include "../algorithms.hpp"

namespace basic {
namespace {

Part share(const Builder& b, int index) { return b.cut(b.wrap(index), b.wrap(index) + 1, b.size); }

// At the start each rank's dest holds part_of(rank).
void allgather(Builder& b, const auto& part_of) {
  for (int step = 0; step + 1 < b.size; ++step) {
    const Part out = part_of(b.rank - step);
    const Part in = part_of(b.rank - step - 1);
    b.recv(b.rank - 1, kDest + in.offset, in.bytes);
    b.send(b.rank + 1, kDest + out.offset, out.bytes);
    b.then();
  }
}

// Leaves share(rank) of the result in dest (Patarasuk and Yuan, 2009).
void reduce_scatter(Builder& b) {
  if (b.size == 1) b.copy(kDest, kSource, b.bytes);
  const Place incoming = b.temporary(share(b, 0).bytes);
  for (int step = 1; step < b.size; ++step) {
    const Part out = share(b, b.rank - step);
    const Part in = share(b, b.rank - step - 1);
    b.recv(b.rank - 1, incoming, in.bytes);
    b.send(b.rank + 1, (step == 1 ? kSource : kDest) + out.offset, out.bytes);
    b.then();
    b.reduce(kDest + in.offset, incoming, kSource + in.offset, in.bytes);
    b.then();
  }
}

}  // namespace

void build_ring(Builder& b) {
  if (b.request.op == SYSTOLE_COLL_ALLREDUCE) {
    reduce_scatter(b);
    allgather(b, [&](int rank) { return share(b, rank); });
    return;
  }
  const Part own = b.block_of(b.rank);
  b.copy(kDest + own.offset, kSource, own.bytes);
  b.then();
  allgather(b, [&](int rank) { return b.block_of(rank); });
}

// Van de Geijn's broadcast: the root scatters the data, and the ring puts it together again.
void build_scatter_allgather(Builder& b) {
  const int root = b.request.root;
  if (b.rank == root) {
    for (int rank = root + 1; rank < root + b.size; ++rank) {
      b.send(rank, kSource + share(b, rank).offset, share(b, rank).bytes);
    }
  } else {
    b.recv(root, kDest + share(b, b.rank).offset, share(b, b.rank).bytes);
    b.then();
  }
  // The root has everything, and its source may be a constant, so nothing goes back to it.
  for (int step = 0; step + 1 < b.size; ++step) {
    const Part out = share(b, b.rank - step);
    const Part in = share(b, b.rank - step - 1);
    if (b.rank != root) b.recv(b.rank - 1, kDest + in.offset, in.bytes);
    if (b.wrap(b.rank + 1) != root)
      b.send(b.rank + 1, (b.rank == root ? kSource : kDest) + out.offset, out.bytes);
    if (b.rank != root) b.then();
  }
  if (b.rank == root) b.copy(kDest, kSource, b.bytes);
}

}  // namespace basic
