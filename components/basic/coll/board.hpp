// A team's flags on one host. Collectives go in numbered rounds: in each, a PE may put up one post
// in its own memory, and reads those of others. Every flag has one writer and only counts upwards.
#pragma once

#include <array>
#include <chrono>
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

// For the smallest collectives in which each PE reads every other. Two ranks keep their notes in
// one cache line, so the transfer that lets a PE write its own brings it its partner's, and the
// others have half as many lines to fetch.
struct Note {
  static constexpr size_t kBytes = 8;

  std::atomic<uint64_t> stamp;  // the round and the signature; written last
  std::array<char, kBytes> data;
};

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

  // The same with notes, if `takes_note`. An empty post goes up too, for a PE in another call to
  // see.
  bool takes_note(size_t bytes) const { return bytes <= Note::kBytes && uses_notes_; }
  void publish_note(Post& post, const void* data, size_t bytes);
  bool have_noted();
  const char* note_data(int rank) const { return note_of(rank).data.data(); }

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
    // Of an even rank and the next, two each: neither can be more than one note ahead of any
    // reader.
    alignas(kApart) std::array<Note, 4> notes;
    std::array<Post, kPosts> posts;
  };

  struct Member {
    Page* page;
    PeerMemory memory;
    uint64_t finished;  // at least; what its posts imply saves reading its counter
  };

  const Member& member(int rank) const { return members_[static_cast<size_t>(rank)]; }
  Note& note_of(int rank) const {
    return member(rank - rank % 2).page->notes[static_cast<size_t>(rank % 2) * 2 + notes_ % 2];
  }
  uint64_t stamp() const { return round_ + signature_; }
  bool all_finished(uint64_t round) { return round <= all_finished_ || look_for_finished(round); }
  bool look_for_finished(uint64_t round);
  bool outwaits_other_cpus(int first_missing);
  [[gnu::cold, gnu::noinline]] void mismatch(int rank);

  const systole_coll_team_t& team_;
  Page* own_;
  std::vector<Member> members_;
  uint64_t round_ = 1;
  uint64_t all_finished_ = 0;
  int next_rank_ = 0;
  int patience_ = 0;
  // Whether PEs share CPUs, and all that might use this one are in the team.
  bool shares_cpus_;
  // PEs that take turns on a CPU gain nothing from them.
  bool uses_notes_;
  bool is_signed_ = services->job->signed_collectives != 0;
  uint64_t notes_ = 0;
  uint64_t outwaited_round_ = 0;
  uint64_t signature_ = 0;
  const char* function_ = nullptr;

  char* stages_ = nullptr;
  Location stages_location_;
  std::array<uint64_t, kStages> stage_rounds_{};
  size_t next_stage_ = 0;

  Ranks missing_posts_{};
  uint64_t missing_finish_ = 0;
  std::chrono::steady_clock::time_point mismatched_at_;
};

inline void Board::begin(const Request& request) {
  function_ = request.function;
  signature_ = signature_of(request, is_signed_);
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
    if (post.signature != signature_) [[unlikely]] {
      mismatch(rank);
      return false;
    }
    members_[static_cast<size_t>(rank)].finished = round - 1;
  }
  return true;
}

inline void Board::publish_note(Post& post, const void* data, size_t bytes) {
  ++notes_;
  Note& note = note_of(team_.rank);
  systole_mca_copy(note.data.data(), data, bytes);
  note.stamp.store(stamp(), std::memory_order_release);  // with it come the data
  publish(post);
}

inline bool Board::have_noted() {
  const uint64_t expected = stamp();
  for (int rank = next_rank_; rank < team_.size; ++rank) {
    if (rank == team_.rank) continue;
    const Note& note = note_of(rank);
    // Acquire: with the stamp come the data.
    for (int polls = patience_; note.stamp.load(std::memory_order_acquire) != expected;) {
      if (polls-- > 0) continue;
      // A post follows its note, and tells of a PE that is in another call.
      patience_ = 0;
      return have_posted({rank, team_.size});
    }
    members_[static_cast<size_t>(rank)].finished = round_ - 1;
  }
  return true;
}

}  // namespace basic
