#include "notices.hpp"

#include <unistd.h>

namespace mpi {
namespace {

constexpr auto kTick = 50ms;
// PE 0 may be lost, or computing without a thread. A PE then speaks for itself.
constexpr auto kWaitForVerdict = 1s;
// The launcher kills the job when any PE exits, so the others let the one that ends it go first.
constexpr auto kTimeForEnder = 10s;

constexpr size_t kAnswerHead = 3;  // words

}  // namespace

void Notices::attend() {
  const Clock::time_point now = Clock::now();
  const bool ticks = now >= next_tick_;
  if (ticks) next_tick_ = now + kTick;
  services->wake_after((next_tick_ - now) / 1ns);
  if (!ticks) return;
  // Without its descriptors, Open MPI keeps the program's thread for ever.
  services->check_descriptors();
  poll();
  if (ender_ == kNobody || ender_ == session_.pe) return;
  // This PE may be computing, and be killed before it notices.
  const bool is_late = ending_since_ && now - *ending_since_ > kTimeForEnder;
  if (!ending_since_ || is_late) services->flush_streams(0);
  if (is_late) _exit(status_);
  if (!ending_since_) ending_since_ = now;
}

void Notices::poll() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  while (const auto letter = mailbox_.receive()) read(*letter);
  if (std::exchange(answers_due_, false)) send_answers();
  if (has_news_ && Clock::now() >= next_bulletin_) {
    has_news_ = false;
    next_bulletin_ = Clock::now() + 1s;
    tell_all(departed_);
  }
}

void Notices::tell_all(const Mailbox::Words& words) {
  for (int pe = 1; pe < session_.n_pes; ++pe) mailbox_.send(pe, words);
}

void Notices::read(const Mailbox::Letter& letter) {
  const auto sender = static_cast<size_t>(letter.sender);
  answers_due_ = true;  // it may name the PE that they go to
  switch (letter.words.at(0)) {
    case kRollCall:
      if (int& chair = rolls_[letter.words.at(1)].chair; chair < 0 || letter.sender < chair) {
        chair = letter.sender;
      }
      break;
    case kAnswer:
      rolls_[letter.words.at(1)].answers[letter.sender].assign(
          reinterpret_cast<const char*>(letter.words.data() + kAnswerHead), letter.words.at(2));
      break;
    case kClaim:
      if (ender_ != kNobody) break;
      status_ = static_cast<int>(letter.words.at(1));
      ender_ = letter.sender;
      tell_all({kVerdict, letter.words.at(1), sender});
      break;
    case kVerdict:
      if (ender_ != kNobody) break;
      status_ = static_cast<int>(letter.words.at(1));
      ender_ = static_cast<int>(letter.words.at(2));
      break;
    case kDeparture:
      departed_.resize(2 + static_cast<size_t>(session_.n_pes) / 64);
      departed_[0] = kDepartures;
      departed_[1 + sender / 64] |= uint64_t{1} << sender % 64;
      has_news_ = true;
      break;
    default: departed_ = letter.words;
  }
}

bool Notices::end_job(int status) {
  const bool is_first_call = !claimed_.exchange(true);
  if (const std::unique_lock lock(mutex_, kWaitForVerdict); lock && ender_ == kNobody) {
    mailbox_.send(0, {kClaim, static_cast<uint64_t>(status)});
    const Backoff backoff;
    for (; ender_ == kNobody && backoff.waited() < kWaitForVerdict; backoff.pause()) poll();
    // Time for the verdict to reach the others, and for them to flush their output.
    for (const Backoff grace; session_.n_pes > 1 && grace.waited() < 3 * kTick; grace.pause())
      poll();
  }
  if (ender_ == kNobody) {
    status_ = status;
    ender_ = session_.pe;
  }
  return ender_ == session_.pe && is_first_call;
}

bool Notices::is_ending(int* status) const {
  const bool ending = ender_ != kNobody;
  *status = status_;
  return ending;
}

void Notices::exit_with_job() {
  is_exiting_ = true;
  std::ignore = std::unique_lock(mutex_, kWaitForVerdict);
  if (ender_ == kNobody || (ender_ == session_.pe && status_ != 0)) return;
  services->flush_streams(0);
  // A launcher takes status 0 without MPI_Finalize for a failure.
  if (ender_ == session_.pe) PMPI_Abort(MPI_COMM_WORLD, 0);
  for (const Backoff backoff; backoff.waited() < kTimeForEnder; backoff.pause()) poll();
  _exit(status_);
}

void Notices::depart() {
  const std::scoped_lock guard(mutex_);
  mailbox_.send(0, {kDeparture});
}

bool Notices::any_departed() {
  const std::scoped_lock guard(mutex_);
  return !departed_.empty();
}

bool Notices::has_departed(int pe) {
  const std::scoped_lock guard(mutex_);
  const auto index = static_cast<size_t>(pe);
  return !departed_.empty() && (departed_[1 + index / 64] >> index % 64 & 1U) != 0;
}

void Notices::with_roll(uint64_t topic, const std::function<void(Roll&)>& step) {
  const std::unique_lock lock(mutex_, kWaitForVerdict);
  if (!lock || is_exiting_) return;
  poll();
  step(rolls_[topic]);
}

void Notices::send_answers() {
  for (auto& [topic, roll] : rolls_) {
    const int pe = roll.chair >= 0 ? roll.chair : ender_.load();
    if (!roll.own_answer.empty() && std::exchange(roll.sent_to, pe) != pe) {
      mailbox_.send(pe, roll.own_answer);
    }
  }
}

void Notices::call_roll(uint64_t topic) {
  with_roll(topic, [&](Roll& roll) {
    if (roll.chair >= 0) return;
    roll.chair = session_.pe;
    for (int pe = 0; pe < session_.n_pes; ++pe) {
      if (pe != session_.pe) mailbox_.send(pe, {kRollCall, topic});
    }
  });
}

int Notices::chair(uint64_t topic) {
  int pe = SYSTOLE_BOOT_NOBODY;
  with_roll(topic, [&](const Roll& roll) { pe = roll.chair; });
  return pe;
}

void Notices::answer(uint64_t topic, std::string_view text) {
  with_roll(topic, [&](Roll& roll) {
    roll.own_answer = {kAnswer, topic, text.size()};
    roll.own_answer.resize(kAnswerHead + (text.size() + 7) / 8);
    text.copy(reinterpret_cast<char*>(roll.own_answer.data() + kAnswerHead), text.size());
    send_answers();
  });
}

long Notices::heard(uint64_t topic, int pe, char* text) {
  long bytes = -1;
  with_roll(topic, [&](const Roll& roll) {
    if (const auto found = roll.answers.find(pe); found != roll.answers.end()) {
      bytes = static_cast<long>(found->second.copy(text, SYSTOLE_BOOT_ANSWER_BYTES));
    }
  });
  return bytes;
}

}  // namespace mpi
