#include "runtime/tools/oshrun/hang_reporter.hpp"

#include <atomic>

#include "framework/diag/hang_report.hpp"

namespace systole::oshrun {
namespace {

// Since the last answer. A PE that has none by then is in no wait.
constexpr std::chrono::milliseconds kTimeToAnswer{500};

}  // namespace

void HangReporter::ask() {
  if (!answers_.empty()) return;
  // Relaxed: the number is the whole message.
  topic_ = std::atomic_ref(control_.job()->requests).fetch_add(1, std::memory_order_relaxed) + 1;
  answers_.resize(control_.job()->n_pes);
  deadline_ = Clock::now() + kTimeToAnswer;
}

std::optional<std::string> HangReporter::look() {
  if (answers_.empty()) return std::nullopt;
  systole_launch_job_t* job = control_.job();
  bool complete = true;
  std::string text(SYSTOLE_BOOT_ANSWER_BYTES, '\0');
  for (size_t pe = 0; pe < answers_.size(); ++pe) {
    if (!answers_[pe].empty()) continue;
    if (const long bytes = systole_launch_heard(job, topic_, pe, text.data()); bytes > 0) {
      answers_[pe] = text.substr(0, static_cast<size_t>(bytes));
      deadline_ = Clock::now() + kTimeToAnswer;
    } else {
      complete = false;
    }
  }
  if (!complete && Clock::now() < deadline_) return std::nullopt;
  for (size_t pe = 0; pe < answers_.size(); ++pe) {
    if (answers_[pe].empty()) answers_[pe] = hang_entry(systole_launch_pe_activity(job, pe));
  }
  return "systole: what each PE is doing:\n" + hang_report(std::exchange(answers_, {})) + "\n";
}

}  // namespace systole::oshrun
