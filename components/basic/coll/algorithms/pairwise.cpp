// Every rank sends straight to every other, each starting at its neighbour so that no rank is
// everyone's target at once.
#include "../algorithms.hpp"

namespace basic {
namespace {

// Enough exchanges in flight to hide latency, and few enough not to flood a network.
constexpr int kInFlight = 32;

// to(rank) and from(rank) are parts of the source and the dest.
void exchange(Builder& b, Place dest, Place source, const auto& to, const auto& from) {
  for (int distance = 1; distance < b.size; ++distance) {
    const Part in = from(b.wrap(b.rank - distance));
    const Part out = to(b.wrap(b.rank + distance));
    b.recv(b.rank - distance, dest + in.offset, in.bytes);
    b.send(b.rank + distance, source + out.offset, out.bytes);
    if (distance % kInFlight == 0) b.then();
  }
  b.copy(dest + from(b.rank).offset, source + to(b.rank).offset, to(b.rank).bytes);
}

}  // namespace

void build_pairwise(Builder& b) {
  const Request& request = b.request;
  const size_t size = request.element_size;
  const auto packed = [&](int rank) { return Part{static_cast<size_t>(rank) * b.bytes, b.bytes}; };
  const auto listed = [&](const size_t* offsets, const size_t* counts) {
    return [=](int rank) { return Part{offsets[rank] * size, counts[rank] * size}; };
  };

  switch (request.op) {
    case SYSTOLE_COLL_ALLTOALL: exchange(b, kDest, kSource, packed, packed); break;
    case SYSTOLE_COLL_ALLTOALLV:
      exchange(b, kDest, kSource, listed(request.source_offsets, request.source_counts),
               listed(request.dest_offsets, request.dest_counts));
      break;
    case SYSTOLE_COLL_ALLTOALLS: {
      const size_t elements = request.count * static_cast<size_t>(b.size);
      const auto pitch = [&](size_t stride) { return static_cast<ptrdiff_t>(stride * size); };
      const Place outgoing = b.temporary(elements * size);
      const Place incoming = b.temporary(elements * size);
      b.copy(outgoing, kSource, {size, elements, pitch(1), pitch(request.source_stride)});
      b.then();
      exchange(b, incoming, outgoing, packed, packed);
      b.then();
      b.copy(kDest, incoming, {size, elements, pitch(request.dest_stride), pitch(1)});
      break;
    }
    default:
      exchange(
          b, kDest, kSource, [&](int) { return Part{0, b.block_of(b.rank).bytes}; },
          [&](int rank) { return b.block_of(rank); });
  }
}

}  // namespace basic
