// Long runs use bounded memory: repeated collectives, a fast sender, and many callbacks.
#define SYSTOLE_NO_GENERICS
#include <systole/channel.h>
#include <systole/coll.h>

#include <array>
#include <chrono>
#include <vector>

#include "check.h"

extern "C" void* __libc_malloc(size_t bytes);  // NOLINT(*-reserved-*identifier)

namespace {

thread_local long allocations = 0;

void check_no_allocation() {
  const auto pes = static_cast<size_t>(shmem_n_pes());
  std::vector<double> source(50000 * pes, 1);
  std::vector<double> dest(source.size());
  for (int round = 0; round < 20; ++round) {
    const long before = allocations;
    const auto start = std::chrono::steady_clock::now();
    systole_barrier(SHMEM_TEAM_WORLD);
    for (const size_t count : {1, 50000}) {
      systole_allreduce(SHMEM_TEAM_WORLD, dest.data(), source.data(), count, SYSTOLE_DOUBLE,
                        SYSTOLE_SUM);
      CHECK(dest[count - 1] == static_cast<double>(pes));
      systole_alltoall(SHMEM_TEAM_WORLD, dest.data(), source.data(), count * sizeof(double));
    }
    // A wait of 30 ms looks for a mismatch between the PEs, and that allocates.
    if (round > 0 && std::chrono::steady_clock::now() - start < std::chrono::milliseconds(30))
      CHECK_THAT(allocations == before, "%ld allocations", allocations - before);
  }
  CHECK(allocations > 0);
}

// The receiver keeps taking packets off the ring, but matches none, while the sender tries to push
// 80 MB at it. Only a window's worth of the sends may complete.
void check_flow_control() {
  constexpr int kPackets = 10000;
  static long tried;
  std::array<int, 2000> packet{};
  if (shmem_my_pe() == 0) {
    std::vector<systole_request_t> requests(kPackets);
    for (auto& request : requests)
      request = systole_isend(SHMEM_TEAM_WORLD, &packet, sizeof packet, 1, 1);
    systole_send(SHMEM_TEAM_WORLD, nullptr, 0, 1, 2);
    size_t complete = 0;
    for (auto& request : requests) complete += static_cast<size_t>(systole_test(&request));
    CHECK_THAT(complete > 0 && complete * sizeof packet <= 1 << 20, "%zu sends completed",
               complete);
    shmem_long_p(&tried, 1, 1);
    for (auto& request : requests) systole_wait(&request);
  } else if (shmem_my_pe() == 1) {
    systole_recv(SHMEM_TEAM_WORLD, nullptr, 0, 0, 2);
    shmem_long_wait_until(&tried, SHMEM_CMP_EQ, 1);
    for (int i = 0; i < kPackets; ++i)
      CHECK(systole_recv(SHMEM_TEAM_WORLD, &packet, sizeof packet, 0, 1) == sizeof packet);
  }
}

// Were each run inside the poll of the one before, these would overflow the stack.
void check_callbacks_do_not_nest() {
  constexpr long kCallbacks = 100000;
  static long called;
  const auto poll = [](void* /*unused*/) {
    const long before = ++called;
    systole_progress();
    CHECK_THAT(called == before, "%ld ran inside another", called - before);
  };
  shmem_team_t alone = SHMEM_TEAM_INVALID;
  shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &alone);
  if (alone == SHMEM_TEAM_INVALID) return;
  for (long i = 0; i < kCallbacks; ++i) systole_on_complete(systole_ibarrier(alone), poll, nullptr);
  shmem_long_wait_until(&called, SHMEM_CMP_EQ, kCallbacks);
}

}  // namespace

extern "C" void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

int main() {
  shmem_init();
  check_no_allocation();
  check_flow_control();
  check_callbacks_do_not_nest();
  shmem_finalize();
  return checks_done();
}
