#include "test/conformance/trial.hpp"

#include <shmem.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <thread>

namespace systole::check {
namespace {

constexpr uint64_t kTalkContext = 0x7a1c7a1c7a1c7a1c;
constexpr double kLateness = 0.04;

// For talking while the channel is under test. No PE gets this far ahead of its listener.
struct Mailbox {
  uint64_t count;
  std::array<uint64_t, 64> values;
};
std::array<Mailbox, kMostPes> mailboxes;  // symmetric; by sender

void write_line(const char* event, const char* rule, const std::string& text) {
  std::string line = cat(kMark, event, " ", rule, " ", text);
  std::ranges::replace(line, '\n', ' ');
  std::puts(line.c_str());
  std::fflush(stdout);
}

}  // namespace

Bytes pattern(size_t bytes, size_t seed) {
  // Rows from a cycle of prime length, so that no shift by a power of two goes unnoticed.
  constexpr size_t kCycle = 251;
  constexpr size_t kRow = 256;
  static constexpr auto kTable = [] {
    std::array<uint8_t, kCycle + kRow> table{};
    for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<uint8_t>(i * 7 % kCycle + 1);
    return table;
  }();
  Bytes data(bytes);
  for (size_t at = 0; at < bytes; at += kRow) {
    std::memcpy(&data[at], &kTable[(seed * 37 + at / kRow * 6) % kCycle],
                std::min(kRow, bytes - at));
  }
  return data;
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Trial::start() {
  int provided = 0;
  shmem_init_thread(threads ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, &provided);
  me = shmem_my_pe();
  services = systole_inspect_services();
  require(shmem_n_pes() == n_pes, "the job has ", shmem_n_pes(), " PEs, not ", n_pes);

  int faulty = 0;
  if (const char* reason = systole_inspect_reason(framework.c_str(), component.c_str(), &faulty)) {
    if (faulty != 0) broken(reason);
    // An orderly end, so that nothing else is blamed.
    write_line("absent", rule_, reason);
    stop();
    std::exit(0);
  }
  const char* name = "";
  size_t place = 0;
  while ((own_ = systole_inspect_module(framework.c_str(), place, &name)) != nullptr &&
         name != component)
    ++place;
  require(own_ != nullptr && (place == 0 || is_for_devices()),
          "another component has the highest priority too");
}

void Trial::stop() { shmem_finalize(); }

void Trial::begin(const Rule& rule) {
  rule_ = rule.name;
  announce("begins");
  sync();
}

void Trial::run(const Rule& rule) {
  begin(rule);
  forget_served();
  rule.run(*this);
  const bool served = sum(served_ ? 1 : 0) != 0;
  require(rule.ends_job_with == 0 || !served, "the job went on");
  served ? announce("kept") : announce("skipped", "it leaves these operations to others");
}

void Trial::announce(const char* event, const std::string& text) const {
  if (me == 0) write_line(event, rule_, text);
}

void Trial::broken(const std::string& complaint) const {
  write_line("broken", rule_, cat("PE ", me, ": ", complaint));
  _exit(1);
}

std::string Trial::compare(const void* found, const Bytes& wanted) {
  // A copy, because a faulty component may still be writing.
  const auto* first = static_cast<const uint8_t*>(found);
  const Bytes seen(first, first + wanted.size());
  if (seen == wanted) return {};
  const auto [is, should] = std::ranges::mismatch(seen, wanted);
  return cat("byte ", is - seen.begin(), " of ", wanted.size(), " is ", *is, ", not ", *should);
}

const void* Trial::table_for(int pe) const { return services->table(framework.c_str(), pe); }

systole_mca_remote_t Trial::remote(const void* address, int pe) const {
  systole_mca_remote_t place{};
  require(services->locate(address, 1, &place) != 0, address, " is not symmetric");
  place.pe = pe;
  return place;
}

uint64_t Trial::exchange_packet(bool sends, int pe, uint64_t value) const {
  const auto& channel =
      *static_cast<const systole_channel_module_t*>(services->table("channel", pe));
  systole_channel_request_t packet{.peer = pe,
                                   .context = kTalkContext,
                                   .buffer = &value,
                                   .bytes = sizeof value,
                                   .function = "systole_check"};
  (sends ? channel.send : channel.recv)(&packet);
  // Not the runtime's wait, which would call the progress of the module under test. A channel that
  // needs more than its own poll gets it after a second.
  for (const double end = seconds_now() + 1;
       holds_still_ && channel.poll != nullptr && !is_set(packet.done) && seconds_now() < end;) {
    if (channel.poll(pe) == 0) std::this_thread::yield();
  }
  wait([&] { return is_set(packet.done); });
  return value;
}

void Trial::tell(int pe, uint64_t value) {
  if (framework != "channel") {
    exchange_packet(true, pe, value);
    return;
  }
  Mailbox& mailbox = mailboxes.at(me);
  const uint64_t count = ++told_.at(pe);
  shmem_putmem_signal(&mailbox.values.at(count % mailbox.values.size()), &value, sizeof value,
                      &mailbox.count, count, SHMEM_SIGNAL_SET, pe);
  shmem_quiet();
}

uint64_t Trial::hear(int pe) {
  if (framework != "channel") return exchange_packet(false, pe, 0);
  Mailbox& mailbox = mailboxes.at(pe);
  const uint64_t count = ++heard_.at(pe);
  shmem_signal_wait_until(&mailbox.count, SHMEM_CMP_GE, count);
  return mailbox.values.at(count % mailbox.values.size());
}

uint64_t Trial::sum(uint64_t value) {
  if (me != 0) {
    tell(0, value);
    return hear(0);
  }
  for (int pe = 1; pe < n_pes; ++pe) value += hear(pe);
  for (int pe = 1; pe < n_pes; ++pe) tell(pe, value);
  return value;
}

std::vector<uint64_t> Trial::gather(uint64_t value) {
  std::vector<uint64_t> all(n_pes);
  for (int pe = 0; pe < n_pes; ++pe) all[pe] = sum(pe == me ? value : 0);
  return all;
}

void Trial::wait(const std::function<bool()>& is_done) const {
  if (is_done()) return;
  struct Call {
    const std::function<bool()>& is_done;
    int (*progress)();
  } call{is_done, services->progress};
  const systole_mca_wait_t wait{"systole_check", &call, [](void* argument) {
                                  const Call& it = *static_cast<Call*>(argument);
                                  if (it.is_done()) return SYSTOLE_MCA_DONE;
                                  return it.progress() != 0 ? SYSTOLE_MCA_MOVED : SYSTOLE_MCA_IDLE;
                                }};
  services->wait(&wait);
}

void Trial::pass_time(double seconds) const {
  const double end = seconds_now() + seconds;
  wait([&] { return seconds_now() >= end; });
}

void Trial::act_then_verify(const std::function<void(int)>& act,
                            const std::function<void(int)>& verify) {
  for (int origin = 0; origin < n_pes; ++origin) {
    sync();
    if (me == origin) {
      act(right());
      holds_still_ = true;
      tell(right());
      hear(right());
      holds_still_ = false;
    } else if (left() == origin) {
      hear(origin);
      verify(origin);
      tell(origin);
    }
  }
  sync();
}

// Each clock measures only its own PE's stay, so hosts need not agree on the time.
bool Trial::leaves_early(int late, const Action& meeting) {
  const double arrival = seconds_now();
  sync();
  if (me == late) pass_time(kLateness);
  meeting();
  return seconds_now() - arrival < kLateness * 0.99;
}

void Trial::in_threads(const std::function<void(int)>& work) const {
  std::array<std::thread, kThreads> team;
  for (int thread = 0; thread < kThreads; ++thread) team.at(thread) = std::thread(work, thread);
  for (std::thread& thread : team) thread.join();
}

}  // namespace systole::check
