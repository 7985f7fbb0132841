# shellcheck shell=bash
# Global variables, the heap's size, and the specification's environment variables.

runs together '.*'
runs alone 'early_threads_.*|a_bad_alignment_.*'

spmd globals 1 3
spmd early_threads 1 2
define globals_after_a_fork passes 2 globals fork_first

linked_with() {
  expect 0 oshcc "$@" "$SOURCE/spmd/globals.c" -o globals
  BIN=$PWD passes 2 globals
}
define globals_without_pie linked_with -O1 -no-pie -fno-pie
define globals_bound_at_load linked_with -O1 -Wl,-z,now,-z,relro

test_heap_sizes() {
  SHMEM_SYMMETRIC_SIZE=3.1M expect 0 oshrun -n 2 "$BIN/fill_heap" 3250586 4000000
  has out "3250586 fits" "4000000 NULL"
  SHMEM_SYMMETRIC_SIZE=.5g expect 0 oshrun -n 2 "$BIN/fill_heap" 536870912 536870913
  has out "536870912 fits" "536870913 NULL"
  SHMEM_SYMMETRIC_SIZE=0 expect 0 oshrun -n 2 "$BIN/fill_heap" 100000
  has out "100000 NULL"
}

test_a_full_heap_says_once_what_to_raise() {
  SHMEM_SYMMETRIC_SIZE=1m expect 0 oshrun -n 4 "$BIN/fill_heap" 2000000 3000000 8
  count 8 out NULL
  count 4 out "8 fits"
  count 1 err "raise SHMEM_SYMMETRIC_SIZE"
}

test_a_bad_alignment_is_explained_once() {
  SHMEM_SYMMETRIC_SIZE=32M passes 2 heap
  count 1 err "shmem_align returns NULL: the alignment is 0, not a power of two"
}

test_the_deprecated_variable_yields_to_the_current_one() {
  SMA_SYMMETRIC_SIZE=1m expect 0 "$BIN/fill_heap" 2000000
  has err "raise SMA_SYMMETRIC_SIZE"
  SMA_SYMMETRIC_SIZE=1m SHMEM_SYMMETRIC_SIZE=4m expect 0 "$BIN/fill_heap" 2000000
  has out fits
}

test_a_bad_heap_size_is_named() {
  for size in 12x -1m "" 900000t; do
    SHMEM_SYMMETRIC_SIZE=$size expect 1 oshrun -n 3 "$BIN/fill_heap"
    count 1 err SHMEM_SYMMETRIC_SIZE
  done
  SHMEM_SYMMETRIC_SIZE=12x expect 1 "$BIN/fill_heap"
  has err "'12x'"
}

test_heaps_of_different_sizes_are_refused() {
  # shellcheck disable=SC2016 # for each PE's shell
  expect 1 oshrun -n 2 sh -c 'SHMEM_SYMMETRIC_SIZE=$((SYSTOLE_PE + 1))m exec "$0"' "$BIN/fill_heap"
  has err "heap 1048576" "heap 2097152"
}

test_the_default_heap_shrinks_to_the_limits() {
  (ulimit -v 1000000 && expect 0 oshrun -n 4 "$BIN/fill_heap" 10000000)
  count 4 out fits
  (ulimit -f 100000 && expect 0 oshrun -n 4 "$BIN/fill_heap" 10000000)
  count 4 out fits
  (ulimit -v 1000000 && SHMEM_SYMMETRIC_SIZE=300m expect 1 oshrun -n 4 "$BIN/fill_heap")
  count 1 err SHMEM_SYMMETRIC_SIZE
}

test_version_info_and_debug() {
  for prefix in SHMEM SMA; do
    expect 0 env "${prefix}_VERSION=" oshrun -n 3 "$BIN/fill_heap"
    count 1 out "OpenSHMEM 1.6"
    lacks out SHMEM_DEBUG
    expect 0 env "${prefix}_INFO=1" oshrun -n 3 "$BIN/fill_heap"
    count 1 out SHMEM_SYMMETRIC_SIZE
    expect 0 env "${prefix}_DEBUG=1" oshrun -n 3 "$BIN/fill_heap"
    outcome rma basic 50 selected
  done
}
