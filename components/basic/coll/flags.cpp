#include "flags.hpp"

#include <utility>

#include "../reduce.hpp"

namespace basic {
namespace {

// Each function here is compiled for each operation, and again for data that fits in one cell.
// A small collective is bound by its instructions as much as by the cache line's journey.

Step synchronize(Flags& state, SharedArea& area, const Shape& shape) {
  if (shape.op == SYSTOLE_COLL_WAIT_ALL) {
    // Finishing the round is the signal, so the others need no cell, nor room for one.
    if (shape.me == shape.root && !area.others_have_finished()) return Step::kStuck;
  } else {
    if (!state.published) {
      Cell* cell = area.next_cell();
      if (cell == nullptr) return Step::kStuck;
      area.publish(*cell);
      state.published = true;
    }
    if (!area.have_published(shape.senders())) return Step::kStuck;
  }
  area.finish();
  return Step::kDone;
}

Step copy(Flags& state, SharedArea& area, const Shape& shape, bool small) {
  const int me = shape.me;
  const int receivers = shape.scatters() ? shape.size : 1;
  const size_t row = shape.blocks_for_others() * shape.item_bytes;
  const size_t most = small ? shape.items : SharedArea::kStageBytes / row;
  const Ranks from = shape.my_senders();
  const auto* source = static_cast<const char*>(shape.request.source);
  auto* dest = static_cast<char*>(shape.request.dest);

  for (Step step = Step::kStuck;; step = Step::kMoved) {
    const size_t first = small ? 0 : state.first;
    const size_t piece = std::min(most, shape.items - first);
    const bool is_inline = small || piece * row <= Cell::kInlineBytes;
    const auto items_of = [&](int sender) {
      const size_t all = shape.items_of(sender);
      return std::min(piece, all - std::min(all, first));
    };
    const auto for_receiver = [&](int receiver) {
      return source + shape.source_offset(receiver) + first * shape.source_pitch;
    };
    const auto from_sender = [&](int sender) {
      return dest + shape.dest_offset(sender) + first * shape.dest_pitch;
    };
    // A cell leaves out its writer's own block.
    const auto place_of = [&](int sender, int receiver) {
      return shape.scatters() ? static_cast<size_t>(receiver > sender ? receiver - 1 : receiver) *
                                    piece * shape.item_bytes
                              : 0;
    };

    if (!state.published && shape.is_read()) {
      Cell* cell = nullptr;
      char* data = area.next_data(is_inline, cell);
      if (data == nullptr) return step;
      for (int receiver = 0; receiver < receivers; ++receiver) {
        if (receiver == me && shape.scatters()) continue;
        shape.copy(data + place_of(me, receiver), shape.item_bytes, for_receiver(receiver),
                   shape.source_pitch, items_of(me));
      }
      area.publish(*cell);
    }
    if (!state.published && from.has(me)) {
      shape.copy(from_sender(me), shape.dest_pitch, for_receiver(me), shape.source_pitch,
                 items_of(me));
    }
    state.published = true;
    if (!area.have_published(from)) return step;
    for (int sender = from.first; sender < from.end; ++sender) {
      if (sender == me) continue;
      shape.copy(from_sender(sender), shape.dest_pitch,
                 area.data_of(sender, is_inline) + place_of(sender, me), shape.item_bytes,
                 items_of(sender));
    }
    area.finish();
    if (small || first + piece == shape.items) return Step::kDone;
    state = {first + piece, false};
  }
}

// Every PE combines in rank order, so all get the same bits.
Step combine(Flags& state, SharedArea& area, const Shape& shape, bool small) {
  const Request& request = shape.request;
  const Ranks from = shape.my_senders();
  const size_t size = request.element_size;
  const size_t most = small ? request.count : SharedArea::kStageBytes / size;
  // In place, the copy in the cell stands in for the source, which the result overwrites.
  const bool in_place = request.dest == request.source;
  const Kernel kernel = kernel_for(request.type, request.reduction);

  for (Step step = Step::kStuck;; step = Step::kMoved) {
    const size_t first = small ? 0 : state.first;
    const size_t piece = std::min(most, request.count - first);
    const size_t bytes = piece * size;
    const bool is_inline = small || bytes <= Cell::kInlineBytes;
    const char* source = static_cast<const char*>(request.source) + first * size;
    if (!state.published && (shape.is_read() || in_place)) {
      Cell* cell = nullptr;
      char* data = area.next_data(is_inline, cell);
      if (data == nullptr) return step;
      copy_bytes(data, source, bytes);
      area.publish(*cell);
      state.published = true;
    }
    if (!area.have_published(from)) return step;

    // Only the root of a reduce needs a dest.
    char* dest = static_cast<char*>(request.dest);
    if (dest != nullptr) dest += first * size;
    const auto data_of = [&](int rank) {
      return rank == shape.me && !in_place ? source : area.data_of(rank, is_inline);
    };
    if (from.end == 0 && shape.op == SYSTOLE_COLL_EXSCAN)
      fill_with_identity(dest, piece, request.type, request.reduction);
    if (from.end == 1) copy_bytes(dest, data_of(0), bytes);
    for (int rank = 1; rank < from.end; ++rank)
      kernel(dest, rank == 1 ? data_of(0) : dest, data_of(rank), piece);

    area.finish();
    if (small || first + piece == request.count) return Step::kDone;
    state = {first + piece, false};
  }
}

// A barrier, or an allreduce that fits in a tiny cell.
Step exchange_tiny(Flags& state, SharedArea& area, const Shape& shape) {
  const Request& request = shape.request;
  const size_t bytes = shape.combines() ? shape.items : 0;
  if (!state.published) {
    Cell* cell = area.next_cell();
    if (cell == nullptr) return Step::kStuck;
    area.publish_tiny(*cell, request.source, bytes);
    state.published = true;
  }
  const Kernel kernel = bytes != 0 ? kernel_for(request.type, request.reduction) : nullptr;
  if (!area.have_published_tiny()) return Step::kStuck;
  if (bytes != 0) area.combine_tiny(request.dest, bytes, request.count, kernel);
  area.finish();
  return Step::kDone;
}

template <int kOp, bool kSmall>
[[gnu::flatten]] Step advance(Flags& state, SharedArea& area, const Request& request) {
  const Shape shape(request, static_cast<systole_coll_op_t>(kOp));
  if constexpr (kOp == SYSTOLE_COLL_BARRIER || kOp == SYSTOLE_COLL_ALLREDUCE) {
    if (area.fits_tiny(shape.items)) return exchange_tiny(state, area, shape);
  }
  if constexpr (kOp <= SYSTOLE_COLL_BARRIER) {
    return synchronize(state, area, shape);
  } else if constexpr (kOp >= SYSTOLE_COLL_REDUCE) {
    return combine(state, area, shape, kSmall);
  } else {
    return copy(state, area, shape, kSmall);
  }
}

template <bool kSmall>
constexpr auto kAdvances = []<int... kOp>(std::integer_sequence<int, kOp...>) {
  return std::array{advance<kOp, kSmall>...};
}(std::make_integer_sequence<int, SYSTOLE_COLL_N_OPS>());

}  // namespace

Flags::Advance Flags::for_any(int op) { return kAdvances<false>[static_cast<size_t>(op)]; }
Flags::Advance Flags::for_small(int op) { return kAdvances<true>[static_cast<size_t>(op)]; }

size_t Flags::largest_small(int op, int team_size) {
  const systole_coll_team_t team{.size = team_size};
  const Request request{.op = static_cast<systole_coll_op_t>(op), .team = &team};
  return Cell::kInlineBytes / Shape(request).blocks_for_others();
}

}  // namespace basic
