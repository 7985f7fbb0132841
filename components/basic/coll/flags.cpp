#include "flags.hpp"

#include <utility>

#include "../reduce.hpp"

namespace basic {
namespace {

// Each function here is compiled for each operation, and again for data that fits in one post.
// A small collective is bound by its instructions as much as by the cache line's journey.

// Where this round's data goes, or null while there is no room.
char* draft_data(Board& board, bool is_inline, Post*& post) {
  post = board.draft();
  if (post == nullptr) return nullptr;
  return is_inline ? post->data.data() : board.stage(*post);
}

const char* posted_data(const Board& board, int rank, bool is_inline) {
  const Post& post = board.post_of(rank);
  return is_inline ? post.data.data() : board.at(rank, post.buffers.source);
}

Step synchronize(Flags& state, Board& board, const Shape& shape) {
  if (shape.op == SYSTOLE_COLL_WAIT_ALL) {
    // Finishing the round is the signal, so the others need no post, nor room for one.
    if (shape.me == shape.root && !board.others_have_finished()) return Step::kStuck;
  } else {
    if (!state.posted) {
      Post* post = board.draft();
      if (post == nullptr) return Step::kStuck;
      board.publish(*post);
      state.posted = true;
    }
    if (!board.have_posted(shape.givers())) return Step::kStuck;
  }
  board.finish();
  return Step::kDone;
}

Step copy(Flags& state, Board& board, const Shape& shape, bool small) {
  const int me = shape.me;
  const int takers = shape.deals_out() ? shape.size : 1;
  const size_t row = shape.blocks_for_others() * shape.item_bytes;
  const size_t most = small ? shape.items : Board::kStageBytes / row;
  const Ranks from = shape.my_givers();
  const auto* source = static_cast<const char*>(shape.request.source);
  auto* dest = static_cast<char*>(shape.request.dest);

  for (Step step = Step::kStuck;; step = Step::kMoved) {
    const size_t first = small ? 0 : state.first;
    const size_t piece = std::min(most, shape.items - first);
    const bool is_inline = small || piece * row <= Post::kInlineBytes;
    const auto items_of = [&](int giver) {
      const size_t all = shape.items_of(giver);
      return std::min(piece, all - std::min(all, first));
    };
    const auto for_taker = [&](int taker) {
      return source + shape.source_offset(taker) + first * shape.source_pitch;
    };
    const auto from_giver = [&](int giver) {
      return dest + shape.dest_offset(giver) + first * shape.dest_pitch;
    };
    // A post leaves out its writer's own block.
    const auto place_of = [&](int giver, int taker) {
      return shape.deals_out()
                 ? static_cast<size_t>(taker > giver ? taker - 1 : taker) * piece * shape.item_bytes
                 : 0;
    };

    if (!state.posted && shape.is_read()) {
      Post* post = nullptr;
      char* data = draft_data(board, is_inline, post);
      if (data == nullptr) return step;
      for (int taker = 0; taker < takers; ++taker) {
        if (taker == me && shape.deals_out()) continue;
        shape.copy(data + place_of(me, taker), shape.item_bytes, for_taker(taker),
                   shape.source_pitch, items_of(me));
      }
      board.publish(*post);
    }
    if (!state.posted && from.has(me)) {
      shape.copy(from_giver(me), shape.dest_pitch, for_taker(me), shape.source_pitch, items_of(me));
    }
    state.posted = true;
    if (!board.have_posted(from)) return step;
    for (int giver = from.first; giver < from.end; ++giver) {
      if (giver == me) continue;
      shape.copy(from_giver(giver), shape.dest_pitch,
                 posted_data(board, giver, is_inline) + place_of(giver, me), shape.item_bytes,
                 items_of(giver));
    }
    board.finish();
    if (small || first + piece == shape.items) return Step::kDone;
    state = {first + piece, false};
  }
}

// Every PE combines in rank order, so all get the same bits.
Step combine(Flags& state, Board& board, const Shape& shape, bool small) {
  const Request& request = shape.request;
  const Ranks from = shape.my_givers();
  const size_t size = request.element_size;
  const size_t most = small ? request.count : Board::kStageBytes / size;
  // In place, the copy in the post stands in for the source, which the result overwrites.
  const bool in_place = request.dest == request.source;
  const Kernel kernel = kernel_for(request.type, request.reduction);

  for (Step step = Step::kStuck;; step = Step::kMoved) {
    const size_t first = small ? 0 : state.first;
    const size_t piece = std::min(most, request.count - first);
    const size_t bytes = piece * size;
    const bool is_inline = small || bytes <= Post::kInlineBytes;
    const char* source = static_cast<const char*>(request.source) + first * size;
    if (!state.posted && (shape.is_read() || in_place)) {
      Post* post = nullptr;
      char* data = draft_data(board, is_inline, post);
      if (data == nullptr) return step;
      copy_bytes(data, source, bytes);
      board.publish(*post);
      state.posted = true;
    }
    if (!board.have_posted(from)) return step;

    // Only the root of a reduce needs a dest.
    char* dest = static_cast<char*>(request.dest);
    if (dest != nullptr) dest += first * size;
    const auto data_of = [&](int rank) {
      return rank == shape.me && !in_place ? source : posted_data(board, rank, is_inline);
    };
    if (from.end == 0 && shape.op == SYSTOLE_COLL_EXSCAN)
      fill_with_identity(dest, piece, request.type, request.reduction);
    if (from.end == 1) copy_bytes(dest, data_of(0), bytes);
    for (int rank = 1; rank < from.end; ++rank)
      kernel(dest, rank == 1 ? data_of(0) : dest, data_of(rank), piece);

    board.finish();
    if (small || first + piece == request.count) return Step::kDone;
    state = {first + piece, false};
  }
}

// A barrier, or an allreduce that fits in a note.
Step trade_notes(Flags& state, Board& board, const Shape& shape) {
  const Request& request = shape.request;
  const size_t bytes = shape.combines() ? shape.items : 0;
  if (!state.posted) {
    Post* post = board.draft();
    if (post == nullptr) return Step::kStuck;
    board.publish_note(*post, request.source, bytes);
    state.posted = true;
  }
  const Kernel kernel = bytes != 0 ? kernel_for(request.type, request.reduction) : nullptr;
  if (!board.have_noted()) return Step::kStuck;
  if (bytes != 0) {
    if (shape.size == 1) copy_bytes(request.dest, request.source, bytes);
    for (int rank = 1; rank < shape.size; ++rank) {
      kernel(request.dest, rank == 1 ? board.note_data(0) : request.dest, board.note_data(rank),
             request.count);
    }
  }
  board.finish();
  return Step::kDone;
}

template <int kOp, bool kSmall>
[[gnu::flatten]] Step advance(Flags& state, Board& board, const Request& request) {
  const Shape shape(request, static_cast<systole_coll_op_t>(kOp));
  if constexpr (kOp == SYSTOLE_COLL_BARRIER || kOp == SYSTOLE_COLL_ALLREDUCE) {
    if (board.takes_note(shape.items)) return trade_notes(state, board, shape);
  }
  if constexpr (kOp <= SYSTOLE_COLL_BARRIER) {
    return synchronize(state, board, shape);
  } else if constexpr (kOp >= SYSTOLE_COLL_REDUCE) {
    return combine(state, board, shape, kSmall);
  } else {
    return copy(state, board, shape, kSmall);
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
  return Post::kInlineBytes / Shape(request).blocks_for_others();
}

}  // namespace basic
