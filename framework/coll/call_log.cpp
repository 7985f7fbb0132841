#include "framework/coll/call_log.hpp"

#include <algorithm>

#include "framework/coll/describe.hpp"
#include "framework/util/text.hpp"

namespace systole {

// Those of systole/coll.h differ in their operation, and a nonblocking one matches its blocking
// form. Its barrier is OpenSHMEM's sync.
std::string_view family_of(std::string_view function) {
  const bool is_sync = function == "shmem_sync_all" || function == "shmem_team_sync";
  return is_sync || function.starts_with("systole_") ? "systole_" : function;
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

void CallLog::look_up(const char* function) {
  auto* name = std::ranges::find(names_, function, &Name::function);
  if (name == names_.end()) {
    if (!ring_) ring_ = std::make_unique<std::array<Slot, kSlots>>();
    name = &names_[next_name_++ % names_.size()];
    *name = {function, std::hash<std::string_view>()(family_of(function))};
  }
  name_ = *name;
}

std::vector<CallLog::Series> CallLog::recent() const {
  std::vector<Series> all;
  // Acquire: pairs with begin_series.
  const auto n_series = [&] { return n_series_.load(std::memory_order_acquire); };
  for (uint64_t index = n_series(); index-- > 0;) {
    std::array<uint64_t, std::tuple_size_v<Slot>> words{};
    std::ranges::transform((*ring_)[index % kSlots], words.begin(),
                           [](const auto& word) { return word.load(std::memory_order_acquire); });
    if (n_series() >= index + kSlots) break;  // the slot is being used again
    all.push_back(std::bit_cast<Series>(words));
  }
  std::ranges::reverse(all);
  return all;
}

}  // namespace systole
