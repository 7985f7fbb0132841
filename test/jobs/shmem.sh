# shellcheck shell=bash
# The routines of OpenSHMEM 1.6, checked by their results.

# Races show at two and three PEs.
runs on_one_cpu '.*_on_(1|5)'

for program in rma atomics waits locks ordering teams team_collectives active_sets; do
  spmd "$program" 1 2 3 5
done
spmd threads 1 2 3
spmd constants 3
spmd generics 3
spmd overloads 3
spmd profiling 2
spmd crowd 64

# These programs show that memory is freed by asking for more than there is.
on_small_heap() {
  SHMEM_SYMMETRIC_SIZE=32M passes "$@"
}

for pes in 1 2 3 5; do
  define "queries_on_$pes" passes "$pes" queries "$pes"
  for program in heap reinit old_names; do
    define "${program}_on_$pes" on_small_heap "$pes" "$program"
  done
done

test_global_exit() {
  expect 7 oshrun -n 3 "$BIN/global_exit"
  count 1 out "output that is still buffered"
}
