// A team's flags on one host. Collectives go in numbered rounds: in each, a PE may put up one post
// in its own memory, and reads those of others. Every flag has one writer and only counts upwards.
#pragma once

#include <array>
#include <vector>

#include "shape.hpp"

namespace basic {

struct alignas(kApart) Post {
  static constexpr size_t kInlineBytes = kApart - 16;

  std::atomic<uint64_t> round;  // written last
  uint64_t signature;           // of the call, so that PEs in different calls notice
  union {
    std::array<char, kInlineBytes> data;
    struct {
      Location source;
      Location dest;
    } buffers;
  };
};
static_assert(sizeof(Post) == kApart);

class Board {
 public:
  static constexpr size_t kStageBytes = size_t{64} << 10U;

  explicit Board(const systole_coll_team_t& team);
  ~Board();
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;

  Location own_location() const { return Location::of(own_, sizeof *own_); }
  void connect(const std::vector<Location>& locations);

  // Starts a call, which may take several rounds.
  void begin(const Request& request);
  // How often a flag that is not up is read again, until the first time that is in vain.
  void set_patience(int polls) { patience_ = polls; }

  // This round's post, or null while a peer may still be reading the one that it replaces.
  Post* draft() {
    return round_ <= kPosts || all_finished(round_ - kPosts) ? &own_->posts[round_ % kPosts]
                                                             : nullptr;
  }
  // The same for a buffer of kStageBytes, which the post then names as its source.
  char* stage(Post& post);
  void publish(Post& post) const {
    post.signature = signature_;
    post.round.store(round_, std::memory_order_release);  // with it come the data
  }

  // Whether these ranks have all posted in this round. It goes on where it last stopped.
  bool have_posted(Ranks ranks);
  const Post& post_of(int rank) const { return member(rank).page->posts[round_ % kPosts]; }
  char* at(int rank, Location location) const { return member(rank).memory.at(location); }

  // Ends this PE's round: it has read all that it needs.
  void finish() {
    own_->finished.store(round_++, std::memory_order_release);  // peers may overwrite what it read
    next_rank_ = 0;
  }
  bool others_have_finished();

  // Whether the last thing that this PE found missing needs that rank to act.
  bool awaits(int rank) const;

 private:
  // How far a PE may run ahead of the slowest.
  static constexpr uint64_t kPosts = 16;
  static constexpr size_t kStages = 4;

  struct Page {
    alignas(kApart) std::atomic<uint64_t> finished;
    alignas(kApart) std::atomic<int> cpu;  // where its PE last waited; only in a crowded job
    std::array<Post, kPosts> posts;
  };

  struct Member {
    const Page* page;
    PeerMemory memory;
    uint64_t finished;  // at least; what its posts imply saves reading its counter
  };

  const Member& member(int rank) const { return members_[static_cast<size_t>(rank)]; }
  bool all_finished(uint64_t round) { return round <= all_finished_ || look_for_finished(round); }
  bool look_for_finished(uint64_t round);
  bool outwaits_other_cpus(int first_missing);
  [[noreturn]] void mismatch(int rank) const;

  const systole_coll_team_t& team_;
  Page* own_;
  std::vector<Member> members_;
  uint64_t round_ = 1;
  uint64_t all_finished_ = 0;
  int next_rank_ = 0;
  int patience_ = 0;
  // Whether PEs share CPUs, and all that might use this one are in the team.
  bool shares_cpus_;
  uint64_t outwaited_round_ = 0;
  uint64_t signature_ = 0;
  const char* function_ = nullptr;

  char* stages_ = nullptr;
  Location stages_location_;
  std::array<uint64_t, kStages> stage_rounds_{};
  size_t next_stage_ = 0;

  Ranks missing_posts_{};
  uint64_t missing_finish_ = 0;
};

inline void Board::begin(const Request& request) {
  function_ = request.function;
  // The operation, the size, and a few bits that depend on the rest.
  const uint64_t rest =
      static_cast<uint64_t>(request.root) * 91 + uint64_t{request.type} * 7 + request.reduction;
  signature_ =
      static_cast<uint64_t>(request.op) | (rest & 0xffffU) << 4U | block_bytes(request) << 20U;
}

inline bool Board::have_posted(Ranks ranks) {
  const uint64_t round = round_;
  for (int rank = std::max(next_rank_, ranks.first); rank < ranks.end; ++rank) {
    if (rank == team_.rank) continue;
    const Post& post = post_of(rank);
    // Acquire: with the round come the data.
    for (int polls = patience_; post.round.load(std::memory_order_acquire) != round;) {
      if (polls-- > 0) continue;
      if (shares_cpus_ && ranks.end - ranks.first == team_.size && outwaits_other_cpus(rank))
        continue;
      patience_ = 0;
      next_rank_ = rank;
      missing_posts_ = ranks;
      missing_finish_ = 0;
      return false;
    }
    if (post.signature != signature_) mismatch(rank);
    members_[static_cast<size_t>(rank)].finished = round - 1;
  }
  return true;
}

}  // namespace basic
