#include "flags.hpp"

#include "../reduce.hpp"

namespace basic {
namespace {

// Where this round's data goes, or null while there is no room.
char* draft_data(Board& board, size_t bytes, Post*& post) {
  post = board.draft();
  if (post == nullptr) return nullptr;
  return bytes <= Post::kInlineBytes ? post->data.data() : board.stage(*post);
}

const char* posted_data(const Board& board, int rank, size_t bytes) {
  const Post& post = board.post_of(rank);
  return bytes <= Post::kInlineBytes ? post.data.data() : board.at(rank, post.buffers.source);
}

}  // namespace

Step Flags::advance(Board& board, const Request& request) {
  if (request.op <= SYSTOLE_COLL_BARRIER) return synchronize(board, request);
  return combines(request) ? combine(board, request) : copy(board, request);
}

Step Flags::synchronize(Board& board, const Request& request) {
  if (request.op == SYSTOLE_COLL_WAIT_ALL) {
    // Finishing the round is the signal, so the others need no post, nor room for one.
    if (request.root == request.team->rank && !board.others_have_finished()) return Step::kStuck;
  } else {
    if (!posted_) {
      Post* post = board.draft();
      if (post == nullptr) return Step::kStuck;
      board.publish(*post);
      posted_ = true;
    }
    if (!board.have_posted({0, request.team->size})) return Step::kStuck;
  }
  board.finish();
  return Step::kDone;
}

Step Flags::copy(Board& board, const Request& request) {
  const int me = request.team->rank;
  const Blocks blocks(request);
  const int takers = deals_out(request) ? request.team->size : 1;
  // Dividing costs as much as all the rest of a small round.
  const size_t row = static_cast<size_t>(takers) * blocks.item_bytes;
  const size_t most =
      blocks.items * row <= Board::kStageBytes ? blocks.items : Board::kStageBytes / row;
  const Ranks from = givers_to(request, me);
  const auto* source = static_cast<const char*>(request.source);
  auto* dest = static_cast<char*>(request.dest);

  for (Step step = Step::kStuck;; step = Step::kMoved) {
    const size_t piece = std::min(most, blocks.items - first_);
    const auto items_of = [&](int giver) {
      const size_t all = blocks.items_of(giver);
      return std::min(piece, all - std::min(all, first_));
    };
    const auto for_taker = [&](int taker) {
      return source + blocks.source_offset(taker) + first_ * blocks.source_pitch;
    };
    const auto from_giver = [&](int giver) {
      return dest + blocks.dest_offset(giver) + first_ * blocks.dest_pitch;
    };
    const auto place_of = [&](int taker) {
      return takers == 1 ? 0 : static_cast<size_t>(taker) * piece * blocks.item_bytes;
    };

    if (!posted_ && givers(request).has(me)) {
      // The root of a gather is the only reader, and reads its own block from its source.
      if (request.op != SYSTOLE_COLL_GATHER || me != request.root) {
        Post* post = nullptr;
        char* data = draft_data(board, piece * row, post);
        if (data == nullptr) return step;
        for (int taker = 0; taker < takers; ++taker) {
          if (taker == me && deals_out(request)) continue;
          blocks.copy(data + place_of(taker), blocks.item_bytes, for_taker(taker),
                      blocks.source_pitch, items_of(me));
        }
        board.publish(*post);
      }
      if (from.has(me))
        blocks.copy(from_giver(me), blocks.dest_pitch, for_taker(me), blocks.source_pitch,
                    items_of(me));
      posted_ = true;
    }
    if (!board.have_posted(from)) return step;
    for (int giver = from.first; giver < from.end; ++giver) {
      if (giver == me) continue;
      blocks.copy(from_giver(giver), blocks.dest_pitch,
                  posted_data(board, giver, piece * row) + place_of(me), blocks.item_bytes,
                  items_of(giver));
    }
    board.finish();
    posted_ = false;
    first_ += piece;
    if (first_ == blocks.items) return Step::kDone;
  }
}

// Every PE combines in rank order, so all get the same bits.
Step Flags::combine(Board& board, const Request& request) {
  const int me = request.team->rank;
  const Ranks from = givers_to(request, me);
  const size_t size = request.element_size;
  const size_t most =
      block_bytes(request) <= Board::kStageBytes ? request.count : Board::kStageBytes / size;

  for (Step step = Step::kStuck;; step = Step::kMoved) {
    const size_t piece = std::min(most, request.count - first_);
    const size_t bytes = piece * size;
    const char* source = static_cast<const char*>(request.source) + first_ * size;
    // In place, the copy in the post stands in for the source, which the result overwrites.
    const bool in_place = request.dest == request.source;
    const bool is_read = request.op == SYSTOLE_COLL_REDUCE
                             ? me != request.root
                             : request.op == SYSTOLE_COLL_ALLREDUCE || me + 1 < request.team->size;
    if (!posted_ && (is_read || in_place)) {
      Post* post = nullptr;
      char* data = draft_data(board, bytes, post);
      if (data == nullptr) return step;
      if (bytes != 0) std::memcpy(data, source, bytes);
      board.publish(*post);
      posted_ = true;
    }
    if (!board.have_posted(from)) return step;

    char* dest = static_cast<char*>(request.dest) + first_ * size;
    const auto data_of = [&](int rank) {
      return rank == me && !in_place ? source : posted_data(board, rank, bytes);
    };
    if (from.end == 0 && request.op == SYSTOLE_COLL_EXSCAN)
      fill_with_identity(dest, piece, request.type, request.reduction);
    if (from.end == 1 && bytes != 0) std::memcpy(dest, data_of(0), bytes);
    const Kernel kernel = kernel_for(request.type, request.reduction);
    for (int rank = 1; rank < from.end; ++rank)
      kernel(dest, rank == 1 ? data_of(0) : dest, data_of(rank), piece);

    board.finish();
    posted_ = false;
    first_ += piece;
    if (first_ == request.count) return Step::kDone;
  }
}

}  // namespace basic
