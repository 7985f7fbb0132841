/* Global, static and constant variables are symmetric, cost only what is touched, and are private
 * to a forked child. */
#include <dirent.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { kHuge = 1 << 30 };

static char untouched[kHuge];
static long initialised[3000] = {11, [2999] = 22};
static long written_early;
static const long kTable[4] = {1, 2, 3, 4};
static const long* const kPointers[2] = {&written_early, initialised};

__attribute__((constructor)) static void before_main(void) { written_early = 33; }

static long resident_pages(void* start, size_t bytes) {
  const size_t page = (size_t)getpagesize();
  const size_t pages = bytes / page - 1;
  unsigned char* map = malloc(pages);
  CHECK(mincore((char*)start + page - (uintptr_t)start % page, pages * page, map) == 0);
  long count = 0;
  for (size_t i = 0; i < pages; ++i) count += map[i] & 1;
  free(map);
  return count;
}

static void check_access(int me, int next) {
  CHECK(shmem_g(&initialised[2999], next) == 22);
  CHECK(shmem_g(&written_early, next) == 33);
  CHECK(shmem_g(&untouched[kHuge / 2], next) == 44);
  CHECK(shmem_g(&kTable[2], next) == 3);
  CHECK(shmem_atomic_fetch(&kTable[3], next) == 4);
  long odd[2] = {0};
  shmem_iget(odd, kTable, 1, 2, 2, next);
  CHECK(odd[0] == 1 && odd[1] == 3);

  /* A constant address is the peer's own, which address randomisation makes unlike ours. */
  static const long* own_address;
  own_address = &written_early;
  shmem_barrier_all();
  const long *from_constant = NULL, *from_variable = NULL;
  shmem_getmem((void*)&from_constant, (const void*)&kPointers[0], sizeof from_constant, next);
  shmem_getmem((void*)&from_variable, (const void*)&own_address, sizeof from_variable, next);
  CHECK(from_constant == from_variable);

  shmem_p(&untouched[kHuge - 1], (char)(me + 1), next);
  shmem_barrier_all();
  CHECK(untouched[kHuge - 1] == (me + shmem_n_pes() - 1) % shmem_n_pes() + 1);
}

static void check_fork(const char* self) {
  int gate[2];
  CHECK(pipe(gate) == 0);
  initialised[0] = 55;
  const pid_t child = fork();
  if (child == 0) {
    /* By now the parent has changed its own. */
    char byte = 0;
    const int intact =
        read(gate[0], &byte, 1) == 1 && initialised[0] == 55 && untouched[kHuge / 2] == 44;
    written_early = 0;
    exit(intact && resident_pages(untouched, kHuge) < 2048 ? 0 : 1);
  }
  initialised[0] = 66;
  int status = -1;
  CHECK(write(gate[1], "x", 1) == 1 && waitpid(child, &status, 0) == child);
  CHECK_THAT(status == 0, "the child's status is %#x", (unsigned)status);
  CHECK(written_early == 33);

  /* A program that a PE runs is a job of its own. */
  CHECK(setenv("SELF", self, 1) == 0 && system("\"$SELF\" alone") == 0);
}

static void check_files_are_private(void) {
  int found = 0;
  DIR* folder = opendir("/proc/self/fd");
  for (const struct dirent* entry; (entry = readdir(folder)) != NULL;) {
    char target[256] = {0};
    struct stat file;
    if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0 ||
        !strstr(target, "memfd:systole"))
      continue;
    CHECK(fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 && (file.st_mode & 077) == 0);
    ++found;
  }
  closedir(folder);
  CHECK(found >= 2);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  untouched[kHuge / 2] = 44;
  /* The child becomes the PE, and has to share its variables afresh. */
  if (strcmp(mode, "fork_first") == 0 && fork() != 0) {
    int status = 0;
    written_early = 0;
    return wait(&status) > 0 && status == 0 ? 0 : 1;
  }
  shmem_init();
  if (strcmp(mode, "alone") == 0) return shmem_n_pes() == 1 ? 0 : 1;

  char* heap = shmem_calloc(1, kHuge);
  check_access(shmem_my_pe(), (shmem_my_pe() + 1) % shmem_n_pes());
  shmem_barrier_all();
  check_fork(argv[0]);
  check_files_are_private();
  /* A few huge pages' worth at most, of 262,144. */
  CHECK(resident_pages(untouched, kHuge) < 2048);
  heap[kHuge / 2] = 7;
  CHECK(shmem_malloc(1) != NULL);
  char* moved = shmem_realloc(heap, kHuge + 4096);
  CHECK(moved != heap && moved[kHuge / 2] == 7);
  CHECK(resident_pages(moved, kHuge) < 2048);
  shmem_finalize();
  CHECK(initialised[0] == 66);
  return checks_done();
}
