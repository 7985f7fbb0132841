# shellcheck shell=bash
# With no parameter set, a job reports collective calls that do not match, a deadlock and a crash.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
# The search for a deadlock starts again if a PE is kept off its CPU.
runs on_one_cpu '.*_computes'

export SHMEM_SYMMETRIC_SIZE=32M

# ---- Collective calls ----

# mismatch WAY CASE CALL CALL
mismatch() {
  job "$1" 1 4 "$BIN/debugged" "$2" disagree
  one_error "do not match" " calls $3" " calls $4"
  lacks out "checks passed"
}

with_mpi_collectives() { SYSTOLE_MCA_coll=mpi mismatch mpi "$@"; }

while IFS='|' read -r name first second; do
  for way in basic ucx; do define "${way}_$name" mismatch "$way" "$name" "$first" "$second"; done
  [[ $name =~ ^(routine|root|count|operator|split|malloc)$ ]] || continue
  for way in pmix_ucx mpi; do define "${way}_$name" mismatch "$way" "$name" "$first" "$second"; done
  define "mpi_collectives_$name" with_mpi_collectives "$name" "$first" "$second"
done <<'END'
routine|shmem_long_fcollect(2 elements)|shmem_barrier_all()
root|shmem_long_broadcast(4 elements, root 0)|shmem_long_broadcast(4 elements, root 1)
count|shmem_long_sum_reduce(4 elements of int64, sum)|shmem_long_sum_reduce(5 elements
type|systole_allreduce(1 element of int64, sum)|systole_allreduce(1 element of uint64, sum)
operator|systole_inscan(1 element of int64, sum)|systole_inscan(1 element of int64, prod)
active_set|shmem_broadcast64(1 element, root 0)|shmem_broadcast64(2 elements, root 0)
wait_all|systole_wait_all(root|systole_wait_all(root
allgatherv|systole_allgatherv(counts|systole_allgatherv(counts
nonblocking|systole_igather(8 bytes, root 0)|systole_igather(16 bytes, root 0)
split|shmem_team_split_strided(start 0, stride 1, size 2)|shmem_team_split_strided(start 0, stride 1, size 3)
split_2d|shmem_team_split_2d(xrange 2)|shmem_team_split_2d(xrange 3)
malloc|shmem_malloc(100 bytes)|shmem_malloc(101 bytes)
calloc|shmem_calloc(80 bytes)|shmem_calloc(88 bytes)
align|shmem_align(8 bytes, alignment 64)|shmem_align(8 bytes, alignment 128)
realloc|shmem_realloc(heap+0, 100 bytes)|shmem_realloc(heap+0, 101 bytes)
free|shmem_free(heap+0)|shmem_free(heap+16)
END

test_a_root_that_goes_on_computing_is_named() {
  job basic 1 4 "$BIN/debugged" slow_root disagree
  has err "does not match PE 3's" "shmem_long_broadcast(4 elements" "shmem_long_broadcast(5 elements"
}

for way in slurm slurm_pmi2 hydra; do
  define "${way}_root" mismatch "$way" root "shmem_long_broadcast(4 elements, root 0)" \
    "shmem_long_broadcast(4 elements, root 1)"
done

# ---- Deadlock ----

deadlock() {
  job "$1" 1 3 "$BIN/stuck" deadlock
  one_error "deadlock: every PE waits"
  row 0 shmem_long_wait_until "until word == 5; it is 0"
  row 1 shmem_set_lock "for the lock lock, behind PE 0"
  row 2 systole_recv "with PE 0, tag 77"
}

# goes_on WAY HOW [REASON]
goes_on() {
  job "$1" 0 3 "$BIN/stuck" "$2"
  count 3 out "checks passed"
  count $(($# > 2)) err "systole: "
  [ $# = 2 ] || has err "possible deadlock" "$3 on PE 2 could still end a wait" shmem_long_wait_until
}

for way in "${ways[@]}"; do define "${way}_deadlock" deadlock "$way"; done
for way in basic pmix_ucx mpi; do
  define "${way}_a_thread_ends_the_wait" goes_on "$way" thread "another thread"
  define "${way}_a_child_ends_the_wait" goes_on "$way" child "a child process"
  define "${way}_a_handler_ends_the_wait" goes_on "$way" handler "the handler of SIGALRM"
  for how in sleeps traffic; do define "${way}_$how" goes_on "$way" "$how"; done
done
define basic_computes goes_on basic computes
define a_grandchild_ends_the_wait goes_on basic grandchild "a child process"

test_a_program_that_has_started_mpi_deadlocks() {
  job mpi 1 2 "$BIN/mpi/stuck"
  one_error "deadlock: every PE waits"
}

test_one_pe_deadlocks() {
  expect 1 "$BIN/lives" wait
  one_error "deadlock: every PE waits"
}

test_a_deadlock_can_be_kept_for_a_debugger() {
  expect 124 oshrun -n 3 --timeout 12 --mca base_deadlock report "$BIN/stuck" deadlock
  count 1 err "possible deadlock"
}

# ---- Crashes ----

# crashes WAY HOW STATUS SIGNAL FUNCTION...
crashes() {
  ulimit -c 0
  SHMEM_SYMMETRIC_SIZE=2G job "$1" "$3" 2 "$BIN/crash" "$2"
  count 1 err "systole: PE 1 got $4"
  has err "${@:5}"
}

for way in basic ucx pmix_ucx mpi slurm slurm_pmi2; do
  define "${way}_backtrace" crashes "$way" fault 139 SIGSEGV " inner_step+" " outer_step+" " main+"
done
define backtrace_of_abort crashes basic abort 134 SIGABRT " inner_step" " main+"
define backtrace_of_a_full_stack crashes basic overflow 139 SIGSEGV " recurse+"

handled() {
  SHMEM_SYMMETRIC_SIZE=2G expect 42 oshrun -n 2 "$BIN/crash" "$1"
  lacks err backtrace
}
define a_handler_from_before_init_stays handled handler_before
define a_handler_from_after_init_wins handled handler_after

test_a_core_holds_only_touched_memory() {
  [[ $(</proc/sys/kernel/core_pattern) == core* ]] || skip "this machine sends cores elsewhere"
  ulimit -c unlimited || skip "this user may not write cores"
  SHMEM_SYMMETRIC_SIZE=2G expect 139 oshrun -n 2 "$BIN/crash" fault
  cat core* >dump
  [ "$(stat -c %s dump)" -lt $((64 << 20)) ] || fail "the core has $(stat -c %s dump) bytes"
  has dump "touched global fault" "touched heap fault"
}
