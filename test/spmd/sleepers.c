/* A PE that sleeps in a collective, a lock, a send, a receive or a wait for a signal is woken by
 * its peer. */
#include <systole/channel.h>
#include <systole/inspect.h>
#include <unistd.h>

#include "check.h"

enum { kBarrier, kBroadcast, kLock, kPacket, kSignal, kRoom, kWays };
enum { kRingOfPackets = 128 };

static long lock, word;
static uint64_t signal;

static void act(int way, int me) {
  if (way == kBarrier) shmem_barrier_all();
  if (way == kBroadcast) shmem_long_broadcast(SHMEM_TEAM_WORLD, &word, &word, 1, 0);
  if (way == kLock && me == 1) shmem_set_lock(&lock);
  if (way == kLock) shmem_clear_lock(&lock);
  if (way == kPacket)
    me == 0 ? systole_send(SHMEM_TEAM_WORLD, NULL, 0, 1, 0)
            : (void)systole_recv(SHMEM_TEAM_WORLD, NULL, 0, 0, 0);
  if (way == kSignal)
    me == 0 ? shmem_signal_set(&signal, 1, 1)
            : (void)shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, 1);
  for (int i = 0; way == kRoom && i < (me == 0 ? 1 : 2) * kRingOfPackets; i++)
    me == 1 ? systole_send(SHMEM_TEAM_WORLD, NULL, 0, 0, 0)
            : (void)systole_recv(SHMEM_TEAM_WORLD, NULL, 0, 1, 0);
}

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  /* After the count of sleepers come a bit for each, and the count of rings. */
  const volatile uint32_t* doorbell = systole_inspect_services()->job->sleepers + 2;
  static int is_waiting;
  for (int way = 0; way < kWays; way++) {
    if (way == kLock && me == 0) shmem_set_lock(&lock);
    shmem_barrier_all();
    if (me == 1) {
      shmem_int_atomic_set(&is_waiting, way + 1, 0);
      act(way, me);
      continue;
    }
    while (shmem_int_atomic_fetch(&is_waiting, 0) != way + 1) usleep(1000);
    /* The bit may be left from an earlier wait. Only one that sleeps sets it again. */
    for (int turn = 0; turn < 3; turn++) {
      systole_inspect_services()->wake(1);
      while ((doorbell[0] & 2) == 0) usleep(1000);
    }
    const uint32_t rings = doorbell[1];
    act(way, me);
    CHECK_THAT(doorbell[1] != rings, "way %d", way);
  }
  if (me == 0) act(kRoom, me);
  shmem_barrier_all();
  CHECK(me == 0 || signal == 1);
  shmem_finalize();
  return checks_done();
}
