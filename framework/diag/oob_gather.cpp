#include "framework/diag/oob_gather.hpp"

#include <algorithm>
#include <bit>
#include <thread>

namespace systole {

using namespace std::chrono_literals;

uint64_t OobGather::topic_of(std::string_view message) {
  std::string text(message);
  for (size_t at = 0; (at = text.find("0x", at)) != std::string::npos;) {
    text.erase(at, text.find_first_not_of("0123456789abcdef", at + 2) - at);
  }
  constexpr uint64_t kFirst = uint64_t{1} << 47U;
  return kFirst + std::hash<std::string>()(text) % kFirst;
}

// A look may be a message to the launcher, which all PEs share.
OobGather::Clock::duration OobGather::nap() const {
  return boot_.activity != nullptr ? 2ms : 10ms + 250us * boot_.n_pes();
}

bool OobGather::offer() const {
  if (boot_.call_roll == nullptr) return false;
  // An offer may be a message to every PE, so each gives those before it the time to make one.
  const auto pe = static_cast<unsigned>(boot_.activity != nullptr ? 0 : boot_.pe());
  const Clock::time_point turn = Clock::now() + 100ms * std::bit_width(pe) + 1ms * pe;
  while (!has_root()) {
    if (Clock::now() >= turn) return boot_.call_roll(topic_) != 0;
    std::this_thread::sleep_for(nap());
  }
  return true;
}

void OobGather::answer(std::string_view text) const {
  if (boot_.answer == nullptr) return;
  text = text.substr(0, SYSTOLE_BOOT_ANSWER_BYTES);
  boot_.answer(topic_, text.data(), text.size());
}

bool OobGather::cannot_answer(int pe) const {
  if (boot_.activity == nullptr) return false;
  const systole_boot_activity_t activity = boot_.activity(pe);
  return activity == SYSTOLE_BOOT_STOPPED || activity == SYSTOLE_BOOT_GONE;
}

OobGather::Answers OobGather::hear(Clock::duration patience,
                                   bool (*enough)(const systole_boot_module_t&)) const {
  Answers answers(static_cast<size_t>(boot_.n_pes()));
  if (boot_.heard == nullptr) return answers;
  std::string text(SYSTOLE_BOOT_ANSWER_BYTES, '\0');
  for (Clock::time_point deadline = Clock::now() + patience;; std::this_thread::sleep_for(nap())) {
    // Both are read before the answers, so that the last look misses none that came in time.
    const Clock::time_point now = Clock::now();
    bool complete = true;
    for (int pe = 0; pe < boot_.n_pes(); ++pe) {
      std::optional<std::string>& answer = answers[static_cast<size_t>(pe)];
      if (answer) continue;
      const bool may_come = !complete || !cannot_answer(pe);
      if (const long bytes = boot_.heard(topic_, pe, text.data()); bytes >= 0) {
        answer = text.substr(0, static_cast<size_t>(bytes));
        deadline = Clock::now() + patience;
      } else if (may_come) {
        complete = false;
      }
    }
    if (complete || now >= deadline || (enough != nullptr && enough(boot_))) return answers;
  }
}

}  // namespace systole
