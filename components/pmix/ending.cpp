#include "ending.hpp"

#include <unistd.h>

#include <systole/mca/support/thread.hpp>
#include <utility>

namespace pmix {
namespace {

using namespace std::chrono_literals;

// A published key that only its first reader gets.
constexpr const char* kToken = "token";

constexpr auto kTimeForLookup = 2s;
// Lets PEs that wait see the claim. And if the error is that a peer was killed, the launcher should
// hear of that first, and report the signal.
constexpr auto kTimeForOthers = 400ms;
constexpr auto kTimeForExitHandlers = 10s;
constexpr auto kTimeForLauncher = 2s;

}  // namespace

bool Ending::claim(int status) noexcept {
  const std::scoped_lock lock(claiming_);
  if (std::exchange(claimed_, true)) return false;
  status &= 0xff;
  if (!this->status() && client_.n_pes() > 1) claim_by_lookup(status);
  begin(client_.pe(), status);
  return winner_ == client_.pe();
}

void Ending::publish_token() const {
  if (client_.pe() != 0 || client_.n_pes() == 1) return;
  client_.publish(kToken, "yours", Client::Readers::kFirstOnly).wait_for(kTimeForLookup);
}

void Ending::claim_by_lookup(int status) {
  const Clock::time_point deadline = Clock::now() + kTimeForLookup;
  const auto look = [&](const char* key) {
    auto answer = client_.lookup({key});
    return ready(answer, deadline - Clock::now()) ? answer.get() : std::nullopt;
  };
  // With neither key there, PE 0 or the winner is about to publish one.
  for (; Clock::now() < deadline; std::this_thread::sleep_for(50ms)) {
    const std::optional<Published> token = look(kToken);
    if (!token) return;
    if (!token->empty()) break;
    read(look(kKey).value_or(Published()));
    if (this->status()) return;
  }
  client_.publish(kKey, std::to_string(client_.pe()) + " " + std::to_string(status))
      .wait_until(deadline);
}

void Ending::read(const Published& published) {
  const auto found = published.find(kKey);
  if (found == published.end()) return;
  char* rest = nullptr;
  const long pe = std::strtol(found->second.c_str(), &rest, 10);
  begin(static_cast<int>(pe), static_cast<int>(std::strtol(rest, nullptr, 10)));
}

void Ending::begin(int pe, int status) {
  std::call_once(begun_, [&] {
    winner_ = pe;
    since_ = Clock::now();
    status_ = status;
    start_watchdogs();
  });
}

std::optional<int> Ending::status() const {
  const int status = status_;
  return status != kNone ? std::optional(status) : std::nullopt;
}

// Ends a process that is stuck in an exit handler, or cut off from the winner or the launcher.
void Ending::start_watchdogs() {
  const auto at = [](Clock::time_point time, auto step) {
    start_helper("systole-pmix", [time, step] {
      std::this_thread::sleep_until(time);
      step();
    }).detach();
  };
  try {
    at(since_ + kTimeForExitHandlers, [this] { ask_launcher(); });
    at(since_ + kTimeForExitHandlers + kTimeForLauncher, [this] { _exit(status_); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the usual way remains
  }
}

void Ending::ask_launcher() {
  if (!asked_.exchange(true)) client_.abort(status_);
}

void Ending::finish() {
  if (!status()) return;
  if (winner_ != client_.pe()) std::this_thread::sleep_until(since_ + kTimeForExitHandlers);
  if (client_.n_pes() > 1) std::this_thread::sleep_until(since_ + kTimeForOthers);
  ask_launcher();
}

}  // namespace pmix
