// ucx_service CASE: what a PE owes its peers while it makes no call, and what that may cost.
#define SYSTOLE_NO_GENERICS
#include <dirent.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <fstream>
#include <string>
#include <vector>

#include "fixture.hpp"

namespace {

// More than are sent at once, so that the last ones are gathered.
constexpr long kBurst = 100;
constexpr size_t kLarge = size_t{3} << 20;

long cells[kBurst], flag, counter;

// Acquire: what came before the flag is then visible.
void sleep_until(const long& word, long value) {
  while (__atomic_load_n(&word, __ATOMIC_ACQUIRE) != value) usleep(100);
}

void put_burst(shmem_ctx_t ctx, long round) {
  for (long i = 0; i < kBurst; i++) shmem_ctx_long_p(ctx, &cells[i], round * kBurst + i, right());
}

void check_burst(long round) {
  for (long i = 0; i < kBurst; i++) CHECK_THAT(cells[i] == round * kBurst + i, "round %ld", round);
}

// Neither PE calls the library between its last put and the other's answer.
void check_gathered_puts_arrive() {
  shmem_ctx_t own = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own) == 0);
  for (long round = 1; round <= 40; round++) {
    if (round % 2 == me()) {
      // After a pause the progress thread has no timer running.
      if (round % 3 == 0) usleep(10'000);
      shmem_ctx_t ctx = round % 4 < 2 ? SHMEM_CTX_DEFAULT : own;
      put_burst(ctx, round);
      shmem_ctx_fence(ctx);
      shmem_ctx_long_atomic_set(ctx, &flag, round, right());
    } else {
      sleep_until(flag, round);
      check_burst(round);
    }
  }
}

// For a job whose timer is set beyond the test's limit.
void check_nothing_waits_for_the_timer() {
  static long lock;
  static uint64_t signal;
  for (long round = 1; round <= 40; round++) {
    if (round % 2 == me()) {
      put_burst(SHMEM_CTX_DEFAULT, round);
      shmem_fence();
      shmem_long_p(&flag, round, right());
    } else {
      shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
      check_burst(round);
    }
  }
  for (int round = 0; round < 20; round++) {
    shmem_set_lock(&lock);
    shmem_long_p(&counter, shmem_long_g(&counter, 0) + 1, 0);
    shmem_clear_lock(&lock);
  }
  shmem_barrier_all();
  CHECK(me() != 0 || counter == 40);

  if (me() == 0) {
    put_burst(SHMEM_CTX_DEFAULT, 99);
    shmem_fence();
    shmem_long_put_signal(&flag, &counter, 1, &signal, 1, SHMEM_SIGNAL_ADD, 1);
    while (access("signalled", F_OK) != 0) usleep(100);
  } else {
    shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, 1);
    check_burst(99);
    CHECK(std::ofstream("signalled").good());
  }
}

void check_a_sleeper_serves() {
  auto* remote = static_cast<Byte*>(shmem_malloc(kLarge));
  if (me() == 1) {
    sleep_until(flag, 1);
    CHECK(counter == 50 && holds_stream(remote, kLarge, 7));
    return;
  }
  std::vector<Byte> out(kLarge);
  std::vector<Byte> back(kLarge);
  write_stream(out.data(), kLarge, 7);
  for (long i = 0; i < 50; i++) CHECK(shmem_long_atomic_fetch_inc(&counter, 1) == i);
  shmem_putmem(remote, out.data(), kLarge, 1);
  shmem_quiet();
  shmem_getmem(back.data(), remote, kLarge, 1);
  CHECK(back == out);
  shmem_long_p(&flag, 1, 1);
}

// Large and small puts travel by different protocols.
void check_order_across_sizes() {
  constexpr size_t kStart = (size_t{15} << 20) + 3;
  Byte* area = static_cast<Byte*>(shmem_calloc(kStart + kLarge, 1)) + kStart;
  Random random(1);
  std::vector<Byte> expected(kLarge);
  std::vector<Byte> back(kLarge);
  for (uint64_t round = 0; round < 8; round++) {
    std::vector<std::vector<Byte>> sources(12);
    for (std::vector<Byte>& source : sources) {
      source.resize(1 + random.below(random.one_in(2) ? kLarge : 2000));
      write_stream(source.data(), source.size(), random.next());
      const size_t offset = random.below(kLarge - source.size() + 1);
      memcpy(&expected[offset], source.data(), source.size());
      shmem_putmem_nbi(area + offset, source.data(), source.size(), right());
      shmem_fence();
    }
    shmem_barrier_all();
    CHECK_THAT(first_difference(area, expected.data(), kLarge) == kLarge, "round %lu", round);
    shmem_getmem_nbi(back.data(), area, kLarge, right());
    shmem_barrier_all();
    CHECK(back == expected);
  }
}

std::vector<std::string> entries(const char* folder) {
  std::vector<std::string> names;
  DIR* listing = opendir(folder);
  CHECK(listing != nullptr);
  while (const dirent* entry = readdir(listing)) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  closedir(listing);
  return names;
}

bool has_line_with(const std::string& file, const char* text, std::string* found = nullptr) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(text) == std::string::npos) continue;
    if (found != nullptr) *found = line;
    return true;
  }
  return false;
}

// How often the progress thread has gone to sleep, and whether it is asleep now.
std::string sleeps_of_the_thread() {
  std::string sleeps;
  std::string state;
  for (const std::string& task : entries("/proc/self/task")) {
    const std::string status = "/proc/self/task/" + task + "/status";
    if (!has_line_with(status, "systole-advance")) continue;
    has_line_with(status, "voluntary_ctxt_switches", &sleeps);
    has_line_with(status, "State:", &state);
  }
  CHECK(!sleeps.empty());
  return state.find("sleeping") != std::string::npos ? sleeps : "";
}

void check_an_idle_thread_sleeps() {
  put_burst(SHMEM_CTX_DEFAULT, 1);
  shmem_barrier_all();
  // One that spins or keeps a timer never stays asleep through a whole pause.
  bool rested = false;
  for (int tries = 0; tries < 50 && !rested; tries++) {
    const std::string before = sleeps_of_the_thread();
    usleep(100'000);
    rested = !before.empty() && sleeps_of_the_thread() == before;
  }
  CHECK(rested);
}

int sockets(int (*name_of)(int, sockaddr*, socklen_t*)) {
  int count = 0;
  for (const std::string& descriptor : entries("/proc/self/fd")) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    count += name_of(std::stoi(descriptor), reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
             address.ss_family != AF_UNIX;
  }
  return count;
}

// PE 0 talks to one PE after another. UCX may use a connection for each direction.
void check_connections_follow_use() {
  if (me() != 0) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
  const int mine = sockets(getpeername);
  CHECK_THAT(mine <= (me() == 0 ? 0 : 2), "%d connections", mine);
  shmem_long_atomic_set(&counter, 1, me());
  for (int pe = 1; me() == 0 && pe < n_pes(); pe++) {
    shmem_long_p(&flag, 1, pe);
    while (shmem_long_atomic_fetch(&counter, pe) == 0) usleep(100);
    const int now = sockets(getpeername);
    CHECK_THAT(now >= pe && now <= 2 * pe, "%d connections to %d peers", now, pe);
  }
  // Finalize makes more connections, so it has to wait until all have counted.
  for (int pe = 0; me() == 0 && pe < n_pes(); pe++) shmem_long_p(&flag, 2, pe);
  shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 2);
}

void check_nothing_is_left() {
  // A thread that has been joined may stay listed for a moment.
  for (int tries = 0; tries < 1000 && entries("/proc/self/task").size() > 1; tries++) usleep(1000);
  CHECK(entries("/proc/self/task").size() == 1);
  CHECK(sockets(getsockname) == 0);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const std::string name = argv[1];
  int provided = 0;
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
  CHECK((has_line_with("/proc/self/maps", "libuc") ||
         has_line_with("/proc/self/maps", "libfabric")) == (name != "unused"));
  if (name == "gathered") {
    check_gathered_puts_arrive();
  } else if (name == "undelayed") {
    check_nothing_waits_for_the_timer();
  } else if (name == "sleeper") {
    check_a_sleeper_serves();
  } else if (name == "sizes") {
    check_order_across_sizes();
  } else if (name == "idle") {
    check_an_idle_thread_sleeps();
  } else if (name == "connections") {
    check_connections_follow_use();
  } else {
    CHECK(name == "unused");
    check_nothing_is_left();
  }
  shmem_finalize();
  check_nothing_is_left();
  return checks_done();
}
