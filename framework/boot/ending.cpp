#include "framework/boot/ending.hpp"

#include <unistd.h>

#include <systole/mca/support/launcher.hpp>
#include <thread>

#include "framework/diag/messages.hpp"
#include "framework/util/streams.hpp"

namespace systole::control {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeForVerdict = 1s;
constexpr int kMostArbiters = 2;
// If the error is that a peer was killed, the launcher should hear of that first, and report it.
constexpr auto kLeastTime = 300ms;
// In which a PE that waits in the library begins to exit by itself.
constexpr auto kTimeToNotice = 300ms;
constexpr auto kTimeForOthers = 2s;
constexpr auto kTimeForExitHandlers = 10s;
// From a PE's last letter to the launcher's record of its exit.
constexpr auto kTimeToExit = 300ms;

}  // namespace

bool Ending::claim(Lock& lock, int status) {
  if (std::exchange(has_claimed_, true)) return false;
  const auto is_decided = [&] { return status_ >= 0; };
  const auto code = static_cast<uint64_t>(status & 0xff);
  if (!is_connected) {
    // The first to speak has the launcher kill the others before they do.
    news_.wait_for(lock, 700ms * std::min(post_.pe, 3), is_decided);
  }
  for (int pe = 0, asked = 0; is_connected && pe < post_.pe && asked < kMostArbiters; ++pe) {
    if (is_decided() || departures_.has_exited(pe)) continue;
    ++asked;
    post_.send(pe, Kind::kClaim, code);
    news_.wait_for(lock, kTimeForVerdict, is_decided);
  }
  post_.send(post_.pe, Kind::kClaim, code);
  return winner_ == post_.pe;
}

void Ending::read(const Letter& letter) {
  const Head& head = letter.head;
  if (head.kind == Kind::kClaim && status_ < 0) {
    post_.broadcast(Kind::kVerdict, static_cast<uint64_t>(head.origin) << 8U | head.number);
  } else if (head.kind == Kind::kVerdict && status_ < 0) {
    winner_ = static_cast<int>(head.number >> 8U);
    since_ = Clock::now();
    status_ = static_cast<int>(head.number & 0xffU);
  } else if (head.kind == Kind::kFlushed) {
    flushed_.insert(head.origin);
  } else if (head.kind == Kind::kGone) {
    gone_.insert(head.origin);
  } else if (head.kind == Kind::kGo) {
    may_go_ = true;
  }
}

void Ending::report_flushed() {
  if (!std::exchange(has_flushed_, true)) post_.send(winner_, Kind::kFlushed);
}

bool Ending::await_all(Lock& lock, const std::set<int>& pes) {
  int next = 0;
  return news_.wait_for(lock, kTimeForOthers, [&] {
    while (next < post_.n_pes &&
           (next == post_.pe || pes.contains(next) || departures_.has_exited(next))) {
      ++next;
    }
    return next == post_.n_pes;
  });
}

void Ending::end_job(Lock& lock) {
  bool have_gone = support::launcher::is_srun() && (is_connected || post_.n_pes == 1);
  if (have_gone) {
    post_.broadcast(Kind::kGo);
    have_gone = await_all(lock, gone_);
  }
  lock.unlock();
  if (have_gone) {
    if (post_.n_pes > 1) std::this_thread::sleep_for(kTimeToExit);
    if (launcher_.before_exit != nullptr) launcher_.before_exit();
  } else {
    launcher_.abort(status_);
  }
  lock.lock();
}

void Ending::finish(Lock& lock) {
  if (status_ < 0 || (winner_ == post_.pe && std::exchange(is_finishing_, true))) return;
  if (winner_ != post_.pe) {
    report_flushed();
    // Until the launcher or `attend` ends the process.
    if (is_connected) news_.wait(lock, [] { return false; });
    return;
  }
  if (is_connected) await_all(lock, flushed_);
  if (post_.n_pes > 1) news_.wait_until(lock, since_ + kLeastTime, [] { return false; });
  end_job(lock);
}

void Ending::attend(Lock& lock) {
  if (status_ < 0) return;
  const Clock::duration age = Clock::now() - since_;
  const bool is_winner = winner_ == post_.pe;
  if (!is_winner && !has_flushed_ && age > kTimeToNotice && !exiting_with_job()) {
    lock.unlock();
    // Hydra kills without warning, which would cut a later record.
    flush_streams_for_good();
    lock.lock();
    report_flushed();
  }
  if (!is_winner && may_go_) {
    if (!goes_at_) {
      lock.unlock();
      flush_streams_for_good();
      if (launcher_.before_exit != nullptr) launcher_.before_exit();
      lock.lock();
      post_.send(winner_, Kind::kGone);
      goes_at_ = Clock::now() + kTimeForOthers;
    }
    if (!post_.is_sending() || Clock::now() > *goes_at_) _exit(0);
  }
  // The winner is stuck in an exit handler, or cut off.
  if (age > kTimeForExitHandlers + (is_winner ? 0s : 3 * kTimeForOthers) &&
      !(is_winner && is_finishing_)) {
    lock.unlock();
    flush_streams_for_good();
    launcher_.abort(status_);
    _exit(status_);
  }
}

}  // namespace systole::control
