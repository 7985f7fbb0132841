# shellcheck shell=bash
# What makes one host fast: inlined access, large pages, late mappings and sleeping waits.

runs together '.*'
runs on_one_cpu 'late_.*|the_pool_.*'

# ---- Inlining ----

# inlines COMPILER LANGUAGE
inlines() {
  command -v "$1" >/dev/null || skip "$1 is missing"
  local build=(oshcc -O2 -Wall -Wextra -Werror -x "$2" "$SOURCE/spmd/inlined.c")
  export SYSTOLE_CC=$1
  BIN=$PWD
  expect 0 "${build[@]}" -o plain
  passes 1 plain
  expect 0 "${build[@]}" -DPROFILER=shmem_long_p -o own
  passes 1 own 100
  expect 0 "${build[@]}" -DPROFILER=__wrap_shmem_long_p -Wl,--wrap=shmem_long_p -o wrapped
  passes 1 wrapped 100
  expect 0 "${build[@]}" -DPROFILER=counted -Dshmem_long_p=counted -o renamed
  passes 1 renamed 100
  cat >alias.c <<-'END'
	#include <pshmem.h>
	void counted(long* dest, long value, int pe) __asm__("counted");
	void counted(long* dest, long value, int pe) { pshmem_long_p(dest, value, pe); }
	void shmem_long_p(long* dest, long value, int pe) __attribute__((weak, alias("counted")));
	END
  expect 0 oshcc -O2 -Werror -x "$2" -c alias.c
}
define gcc_inlines inlines gcc c
define gxx_inlines inlines g++ c++
define clang_inlines inlines clang-19 c
define clangxx_inlines inlines clang++-19 c++

test_a_preloaded_profiler_sees_inlined_calls() {
  expect 0 oshcc -O2 -rdynamic "$SOURCE/spmd/inlined.c" -o program
  expect 0 oshcc -O2 -shared -fPIC -DALONE -DPROFILER=shmem_long_p "$SOURCE/spmd/inlined.c" -o profiler.so
  LD_PRELOAD=$PWD/profiler.so expect 0 ./program 100
}

# ---- Pages ----

pages() {
  "$BIN/pages" possible || skip "this kernel cannot collapse shared memory into large pages"
  grep -qE '\[(never|advise)\]' /sys/kernel/mm/transparent_hugepage/shmem_enabled ||
    skip "this kernel gives all shared memory large pages"
  SYSTOLE_MCA_base_large_pages=$1 passes 2 pages "$2"
}
define touched_memory_gets_large_pages pages transparent large
define large_pages_can_be_off pages off small

# shellcheck disable=SC2317 # it runs in the emulated machine
pool_and_nodes() {
  export SHMEM_SYMMETRIC_SIZE=63M
  passes 2 pages nodes
  echo 40 >/proc/sys/vm/nr_hugepages
  passes 2 pages no_pool
  echo 80 >/proc/sys/vm/nr_hugepages
  passes 2 pages pool
  passes 2 pages nodes
}

test_the_pool_and_numa_nodes() {
  set -o pipefail
  # shellcheck disable=SC2016 # for the guest's shell
  GUEST_NODES=2 "$SOURCE/rdma.sh" bash -ec '. "$SOURCE/lib.sh"; . "$SOURCE/jobs/host.sh"; pool_and_nodes' 2>&1 | cat
}

# ---- Many PEs ----

define a_wide_job_maps_few_peers passes 80 wide

test_a_wide_job_that_closes_descriptors_is_told_the_remedy() {
  expect 1 oshrun -n 40 "$BIN/wide" close
  has err "raise base_map_at_start"
  SYSTOLE_MCA_base_map_at_start=40 passes 40 wide close
}

late() { SYSTOLE_MCA_base_map_at_start=0 passes "$@"; }
for program in rma atomics threads pinned; do define "late_mappings_in_$program" late 3 "$program"; done

define sleepers_are_woken passes 2 sleepers
