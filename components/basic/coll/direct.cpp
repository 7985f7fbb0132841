#include "direct.hpp"

#include "../reduce.hpp"

namespace basic {
namespace {

// Partial results stay in the first-level cache.
constexpr size_t kTileBytes = 4096;

// In a gather each PE writes its block to the root; in the other copies each reads its own result.
bool pushes(const Shape& shape) { return shape.op == SYSTOLE_COLL_GATHER; }

// A buffer that no peer will touch counts as shared, wherever it is.
void announce(Cell& cell, const Shape& shape) {
  const auto locate = [](const void* buffer, size_t bytes) {
    return bytes == 0 ? Location{0, 0} : Location::of(buffer, bytes);
  };
  size_t source_bytes = 0;
  if (const size_t items = shape.items_of(shape.me);
      shape.senders().has(shape.me) && !pushes(shape) && items != 0) {
    source_bytes =
        shape.source_offset(shape.size - 1) + (items - 1) * shape.source_pitch + shape.item_bytes;
  }
  size_t dest_bytes = 0;
  if (!shape.to_root() || shape.me == shape.root) {
    dest_bytes = shape.combines() ? shape.items : pushes(shape) ? shape.dest_offset(shape.size) : 0;
  }
  cell.buffers = {locate(shape.request.source, source_bytes),
                  locate(shape.request.dest, dest_bytes)};
}

}  // namespace

Step Direct::advance(SharedArea& area, const Request& request) {
  const Shape shape(request);
  const Ranks all{0, shape.size};
  for (Step step = Step::kStuck;; step = Step::kMoved) {
    if (phase_ == Phase::kAnnounce || phase_ == Phase::kReport) {
      Cell* cell = area.next_cell();
      if (cell == nullptr) return step;
      if (phase_ == Phase::kAnnounce) announce(*cell, shape);
      area.publish(*cell);
      phase_ = phase_ == Phase::kAnnounce ? Phase::kWork : Phase::kLeave;
    }
    if (!area.have_published(all)) return step;
    const bool suitable = phase_ == Phase::kWork && find_buffers(area, request);
    area.finish();
    if (phase_ == Phase::kLeave) return Step::kDone;
    if (!suitable) return Step::kUnsuitable;
    shape.combines() ? combine(request) : copy(shape);
    phase_ = Phase::kReport;
  }
}

bool Direct::find_buffers(const SharedArea& area, const Request& request) {
  sources_.clear();
  dests_.clear();
  for (int rank = 0; rank < request.team->size; ++rank) {
    const auto& [source, dest] = area.cell_of(rank).buffers;
    if (!source.is_shared() || !dest.is_shared()) return false;
    const bool own = rank == request.team->rank;
    sources_.push_back(own ? static_cast<const char*>(request.source) : area.at(rank, source));
    dests_.push_back(own ? static_cast<char*>(request.dest) : area.at(rank, dest));
  }
  return true;
}

void Direct::copy(const Shape& shape) const {
  const int me = shape.me;
  const auto transfer = [&](int sender, int receiver) {
    shape.copy(dests_[static_cast<size_t>(receiver)] + shape.dest_offset(sender), shape.dest_pitch,
               sources_[static_cast<size_t>(sender)] + shape.source_offset(receiver),
               shape.source_pitch, shape.items_of(sender));
  };
  if (pushes(shape)) {
    transfer(me, shape.root);
    return;
  }
  // Each starts at another sender, so that they do not all read one memory at once.
  const Ranks from = shape.senders();
  const int count = from.end - from.first;
  for (int i = 0; i < count; ++i) transfer(from.first + (me + i) % count, me);
}

// Each PE takes one slice of every buffer, and combines it in rank order.
void Direct::combine(const Request& request) const {
  const size_t ranks = sources_.size();
  const size_t size = request.element_size;
  const size_t bytes = block_bytes(request);
  const size_t slice = ((bytes + ranks - 1) / ranks + kLinePair - 1) / kLinePair * kLinePair;
  const size_t start = std::min(bytes, slice * static_cast<size_t>(request.team->rank));
  const size_t end = std::min(bytes, start + slice);
  const Kernel kernel = kernel_for(request.type, request.reduction);

  alignas(kLinePair) std::array<std::array<char, kTileBytes>, 2> tiles;
  for (size_t at = start; at < end; at += kTileBytes) {
    const size_t length = std::min(kTileBytes, end - at);
    const size_t count = length / size;
    const char* sum = sources_[0] + at;
    const auto store = [&](size_t rank) {
      if (dests_[rank] + at != sum) std::memcpy(dests_[rank] + at, sum, length);
    };

    if (request.op == SYSTOLE_COLL_EXSCAN) {
      // A rank's source is read before its dest is written, since they may be one buffer.
      for (size_t rank = 1; rank < ranks; ++rank) {
        char* next = tiles[rank % 2].data();
        if (rank + 1 < ranks) kernel(next, sum, sources_[rank] + at, count);
        store(rank);
        sum = next;
      }
      fill_with_identity(dests_[0] + at, count, request.type, request.reduction);
    } else if (request.op == SYSTOLE_COLL_INSCAN) {
      store(0);
      for (size_t rank = 1; rank < ranks; ++rank) {
        kernel(dests_[rank] + at, sum, sources_[rank] + at, count);
        sum = dests_[rank] + at;
      }
    } else {
      const bool to_all = request.op == SYSTOLE_COLL_ALLREDUCE;
      const auto first = static_cast<size_t>(to_all ? request.team->rank : request.root);
      for (size_t rank = 1; rank < ranks; ++rank) {
        char* next = rank + 1 == ranks ? dests_[first] + at : tiles[0].data();
        kernel(next, sum, sources_[rank] + at, count);
        sum = next;
      }
      for (size_t i = 0; i < (to_all ? ranks : 1); ++i) store((first + i) % ranks);
    }
  }
}

}  // namespace basic
