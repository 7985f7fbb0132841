// SHMEM_THREAD_MULTIPLE: threads that communicate, wait and run collectives at the same time.
#define SYSTOLE_NO_GENERICS
#include <systole/coll.h>

#include <thread>
#include <vector>

#include "fixture.hpp"

namespace {

constexpr int kThreads = 3;

void in_threads(const FunctionRef<void(int)>& body) {
  std::thread threads[kThreads];
  for (int i = 0; i < kThreads; i++) threads[i] = std::thread(body, i);
  for (std::thread& thread : threads) thread.join();
  shmem_barrier_all();
}

// Each thread forms a ring with its namesakes, on contexts that it makes and destroys as it goes.
void check_own_contexts() {
  static Byte inbox[kThreads][3000];
  static uint64_t delivered[kThreads], read[kThreads];
  in_threads([](int thread) {
    Byte source[sizeof inbox[0]];
    for (uint64_t round = 1; round <= affordable(100); round++) {
      shmem_ctx_t ctx = SHMEM_CTX_INVALID;
      CHECK_THAT(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0, "thread %d", thread);
      write_stream(source, sizeof source, mix(round * kThreads + thread, me()));
      shmem_ctx_putmem_signal(ctx, inbox[thread], source, sizeof source, &delivered[thread], 1,
                              SHMEM_SIGNAL_ADD, right());
      shmem_signal_wait_until(&delivered[thread], SHMEM_CMP_EQ, round);
      CHECK_THAT(holds_stream(inbox[thread], sizeof source, mix(round * kThreads + thread, left())),
                 "thread %d", thread);
      shmem_ctx_signal_add(ctx, &read[thread], 1, left());
      shmem_ctx_destroy(ctx);
      shmem_signal_wait_until(&read[thread], SHMEM_CMP_EQ, round);
    }
  });
}

void check_shared_contexts() {
  const auto rounds = static_cast<long>(race_rounds(30'000));
  static long counter;
  shmem_ctx_t shared = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(0, &shared) == 0);
  in_threads([&](int) {
    for (long round = 0; round < rounds; round++) {
      shmem_long_atomic_inc(&counter, 0);
      shmem_ctx_long_atomic_add(shared, &counter, 2, 0);
    }
    shmem_ctx_quiet(shared);
  });
  CHECK(shmem_long_g(&counter, 0) == 3 * rounds * kThreads * n_pes());
  shmem_ctx_destroy(shared);
}

void check_a_lock_for_each_thread() {
  static long locks[kThreads], counters[kThreads];
  in_threads([](int thread) {
    for (size_t round = 0; round < affordable(100); round++) {
      shmem_set_lock(&locks[thread]);
      shmem_long_p(&counters[thread], shmem_long_g(&counters[thread], 0) + 1, 0);
      shmem_clear_lock(&locks[thread]);
    }
  });
  for (long& counter : counters)
    CHECK(shmem_long_g(&counter, 0) == static_cast<long>(affordable(100)) * n_pes());
}

// A thread that is blocked in a barrier must not keep another of its PE from working.
void check_barrier_blocks_one_thread() {
  static int go;
  in_threads([](int thread) {
    if (thread == 0) {
      if (me() != 0) shmem_int_wait_until(&go, SHMEM_CMP_EQ, 1);
      shmem_barrier_all();
    } else if (thread == 1 && me() == 0) {
      be_late();
      for (int pe = 0; pe < n_pes(); pe++) shmem_int_atomic_set(&go, 1, pe);
    }
  });
  CHECK(go == 1);
}

void run_collectives(int thread, shmem_team_t team) {
  constexpr size_t kMost = 1 << 16;
  static long sources[kThreads][kMost], sums[kThreads][kMost];
  const long n = n_pes();
  Random random(thread);
  for (int round = 0; round < static_cast<int>(affordable(40)); round++) {
    const size_t count = random.size(16);
    const long step = 10 * round + thread;
    for (size_t i = 0; i < count; i++) sources[thread][i] = static_cast<long>(i) + step * me();
    shmem_team_sync(team);
    CHECK(shmem_long_sum_reduce(team, sums[thread], sources[thread], count) == 0);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
      wrong += sums[thread][i] != n * static_cast<long>(i) + step * n * (n - 1) / 2;
    }
    CHECK_THAT(wrong == 0, "thread %d, %zu elements", thread, count);

    // Private memory and a request, which any of the threads may advance.
    std::vector<Byte> data(random.size(19));
    const int root = random.pick(n_pes());
    if (shmem_team_my_pe(team) == root) write_stream(data.data(), data.size(), step);
    systole_request_t request =
        systole_ibroadcast(team, data.data(), data.data(), data.size(), root);
    systole_wait(&request);
    CHECK_THAT(holds_stream(data.data(), data.size(), step), "%zu bytes", data.size());
  }
}

void check_collectives_on_different_teams() {
  shmem_team_t teams[kThreads] = {SHMEM_TEAM_WORLD, second_world(), reversed_world()};
  in_threads([&](int thread) { run_collectives(thread, teams[thread]); });

  // Splits of different parents may also run at once.
  in_threads([&](int thread) {
    static int sums[kThreads];
    for (int round = 0; round < static_cast<int>(affordable(40)); round++) {
      shmem_team_t child = split(teams[thread], 0, 1, n_pes());
      sums[thread] = round * kThreads + thread;
      shmem_team_sync(child);
      shmem_int_sum_reduce(child, &sums[thread], &sums[thread], 1);
      CHECK_THAT(sums[thread] == (round * kThreads + thread) * n_pes(), "thread %d", thread);
      shmem_team_destroy(child);
    }
  });
}

}  // namespace

int main() {
  int provided = -1;
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
  CHECK(provided == SHMEM_THREAD_MULTIPLE);
  check_own_contexts();
  check_shared_contexts();
  check_a_lock_for_each_thread();
  check_barrier_blocks_one_thread();
  check_collectives_on_different_teams();
  shmem_finalize();
  return checks_done();
}
