/* pages CASE: where symmetric memory lies, and in pages of which size. */
#define _GNU_SOURCE
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

enum {
  kMiB = 1 << 20,
  kLarge = 2 * kMiB,
  kBytes = 48 * kMiB,
  kTouched = 16 * kMiB,
  kCollapse = 25
};

static char statics[kBytes];
static int next;

/* The sum, in bytes, of a field of smaps over the mappings that overlap the range. */
static size_t measured(const char* field, const char* start) {
  FILE* smaps = fopen("/proc/self/smaps", "re");
  CHECK(smaps != NULL);
  size_t sum = 0;
  int inside = 0;
  for (char line[512], *end; fgets(line, sizeof line, smaps);) {
    const uintptr_t low = strtoul(line, &end, 16);
    if (*end == '-')
      inside = low < (uintptr_t)start + kBytes && strtoul(end + 1, NULL, 16) > (uintptr_t)start;
    if (inside && strncmp(line, field, strlen(field)) == 0)
      sum += strtoul(line + strlen(field), NULL, 10) << 10;
  }
  fclose(smaps);
  return sum;
}

static int kernel_collapses(void) {
  const int file = memfd_create("trial", 0);
  char* area = mmap(NULL, 2 * (size_t)kLarge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* page = area + kLarge - (uintptr_t)area % kLarge;
  CHECK(ftruncate(file, kLarge) == 0 &&
        mmap(page, kLarge, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == page);
  memset(page, 1, kLarge);
  return madvise(page, kLarge, kCollapse) == 0;
}

/* The first third is touched in full, and the rest once in each large page. */
static void check_large(char* block, int expected) {
  memset(block, shmem_my_pe() + 1, kTouched);
  for (size_t at = kTouched + kLarge; at < kBytes; at += kLarge) block[at] = 1;
  for (int round = 0; round < 20; round++) {
    usleep(5000);
    shmem_barrier_all();
  }
  const char* theirs = shmem_ptr(block, next);
  for (size_t at = 0; at < kTouched; at += kMiB)
    CHECK(block[at] == shmem_my_pe() + 1 && theirs[at] == next + 1);
  const char* views[] = {block, theirs};
  for (int i = 0; i < 2; i++) {
    const size_t large = measured("ShmemPmdMapped:", views[i]);
    CHECK_THAT(expected ? large >= kTouched - kLarge && large <= kTouched : large == 0,
               "view %d has %zu bytes", i, large);
  }
  CHECK(measured("Rss:", block) < kTouched + kMiB);
  shmem_barrier_all();
}

static void check_pool(int expected) {
  char* block = shmem_calloc(kBytes, 1);
  for (int round = 0; round < 2; round++) {
    CHECK(block[kMiB] == 0);
    shmem_barrier_all();
    shmem_char_p(&block[kMiB], 7, next);
    shmem_barrier_all();
    CHECK(block[kMiB] == 7);
    CHECK((measured("Shared_Hugetlb:", shmem_ptr(block, next)) != 0) == expected);
    shmem_free(block);
    block = shmem_calloc(kBytes, 1);
  }
}

/* Each PE runs on the node of its number, and its neighbour touches the page first. */
static void check_node(char* block) {
  shmem_char_p(&block[kBytes / 2], 1, next);
  shmem_barrier_all();
  int node = -1;
  CHECK(syscall(SYS_get_mempolicy, &node, NULL, 0, &block[kBytes / 2], MPOL_F_NODE | MPOL_F_ADDR) ==
        0);
  CHECK_THAT(node == shmem_my_pe(), "on node %d", node);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const char* name = argv[1];
  if (strcmp(name, "possible") == 0) return !kernel_collapses();
  shmem_init();
  next = (shmem_my_pe() + 1) % shmem_n_pes();
  if (strcmp(name, "nodes") == 0) {
    check_node(shmem_malloc(kBytes));
    check_node(statics);
  } else if (strstr(name, "pool") != NULL) {
    check_pool(strcmp(name, "pool") == 0);
  } else {
    const int expected = strcmp(name, "large") == 0;
    for (int life = 0; life < 2; life++) {
      char* block = shmem_malloc(kBytes);
      check_large(block, expected);
      shmem_free(block);
    }
    check_large(statics, expected);
  }
  shmem_finalize();
  return checks_done();
}
