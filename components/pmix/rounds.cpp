#include "rounds.hpp"

#include <algorithm>
#include <systole/mca/support/silence.hpp>
#include <thread>
#include <utility>

namespace pmix {
namespace {

using namespace std::chrono_literals;

constexpr size_t kHostsBelowHost = 8;
constexpr auto kShortNap = 500us;

std::string name_of(uint64_t round) { return "systole." + std::to_string(round); }
// Put by a parent once all have come to the round.
std::string release_of(uint64_t round) { return name_of(round) + ".all"; }

// After its first byte, a record is keys and values in turn, each after its length.
void append(std::string& record, std::string_view field) {
  const uint64_t length = field.size();
  record.append(reinterpret_cast<const char*>(&length), sizeof length).append(field);
}

std::string_view take_field(std::string_view& rest) {
  uint64_t length = 0;
  rest.copy(reinterpret_cast<char*>(&length), sizeof length);
  const std::string_view field = rest.substr(sizeof length, length);
  rest.remove_prefix(sizeof length + field.size());
  return field;
}

}  // namespace

Rounds::Rounds(const Client& client, const std::vector<int>& hosts) : client_(client) {
  const int me = client.pe();
  std::vector<int> leaders;
  for (int pe = 0; pe < client.n_pes(); ++pe) {
    const int leader = hosts[static_cast<size_t>(pe)];
    if (leader == pe) leaders.push_back(pe);
    if (pe == 0) continue;
    const int parent = leader != pe ? leader : leaders[(leaders.size() - 2) / kHostsBelowHost];
    if (pe == me) parent_ = parent;
    if (parent == me) children_.push_back(pe);
  }
}

void Rounds::begin(const Limits& limits) {
  limits_ = limits;
  first_ = passed_;
  next_record_.clear();
}

void Rounds::put(const std::string& key, std::string_view value) {
  const std::scoped_lock lock(putting_);
  append(next_record_, key);
  append(next_record_, value);
}

std::optional<std::string> Rounds::get(int pe, const std::string& key) {
  // One request brings all of a PE's records, and PMIx keeps them, so most turns cost no message.
  for (uint64_t round = first_; round < passed_; ++round) {
    const std::string bytes = record(pe, round);
    for (std::string_view rest = std::string_view(bytes).substr(1); !rest.empty();) {
      const bool wanted = take_field(rest) == key;
      const std::string_view value = take_field(rest);
      if (wanted) return std::string(value);
    }
  }
  return std::nullopt;
}

std::string Rounds::record(int pe, uint64_t round) {
  const std::scoped_lock lock(getting_);
  // The server may answer with what an earlier request of another PE brought.
  constexpr int kTries = 8;
  for (int tried = 0; tried < kTries; ++tried) {
    auto answer = client_.get(pe, name_of(round));
    if (const auto limit = systole::support::longest_silence(limits_.peer_timeout);
        limits_.peer_timeout != 0s && !ready(answer, limit)) {
      throw Error(client_.name(pe) + " is lost: its launcher has not answered for " +
                  std::to_string(limit.count()) + " s (see base_peer_timeout)");
    }
    if (std::optional<std::string> bytes = answer.get()) return std::move(*bytes);
    std::this_thread::sleep_for(1ms * (1 << tried));
  }
  throw Error("the PMIx server cannot find what " + client_.name(pe) +
              " has published; if that PE still runs, try --mca boot_pmix_collect 1");
}

void Rounds::put_record(Purpose purpose) {
  const std::scoped_lock lock(putting_);
  client_.put(name_of(passed_), static_cast<char>(purpose) + std::exchange(next_record_, {}));
}

void Rounds::await(int pe, const std::string& key) const {
  for (const Clock::time_point since = Clock::now();;) {
    auto answer = client_.get(pe, key, client_.is_local(pe));
    do {
      services->still_waiting();
    } while (!ready(answer, 10ms));
    if (const auto found = answer.get()) {
      if (static_cast<Purpose>(found->front()) == Purpose::kFence) return;
      throw Error(client_.name(pe) + " exited while this PE waits for it to call shmem_init");
    }
    std::this_thread::sleep_for(
        std::clamp<Clock::duration>((Clock::now() - since) / 4, kShortNap, 50ms));
  }
}

void Rounds::release(Purpose purpose) {
  if (!children_.empty()) client_.put(release_of(passed_), {static_cast<char>(purpose)});
  ++passed_;
}

void Rounds::fence() {
  for (const int child : children_) await(child, name_of(passed_));
  put_record(Purpose::kFence);
  if (parent_ >= 0) await(parent_, release_of(passed_));
  release(Purpose::kFence);
  if (!limits_.collect || client_.on_one_host()) return;
  std::future<void> collected = client_.collect();
  while (!ready(collected, 10ms)) services->still_waiting();
  collected.get();
}

void Rounds::announce_exit() {
  put_record(Purpose::kExit);
  release(Purpose::kExit);
}

}  // namespace pmix
