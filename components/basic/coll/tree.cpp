#include "tree.hpp"

#include <algorithm>

#include "../reduce.hpp"

namespace basic {
namespace {

// A PE fetches about this many lines at once.
constexpr size_t kLargestGroup = 8;

}  // namespace

// Groups form within each cache, their first members form groups within each socket, and theirs
// across the host. A level with too many takes several steps.
Tree::Tree(const systole_coll_team_t& team) {
  struct Member {
    auto operator<=>(const Member&) const = default;

    unsigned place;  // the socket, and below it the cache
    int rank;
  };
  std::vector<Member> left;
  left.reserve(static_cast<size_t>(team.size));
  for (int rank = 0; rank < team.size; ++rank) {
    const systole_mca_place_t place = services->place_of(systole_coll_team_pe(&team, rank));
    left.push_back({unsigned{place.socket} << 8U | place.cache, rank});
  }
  std::ranges::sort(left);

  for (unsigned ignored_bits = 0; left.size() > 1;) {
    std::vector<Member> leaders;
    size_t in_group = 0;
    for (const Member& member : left) {
      if (leaders.empty() || in_group == kLargestGroup ||
          member.place >> ignored_bits != leaders.back().place >> ignored_bits) {
        leaders.push_back(member);
        in_group = 0;
      } else if (member.rank == team.rank) {
        parent_ = leaders.back().rank;
      } else if (leaders.back().rank == team.rank) {
        children_.push_back(member.rank);
      }
      ++in_group;
    }
    if (leaders.size() == left.size()) ignored_bits += 8;
    left = std::move(leaders);
  }
  std::ranges::sort(children_);
}

// One PE works the result out, so all get the same bits.
Step Tree::advance(SharedArea& area, const Request& request) {
  const size_t bytes = request.op == SYSTOLE_COLL_BARRIER ? 0 : block_bytes(request);
  const bool is_inline = bytes <= Cell::kInlineBytes;
  Step step = Step::kStuck;
  Cell* cell = nullptr;
  if (phase_ == Phase::kGather) {
    if (!std::ranges::all_of(children_,
                             [&](int child) { return area.have_published({child, child + 1}); }))
      return step;
    char* sum = area.next_data(is_inline, cell);
    if (sum == nullptr) return step;
    if (bytes != 0) {
      const Kernel kernel = kernel_for(request.type, request.reduction);
      copy_bytes(sum, request.source, bytes);
      for (const int child : children_)
        kernel(sum, sum, area.data_of(child, is_inline), request.count);
    }
    if (parent_ < 0) result_.assign(sum, sum + bytes);
    area.publish_to(*cell, {&parent_, parent_ < 0 ? 0U : 1U});
    area.finish();
    phase_ = Phase::kReceive;
    step = Step::kMoved;
  }

  if (parent_ >= 0 && !area.have_published({parent_, parent_ + 1})) return step;
  area.note_all_began_last_round();
  const char* result = parent_ < 0 ? result_.data() : area.data_of(parent_, is_inline);
  if (!children_.empty()) {
    char* copy = area.next_data(is_inline, cell);
    if (copy == nullptr) return step;
    copy_bytes(copy, result, bytes);
    area.publish_to(*cell, children_);
  }
  if (request.op == SYSTOLE_COLL_ALLREDUCE || request.team->rank == request.root)
    copy_bytes(request.dest, result, bytes);
  area.finish();
  return Step::kDone;
}

}  // namespace basic
