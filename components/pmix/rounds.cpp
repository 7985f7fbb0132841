#include "rounds.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace pmix {
namespace {

using namespace std::chrono_literals;

constexpr auto kShortNap = 500us;

std::string name_of(uint64_t round) { return "systole." + std::to_string(round); }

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

void Rounds::begin(const Limits& limits) {
  limits_ = limits;
  first_ = passed_;
  unpublished_.clear();
}

void Rounds::put(const std::string& key, std::string_view value) {
  const std::scoped_lock lock(putting_);
  append(unpublished_, key);
  append(unpublished_, value);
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
  const std::scoped_lock lock(fetching_);
  // The server may answer with what an earlier request of another PE brought.
  constexpr int kTries = 8;
  for (int tried = 0; tried < kTries; ++tried) {
    auto answer = client_.fetch(pe, name_of(round));
    if (limits_.peer_timeout != 0s && !ready(answer, limits_.peer_timeout)) {
      throw Error(client_.name(pe) + " is lost: its launcher has not answered for " +
                  std::to_string(limits_.peer_timeout.count()) + " s (base_peer_timeout)");
    }
    if (std::optional<std::string> bytes = answer.get()) return std::move(*bytes);
    std::this_thread::sleep_for(1ms * (1 << tried));
  }
  throw Error("the PMIx server cannot find what " + client_.name(pe) +
              " has published; if that PE still runs, try --mca boot_pmix_collect 1");
}

void Rounds::publish(Purpose purpose) {
  const std::scoped_lock lock(putting_);
  client_.publish(name_of(passed_), static_cast<char>(purpose) + std::exchange(unpublished_, {}));
}

void Rounds::check(int pe, const std::string& record, Purpose purpose) const {
  const auto theirs = static_cast<Purpose>(record[0]);
  if (theirs == purpose) return;
  if (theirs == Purpose::kExit) {
    throw Error(client_.name(pe) + " exited while this PE waits for it to call shmem_init");
  }
  const bool leaving = purpose == Purpose::kLeave;
  throw Error(client_.name(leaving ? client_.pe() : pe) +
              " is exiting or has called shmem_finalize, while " +
              client_.name(leaving ? pe : client_.pe()) + " waits for it in a boot fence");
}

// The server of PMIx 4.2 can crash, and take the job's status with it, when PEs are killed in a
// fence that spans one host. So there PE 0 awaits all the other records, and they await its one.
void Rounds::pass_on_one_host(Purpose purpose, const std::function<bool()>& meanwhile) {
  const Clock::time_point since = Clock::now();
  const auto await = [&](int pe) {
    for (;;) {
      if (const auto found = client_.fetch(pe, name_of(passed_), true).get()) {
        return check(pe, *found, purpose);
      }
      const Clock::time_point now = Clock::now();
      const auto again = now + std::clamp<Clock::duration>((now - since) / 4, kShortNap, 50ms);
      while (Clock::now() < again) {
        if (!meanwhile()) std::this_thread::sleep_for(kShortNap);
      }
    }
  };
  for (int pe = 1; client_.pe() == 0 && pe < client_.n_pes(); ++pe) await(pe);
  publish(purpose);
  if (client_.pe() != 0) await(0);
}

void Rounds::pass_fence(Purpose purpose, const std::function<bool()>& meanwhile) {
  publish(purpose);
  std::future<void> done = client_.fence(limits_.collect);
  // A PE can exit in good order only between a finalize and the next init. If some do, then one
  // that waits here comes just before one of them.
  const bool may_have_exited = passed_ == first_ && first_ != 0;
  std::future<std::optional<std::string>> look;
  Clock::time_point look_at = Clock::now() + limits_.patience;
  while (!ready(done, meanwhile() ? 0us : kShortNap)) {
    if (!may_have_exited || Clock::now() < look_at) continue;
    if (!look.valid()) look = client_.fetch(next_pe(), name_of(passed_));
    if (!ready(look)) continue;
    if (const auto found = look.get()) check(next_pe(), *found, purpose);
    look_at = Clock::now() + limits_.patience;
  }
  done.get();
}

void Rounds::pass(Purpose purpose, const std::function<bool()>& meanwhile) {
  client_.on_one_host() ? pass_on_one_host(purpose, meanwhile) : pass_fence(purpose, meanwhile);
  ++passed_;
}

void Rounds::fence(const std::function<bool()>& meanwhile) { pass(Purpose::kFence, meanwhile); }

void Rounds::leave(const std::function<bool()>& meanwhile) {
  pass(Purpose::kLeave, meanwhile);
  if (client_.on_one_host()) return;
  // To PMIx all fences are alike. If any PE came for another, one that leaves is just before it.
  check(next_pe(), record(next_pe(), passed_ - 1), Purpose::kLeave);
  pass(Purpose::kLeave, meanwhile);
}

void Rounds::announce_exit() { publish(Purpose::kExit); }

}  // namespace pmix
