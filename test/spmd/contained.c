/* contained [closes | changes_user]: uses every way between two PEs, in two lives of the library,
 * and prints how many PEs share this one's memory. The argument says what happens in between. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <systole/channel.h>
#include <unistd.h>

#include "check.h"

enum { kBytes = 1 << 20 };

/* At one address in every PE, so that a copy from the wrong process succeeds, with wrong data. */
static unsigned char* private_buffer(void) {
  void* wanted = (void*)0x20000000;
  CHECK(mmap(wanted, 2 * kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
        wanted);
  return wanted;
}

static int live(unsigned char* buffer) {
  static long global;
  global = 0;
  shmem_init();
  const int me = shmem_my_pe();
  const int n_pes = shmem_n_pes();
  const int next = (me + 1) % n_pes;
  const int previous = (me + n_pes - 1) % n_pes;
  long* word = shmem_calloc(1, sizeof *word);
  shmem_long_p(word, me + 1, next);
  int mapped = 0;
  for (int pe = 0; pe < n_pes; ++pe) {
    shmem_long_atomic_inc(&global, pe);
    mapped += shmem_ptr(word, pe) != NULL;
  }
  shmem_barrier_all();
  CHECK(*word == previous + 1 && global == n_pes);
  CHECK(mapped == shmem_team_n_pes(SHMEM_TEAM_SHARED));
  shmem_team_sync(SHMEM_TEAM_SHARED);

  memset(buffer, me + 1, 2 * kBytes);
  systole_request_t sent = systole_isend(SHMEM_TEAM_WORLD, buffer, kBytes, next, 0);
  systole_recv(SHMEM_TEAM_WORLD, buffer + kBytes, kBytes, previous, 0);
  systole_wait(&sent);
  for (int i = 0; i < kBytes; i += 1000) CHECK(buffer[kBytes + i] == previous + 1);
  printf("%d of %d share\n", mapped, n_pes);
  shmem_finalize();
  return me;
}

/* Puts a file of the program's in the place of the socket that oshrun left. Returns its number. */
static int replace_socket(int number) {
  const int file = open("/dev/null", O_RDONLY);
  CHECK(number > 2 && dup2(file, number) == number);
  return number;
}

int main(int argc, char** argv) {
  const char* between = argc > 1 ? argv[1] : "";
  const char* socket = getenv("SYSTOLE_JOB_SOCKET");
  const int inherited = socket != NULL ? (int)strtol(socket, NULL, 10) : -1;
  unsigned char* buffer = private_buffer();
  const int me = live(buffer);
  const int own = strcmp(between, "closes") == 0 ? replace_socket(inherited) : -1;
  if (strcmp(between, "changes_user") == 0 && me == 1) CHECK(setresuid(4242, 4242, 4242) == 0);
  live(buffer);
  if (own >= 0) CHECK(fcntl(own, F_GETFD) == 0);
  return checks_done();
}
