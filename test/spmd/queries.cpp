// The routines that describe the job and its memory, and the pointers that they hand out.
#define SYSTOLE_NO_GENERICS
#include "fixture.hpp"

namespace {

void check_library() {
  int major = 0;
  int minor = 0;
  shmem_info_get_version(&major, &minor);
  CHECK(major == 1 && minor == 6);
  char name[SHMEM_MAX_NAME_LEN + 1];
  memset(name, 'x', sizeof name);
  shmem_info_get_name(name);
  CHECK(strncmp(name, SHMEM_VENDOR_STRING, sizeof name) == 0 && name[SHMEM_MAX_NAME_LEN] == 'x');
}

void check_numbers_are_distinct(int pes) {
  static uint64_t present;
  CHECK(n_pes() == pes);
  shmem_uint64_atomic_add(&present, uint64_t{1} << me(), 0);
  shmem_barrier_all();
  CHECK(shmem_uint64_g(&present, 0) == (uint64_t{1} << pes) - 1);
}

bool shares_memory(int pe) {
  return shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) >= 0;
}

// A PE shares memory with those on its host, unless the user has asked for other components.
void check_who_shares_memory() {
  static char host[256];
  gethostname(host, sizeof host - 1);
  shmem_barrier_all();
  CHECK(shares_memory(me()));
  for (int pe = 0; pe < n_pes(); pe++) {
    char theirs[sizeof host];
    shmem_getmem(theirs, host, sizeof host, pe);
    const bool is_neighbour = strcmp(theirs, host) == 0;
    if (is_neighbour && getenv("SYSTOLE_MCA_rma") != nullptr) continue;
    CHECK_THAT(shares_memory(pe) == is_neighbour, "PE %d", pe);
  }
}

void check_accessible() {
  int on_stack = 0;
  void* on_private_heap = calloc(1, 8);
  for (int pe = -1; pe <= n_pes(); pe++) {
    const int exists = pe >= 0 && pe < n_pes();
    CHECK_THAT(shmem_pe_accessible(pe) == exists, "PE %d", pe);
    for (const Memory& memory : symmetric_memories<1024>()) {
      CHECK_THAT(shmem_addr_accessible(memory.base + 1023, pe) == exists, "%s", memory.name);
      CHECK_THAT((shmem_ptr(memory.base, pe) != nullptr) == shares_memory(pe), "%s", memory.name);
    }
    for (const void* address : {static_cast<void*>(&on_stack), on_private_heap, (void*)nullptr}) {
      CHECK_THAT(shmem_addr_accessible(address, pe) == 0, "PE %d", pe);
      if (pe != me()) CHECK_THAT(shmem_ptr(address, pe) == nullptr, "PE %d", pe);
    }
  }
  free(on_private_heap);
}

void check_pointers(const Memory& memory, shmem_team_t reversed) {
  auto* cells = reinterpret_cast<int*>(memory.base);
  CHECK(shmem_ptr(cells, me()) == cells);
  for (int pe = 0; pe < n_pes(); pe++) {
    if (shares_memory(pe)) {
      *static_cast<int*>(shmem_ptr(&cells[me()], pe)) = 100 * me() + pe;
    } else {
      shmem_int_p(&cells[me()], 100 * me() + pe, pe);
    }
  }
  shmem_barrier_all();
  for (int pe = 0; pe < n_pes(); pe++) {
    CHECK_THAT(cells[pe] == 100 * pe + me(), "%s, from PE %d", memory.name, pe);
    auto* theirs = static_cast<int*>(shmem_ptr(cells, pe));
    CHECK(shmem_team_ptr(SHMEM_TEAM_WORLD, cells, pe) == theirs);
    CHECK(shmem_team_ptr(reversed, cells, n_pes() - 1 - pe) == theirs);
    if (!shares_memory(pe)) continue;
    CHECK(theirs[right()] == 100 * right() + pe);
    const int rank = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
    CHECK(shmem_team_ptr(SHMEM_TEAM_SHARED, cells, rank) == theirs);
  }
  CHECK(shmem_team_ptr(SHMEM_TEAM_INVALID, cells, 0) == nullptr);
}

}  // namespace

// queries PES
int main(int argc, char** argv) {
  CHECK(argc == 2);
  shmem_init();
  check_library();
  check_numbers_are_distinct(atoi(argv[1]));
  check_who_shares_memory();
  check_accessible();
  shmem_team_t reversed = reversed_world();
  for (const Memory& memory : symmetric_memories<1024>()) check_pointers(memory, reversed);
  shmem_finalize();
  return checks_done();
}
