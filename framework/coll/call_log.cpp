#include "framework/coll/call_log.hpp"

#include <algorithm>

#include "framework/base/text.hpp"
#include "framework/coll/describe.hpp"

namespace systole {
namespace {

uint64_t stirred(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32U;
}

}  // namespace

// Those of systole/coll.h differ in their operation, and a nonblocking one matches its blocking
// form.
std::string_view family_of(std::string_view function) {
  if (function.starts_with("systole_")) return "systole_";
  return function == "shmem_sync_all" ? "shmem_team_sync" : function;
}

uint64_t hash_of_counts(const size_t* counts, int team_size) {
  uint64_t hash = 1;
  for (int rank = 0; rank < team_size; ++rank) hash = stirred(hash, counts[rank]);
  return hash;
}

std::string describe_request_call(const CollectiveCall& call) {
  const auto [kind, count, element_size] = call.words;
  const systole_coll_request_t request{
      .op = static_cast<systole_coll_op_t>(kind & 0x7fU),
      .root = static_cast<int>(kind >> 32U),
      .function = call.function,
      .count = count,
      .element_size = element_size,
      .type = static_cast<systole_type_t>(kind >> 8U & 0xffU),
      .reduction = static_cast<systole_reduction_t>(kind >> 16U & 0xffU)};
  std::string text = request.op == SYSTOLE_COLL_ALLGATHERV
                         ? cat("counts with checksum ", count % 100'000, ", elements of ",
                               counted(element_size, "byte"))
                         : arguments_text(request, 0);
  if ((kind & 0x80U) != 0) text += text.empty() ? "in device memory" : ", in device memory";
  return text;
}

uint64_t CallLog::hash_of_name(const char* function) {
  for (const Name& name : names_) {
    if (name.function == function) return name.hash;
  }
  Name& name = names_[next_name_++ % names_.size()];
  name = {function, std::hash<std::string_view>()(family_of(function))};
  return name.hash;
}

void CallLog::begin_series(const char* function, uint64_t first_word, uint64_t second_word,
                           uint64_t third_word, std::string (*describe)(const CollectiveCall&)) {
  last_ = {function, {first_word, second_word, third_word}, describe};
  const uint64_t hash =
      stirred(stirred(stirred(hash_of_name(function), first_word), second_word), third_word);
  if (hash == last_hash_) return;
  last_hash_ = hash;
  const uint64_t first = count_.load(std::memory_order_relaxed) + 1;
  signature_ = stirred(stirred(signature_, first), hash);

  std::unique_lock lock(mutex_, std::defer_lock);
  if (is_shared) lock.lock();
  if (ring_.size() < kMostSeries) {
    ring_.reserve(kMostSeries);  // at once, as a repeated collective must not allocate
    ring_.emplace_back();
  }
  ring_[n_series_++ % kMostSeries] = {first, signature_, hash, last_};
}

std::vector<CallLog::Series> CallLog::recent() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Series> all = ring_;
  std::ranges::sort(all, {}, &Series::first);
  return all;
}

}  // namespace systole
