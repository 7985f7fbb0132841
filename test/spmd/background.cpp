// background [--threads] CASE...: what goes on while a PE is outside the library, and on which
// thread. The PEs talk through files in the working folder, which drives no progress.
#define SYSTOLE_NO_GENERICS
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <systole/channel.h>
#include <systole/coll.h>
#include <systole/schedule.h>

#include <csignal>
#include <ctime>
#include <string>
#include <vector>

#include "fixture.hpp"

namespace {

constexpr int kPatience = 20;  // seconds
constexpr size_t kCount = 300'000;
constexpr size_t kBytes = kCount * sizeof(long);

// ---- Waiting outside the library ----

void await(const char* what, FunctionRef<bool()> holds) {
  for (const time_t start = time(nullptr); !holds(); usleep(500)) {
    CHECK_THAT(time(nullptr) - start < kPatience, "PE %d waits in vain for %s", me(), what);
  }
}

// Something that PEs tell each other once. All PEs make their events in the same order.
class Event {
 public:
  void announce() const { CHECK(close(creat(file_of(me()).c_str(), 0600)) == 0); }
  bool has_come_from(int pe) const { return access(file_of(pe).c_str(), F_OK) == 0; }
  void await_from(int pe, const char* what) const {
    await(what, [&] { return has_come_from(pe); });
  }

 private:
  std::string file_of(int pe) const {
    return "event_" + std::to_string(number_) + "_" + std::to_string(pe);
  }

  static inline int events_ = 0;
  int number_ = ++events_;
};

// ---- Threads, as /proc shows them ----

// The status files that hold this text, of a process's threads.
std::vector<std::string> threads_with(const char* text, pid_t process = getpid()) {
  glob_t files{};
  glob(("/proc/" + std::to_string(process) + "/task/*/status").c_str(), 0, nullptr, &files);
  std::vector<std::string> found;
  for (size_t i = 0; i < files.gl_pathc; i++) {
    FILE* file = fopen(files.gl_pathv[i], "re");
    if (file == nullptr) continue;  // it has just ended
    std::string status(1 << 14, '\0');
    status.resize(fread(status.data(), 1, status.size(), file));
    fclose(file);
    if (status.find(text) != std::string::npos) found.push_back(status);
  }
  globfree(&files);
  return found;
}

size_t all_threads() { return threads_with("Name:").size(); }
std::vector<std::string> progress_threads() { return threads_with("systole-advance"); }

// How often the progress thread has gone to sleep. Empty while it is awake.
std::string sleeps_of_the_thread() {
  const std::vector<std::string> threads = progress_threads();
  CHECK(threads.size() == 1);
  const std::string& status = threads[0];
  if (status.find("(sleeping)") == std::string::npos) return "";
  return status.substr(status.find("voluntary_ctxt_switches"));
}

// ---- Operations that need every PE's help ----

enum class Kind { kAllreduce, kPackets, kSchedule };
constexpr std::array kKinds = {Kind::kAllreduce, Kind::kPackets, Kind::kSchedule};

// Its buffers are private, so that no peer can do a PE's share. Each callback and hook checks that
// it runs on the thread that made the exchange.
class Exchange {
 public:
  // Collective.
  explicit Exchange(Kind kind) : kind_(kind) {
    const long pes = n_pes();
    for (long i = 0; i < long{kCount}; i++) {
      source_[i] = i + me() + 1;
      wanted_[i] = kind == Kind::kAllreduce ? pes * i + pes * (pes + 1) / 2 : i + left() + 1;
    }
    if (kind != Kind::kSchedule) return;
    const systole_layout_t layout = systole_layout_contiguous(kBytes);
    schedule_ = systole_schedule_create(SHMEM_TEAM_WORLD, 0);
    systole_schedule_append(schedule_, SYSTOLE_SCHEDULE_RECV, left(), dest_.data(), layout, nullptr,
                            nullptr, on_end, this);
    systole_schedule_append(schedule_, SYSTOLE_SCHEDULE_SEND, right(), source_.data(), layout,
                            nullptr, nullptr, on_end, this);
    systole_schedule_commit(schedule_);
  }
  ~Exchange() { systole_schedule_free(&schedule_); }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  const char* name() const {
    return std::array{"an allreduce", "packets", "a schedule"}.at(static_cast<size_t>(kind_));
  }

  void start() {
    shmem_team_t world = SHMEM_TEAM_WORLD;
    unfinished_ = kind_ == Kind::kAllreduce ? 1 : 2;
    if (kind_ == Kind::kSchedule) {
      systole_schedule_start(schedule_);
    } else if (kind_ == Kind::kAllreduce) {
      hand_over(systole_iallreduce(world, dest_.data(), source_.data(), kCount, SYSTOLE_INT64,
                                   SYSTOLE_SUM));
    } else {
      hand_over(systole_irecv(world, dest_.data(), kBytes, left(), 0, nullptr));
      hand_over(systole_isend(world, source_.data(), kBytes, right(), 0));
    }
  }

  // By plain loads, which race with the progress thread on purpose.
  void watch() const {
#ifndef SANITIZED
    await(name(), [&] { return dest_ == wanted_; });
#endif
  }

  void finish() {
    if (kind_ == Kind::kSchedule) systole_schedule_wait(schedule_);
    while (unfinished_ != 0) {
      if (systole_progress() == 0) sched_yield();
    }
    CHECK_THAT(dest_ == wanted_, "%s", name());
  }

 private:
  void hand_over(systole_request_t request) { systole_on_complete(request, on_end, this); }

  static void on_end(void* exchange) {
    Exchange& self = *static_cast<Exchange*>(exchange);
    CHECK_THAT(pthread_equal(pthread_self(), self.owner_) != 0, "a callback of %s", self.name());
    --self.unfinished_;
  }

  Kind kind_;
  std::vector<long> source_ = std::vector<long>(kCount);
  std::vector<long> dest_ = source_;
  std::vector<long> wanted_ = source_;
  systole_schedule_t schedule_ = nullptr;
  pthread_t owner_ = pthread_self();
  int unfinished_ = 0;
};

// One PE starts first, and stays out of the library until all the others have finished.
void exchange_without(int absent, Kind kind) {
  Exchange exchange(kind);
  const Event started;
  const Event finished;
  if (me() != absent) {
    started.await_from(absent, "the absent PE's start");
    exchange.start();
    exchange.finish();
    finished.announce();
    return;
  }
  exchange.start();
  started.announce();
  for (int pe = 0; pe < n_pes(); pe++) {
    if (pe != me()) finished.await_from(pe, exchange.name());
  }
  exchange.watch();
  usleep(10'000);  // in which a thread that ran callbacks would do so
  exchange.finish();
}

// ---- The cases ----

void check_one_pe_may_be_absent() {
  for (const Kind kind : kKinds) {
    for (const int absent : {0, n_pes() - 1}) exchange_without(absent, kind);
  }
}

void check_all_pes_may_be_absent() {
  for (const Kind kind : kKinds) {
    Exchange exchange(kind);
    exchange.start();
    exchange.watch();
    exchange.finish();
  }
}

// PE 0 keeps making calls that end too soon to drive anything but themselves.
void check_short_calls_starve_nothing() {
  std::array<long, 2> words{};
  const systole_layout_t word = systole_layout_contiguous(sizeof(long));
  systole_schedule_t copy = systole_schedule_create(SHMEM_TEAM_WORLD, 0);
  systole_schedule_append(copy, SYSTOLE_SCHEDULE_RECV, me(), &words.front(), word, nullptr, nullptr,
                          nullptr, nullptr);
  systole_schedule_append(copy, SYSTOLE_SCHEDULE_SEND, me(), &words.back(), word, nullptr, nullptr,
                          nullptr, nullptr);
  systole_schedule_commit(copy);
  Exchange exchange(Kind::kAllreduce);
  const Event finished;
  exchange.start();
  // It never sleeps, as a pause would let the thread in.
  for (const time_t start = time(nullptr); me() == 0 && !finished.has_come_from(1);) {
    systole_schedule_execute(copy, 1);
    CHECK_THAT(time(nullptr) - start < kPatience, "the allreduce stands still");
  }
  exchange.finish();
  finished.announce();
  systole_schedule_free(&copy);
}

// For a job in which nothing may advance meanwhile.
void linger_with_operations_in_flight() {
  for (const Kind kind : kKinds) {
    Exchange exchange(kind);
    exchange.start();
    usleep(50'000);
    exchange.finish();
  }
}

void check_the_thread_starts_when_needed() {
  static long word, old;
  std::vector<long> data(kCount);
  systole_allreduce(SHMEM_TEAM_WORLD, data.data(), data.data(), kCount, SYSTOLE_INT64, SYSTOLE_SUM);
  if (me() == 0) systole_send(SHMEM_TEAM_WORLD, data.data(), kBytes, 1, 0);
  if (me() == 1) systole_recv(SHMEM_TEAM_WORLD, data.data(), kBytes, 0, 0);
  shmem_long_atomic_fetch_inc_nbi(&old, &word, right());
  shmem_barrier_all();
  CHECK(all_threads() == 1);
  exchange_without(0, Kind::kPackets);
  CHECK(me() != 0 || all_threads() == 2);
}

// One that spins or keeps a timer never stays asleep through a whole pause.
void check_the_thread_rests_and_wakes() {
  for (const Kind kind : kKinds) {
    exchange_without(0, kind);
    if (me() != 0) continue;
    await("the progress thread to rest", [] {
      const std::string before = sleeps_of_the_thread();
      usleep(100'000);
      return !before.empty() && sleeps_of_the_thread() == before;
    });
  }
}

pid_t stopped_process;

void give_up_on_a_blocked_call(int /*signal*/) {
  constexpr std::string_view kText = "a nonblocking call waits for its stopped target\n";
  kill(stopped_process, SIGCONT);
  _exit(write(STDERR_FILENO, kText.data(), kText.size()) > 0 ? 2 : 1);
}

void stop(pid_t process) {
  stopped_process = process;
  signal(SIGALRM, give_up_on_a_blocked_call);
  alarm(kPatience);
  CHECK(kill(process, SIGSTOP) == 0);
  await("PE 1 to stop", [&] {
    return threads_with("(stopped)", process).size() == threads_with("Name:", process).size();
  });
}

void resume(pid_t process) {
  alarm(0);
  CHECK(kill(process, SIGCONT) == 0);
}

// The first round makes the connection and fetches any memory keys, which does need the target.
void check_calls_return_without_their_target() {
  constexpr std::array<size_t, 3> kSizes = {8, 5000, kBytes};
  using Words = std::array<uint64_t, 7>;
  static pid_t own_process;
  static Words words;
  static std::array<uint64_t, kSizes.size()> signals;
  static std::array<std::array<Byte, kBytes>, kSizes.size()> dests;
  std::vector<Byte> source(kBytes);
  own_process = getpid();
  for (const uint64_t round : {1, 2}) {
    words.fill(12);
    write_stream(source.data(), kBytes, round);
    shmem_barrier_all();
    if (me() == 0) {
      const pid_t target = shmem_int_g(&own_process, 1);
      if (round == 2) stop(target);
      Words old{};
      shmem_uint64_atomic_fetch_nbi(&old.at(0), &words.at(0), 1);
      shmem_uint64_atomic_compare_swap_nbi(&old[1], &words[1], 12, 5, 1);
      shmem_uint64_atomic_swap_nbi(&old[2], &words[2], 6, 1);
      shmem_uint64_atomic_fetch_add_nbi(&old[3], &words[3], 10, 1);
      shmem_uint64_atomic_fetch_and_nbi(&old[4], &words[4], 10, 1);
      shmem_uint64_atomic_fetch_or_nbi(&old[5], &words[5], 10, 1);
      shmem_uint64_atomic_fetch_xor_nbi(&old[6], &words[6], 7, 1);
      for (size_t i = 0; i < kSizes.size(); i++) {
        shmem_putmem_signal_nbi(dests[i].data(), source.data(), kSizes[i], &signals[i],
                                i == 0 ? round : 1, i == 0 ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD,
                                1);
      }
      if (round == 2) {
        // Otherwise this PE has mapped the target's memory, and the case shows nothing.
        CHECK(old == Words{});
        resume(target);
      }
      shmem_quiet();
      for (const uint64_t value : old) CHECK(value == 12);
    }
    for (size_t i = 0; me() == 1 && i < kSizes.size(); i++) {
      shmem_signal_wait_until(&signals[i], SHMEM_CMP_EQ, round);
      CHECK_THAT(holds_stream(dests[i].data(), kSizes[i], round), "%zu bytes", kSizes[i]);
    }
    shmem_barrier_all();
    CHECK(me() != 1 || words == (Words{12, 5, 6, 22, 8, 14, 11}));
  }
}

void fetch_ten_times() {
  static long word;
  std::array<long, 10> old{};
  for (long& value : old) shmem_long_atomic_fetch_inc_nbi(&value, &word, right());
  shmem_barrier_all();
  CHECK(word == 10);
}

// PE 1 exits while its progress thread is busy receiving.
void fail_with_requests_in_flight() {
  constexpr int kPackets = 200;
  static std::array<long, kCount> buffer;
  const Event posted;
  if (me() == 1) {
    for (int i = 0; i <= kPackets; i++)
      systole_irecv(SHMEM_TEAM_WORLD, buffer.data(), kBytes, 0, 0, nullptr);
    posted.announce();
    await("a packet", [] { return __atomic_load_n(&buffer.back(), __ATOMIC_RELAXED) != 0; });
    exit(3);
  }
  buffer.fill(1);
  posted.await_from(1, "the receives");
  for (int i = 0; me() == 0 && i < kPackets; i++)
    systole_send(SHMEM_TEAM_WORLD, buffer.data(), kBytes, 1, 0);
  shmem_barrier_all();
}

void finalize() {
  CHECK(progress_threads().size() <= 1);
  shmem_finalize();
  // A thread that has been joined may stay listed for a moment.
  for (int tries = 0; tries < 5000 && !progress_threads().empty(); tries++) usleep(1000);
  CHECK(progress_threads().empty());
}

void restart() {
  finalize();
  shmem_init();
}

struct Case {
  std::string_view name;
  void (*run)();
};
constexpr Case kCases[] = {{"one_absent", check_one_pe_may_be_absent},
                           {"all_absent", check_all_pes_may_be_absent},
                           {"busy", check_short_calls_starve_nothing},
                           {"linger", linger_with_operations_in_flight},
                           {"starts", check_the_thread_starts_when_needed},
                           {"rests", check_the_thread_rests_and_wakes},
                           {"stopped", check_calls_return_without_their_target},
                           {"fetches", fetch_ten_times},
                           {"fails", fail_with_requests_in_flight},
                           {"restart", restart}};

void run(std::string_view name) {
  for (const Case& known : kCases) {
    if (known.name == name) return known.run();
  }
  CHECK_THAT(false, "there is no case %s", std::string(name).c_str());
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc > 1);
  const bool threads = std::string_view(argv[1]) == "--threads";
  int provided = 0;
  CHECK(shmem_init_thread(threads ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, &provided) == 0);
  for (int i = threads ? 2 : 1; i < argc; i++) run(argv[i]);
  finalize();
  return checks_done();
}
