#include "runtime/schedule/matching.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace systole::schedule {
namespace {

std::vector<size_t> packed_offsets(const std::vector<size_t>& counts) {
  std::vector<size_t> offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), size_t{0});
  return offsets;
}

}  // namespace

Matching::Matching(const char* function, Team& team, uint64_t number, const Items& items)
    : function_(function), team_(team), items_(items) {
  problem_ = agree_on(place_items(number));
  if (problem_.empty()) problem_ = agree_on(compare_sizes());
}

void Matching::collective(systole_coll_request_t request) const {
  request.function = function_;
  team_.router->run(request);
}

std::string Matching::name(size_t item) const {
  return cat("item ", item, " of PE ", team_.pe_of(team_.view.rank), " (", items_[item].describe(),
             ")");
}

// That of the lowest rank that has one.
std::string Matching::agree_on(const std::string& problem) const {
  int32_t root = problem.empty() ? team_.view.size : team_.view.rank;
  collective({.op = SYSTOLE_COLL_ALLREDUCE,
              .dest = &root,
              .source = &root,
              .count = 1,
              .element_size = sizeof root,
              .type = SYSTOLE_INT32,
              .reduction = SYSTOLE_MIN});
  if (root == team_.view.size) return {};
  std::array<char, 1024> text{};
  problem.copy(text.data(), text.size() - 1);
  collective({.op = SYSTOLE_COLL_BROADCAST,
              .root = root,
              .dest = text.data(),
              .source = text.data(),
              .count = text.size(),
              .element_size = 1});
  return text.data();
}

std::string Matching::place_items(uint64_t number) {
  const auto size = static_cast<size_t>(team_.view.size);
  std::vector mine(size, Tally{number, items_.size(), 0, 0});
  // For now, each item's place among those with its peer and direction.
  for (const Item& item : items_) {
    Tally& tally = mine[static_cast<size_t>(item.rank)];
    out_.push_back(item.sends() ? tally.sends++ : tally.receives++);
  }
  theirs_.resize(size);
  collective({.op = SYSTOLE_COLL_ALLTOALL,
              .dest = theirs_.data(),
              .source = mine.data(),
              .count = sizeof(Tally),
              .element_size = 1});
  for (size_t rank = 0; rank < size; ++rank) {
    if (theirs_[rank].number != number) {
      return cat("PEs ", team_.pe_of(team_.view.rank), " and ", team_.pe_of(static_cast<int>(rank)),
                 " passed different schedules; members create and commit them in the same order");
    }
    counts_.push_back(mine[rank].sends + mine[rank].receives);
  }
  offsets_ = packed_offsets(counts_);

  for (size_t i = 0; i < items_.size(); ++i) {
    const Item& item = items_[i];
    const auto rank = static_cast<size_t>(item.rank);
    const Tally& peer = theirs_[rank];
    if (const uint64_t matches = item.sends() ? peer.receives : peer.sends; out_[i] >= matches) {
      return cat(name(i), " has no match: PE ", item.transfer.peer, " has ",
                 counted(matches, item.sends() ? "receive" : "send"),
                 item.sends() ? " from" : " to", " it, not ",
                 item.sends() ? mine[rank].sends : mine[rank].receives);
    }
    in_.push_back(offsets_[rank] + (item.sends() ? peer.sends : 0) + out_[i]);
    out_[i] += offsets_[rank] + (item.sends() ? 0 : mine[rank].sends);
  }
  return {};
}

std::string Matching::compare_sizes() {
  std::vector<Match> mine;
  mine.reserve(items_.size());
  for (const Item& item : items_) mine.push_back({mine.size(), item.bytes()});
  matches_.resize(items_.size());
  swap(mine.data(), matches_.data(), sizeof(Match));
  for (size_t i = 0; i < items_.size(); ++i) {
    if (matches_[i].bytes == mine[i].bytes) continue;
    return cat("the sizes differ: ", name(i), " matches item ", matches_[i].index, " of PE ",
               items_[i].transfer.peer, ", which has ", matches_[i].bytes, " bytes");
  }
  return {};
}

void Matching::swap(const void* mine, void* theirs, size_t card_size) const {
  if (card_size == 0) return;
  std::vector<char> out(items_.size() * card_size);
  std::vector<char> in(out.size());
  for (size_t i = 0; i < items_.size(); ++i) {
    std::memcpy(&out[out_[i] * card_size], static_cast<const char*>(mine) + i * card_size,
                card_size);
  }
  collective({.op = SYSTOLE_COLL_ALLTOALLV,
              .dest = in.data(),
              .source = out.data(),
              .element_size = card_size,
              .dest_counts = counts_.data(),
              .dest_offsets = offsets_.data(),
              .source_counts = counts_.data(),
              .source_offsets = offsets_.data()});
  for (size_t i = 0; i < items_.size(); ++i) {
    std::memcpy(static_cast<char*>(theirs) + i * card_size, &in[in_[i] * card_size], card_size);
  }
}

// Rank 0 plays the whole run, which takes one exchange where playing it together could take one for
// each item.
std::string Matching::deadlock(Limits limits) const {
  const auto size = static_cast<size_t>(team_.view.size);
  const bool plays = team_.view.rank == 0;
  std::vector<Limits> all_limits(plays ? size : 0);
  collective({.op = SYSTOLE_COLL_GATHER,
              .dest = all_limits.data(),
              .source = &limits,
              .count = sizeof limits,
              .element_size = 1});

  std::vector<Step> mine;
  mine.reserve(items_.size());
  for (const Item& item : items_) mine.push_back({match_of(mine.size()), item.rank, item.sends()});
  std::vector<size_t> out_counts(size);
  out_counts[0] = mine.size();
  const std::vector<size_t> out_offsets(size);
  std::vector<size_t> in_counts(size);
  if (plays) std::ranges::transform(theirs_, in_counts.begin(), &Tally::items);
  const std::vector<size_t> in_offsets = packed_offsets(in_counts);
  std::vector<Step> steps(in_offsets.back() + in_counts.back());
  collective({.op = SYSTOLE_COLL_ALLTOALLV,
              .dest = steps.data(),
              .source = mine.data(),
              .element_size = sizeof(Step),
              .dest_counts = in_counts.data(),
              .dest_offsets = in_offsets.data(),
              .source_counts = out_counts.data(),
              .source_offsets = out_offsets.data()});

  std::vector<Member> members;
  for (size_t rank = 0; plays && rank < size; ++rank) {
    members.push_back({team_.pe_of(static_cast<int>(rank)), all_limits[rank],
                       std::span(steps).subspan(in_offsets[rank], in_counts[rank])});
  }
  return agree_on(find_deadlock(members));
}

}  // namespace systole::schedule
