# shellcheck shell=bash
# However a PE goes, the job ends, with the right status and at most one message.

runs together '.*'

# ends STATUS HOW WHERE [TEXT]...
ends() {
  LIMIT=20 expect "$1" oshrun -n 3 "$BIN/ending" "$2" "$3"
  shift 3
  has err "$@"
  [ "$(wc -l <err)" = $(($# > 0)) ] || fail "the wrong number of messages"
}

define killed ends 137 kill barrier "PE 2 was killed by SIGKILL"
define failed ends 3 fail busy "PE 2 exited with status 3"
define vanished ends 1 vanish barrier "PE 2 exited with status 0" shmem_barrier_all
define vanished_before_finalize ends 1 vanish finalize "PE 2 exited with status 0" finalize
define never_started ends 1 skip_init barrier "PE 2 exited with status 0" shmem_init
define finalized_too_early ends 1 finalize barrier "PE 2 " shmem_barrier_all
for where in barrier barrier_or_busy malloc broadcast active_set wait lock receive request test; do
  define "returned_during_$where" ends 1 return "$where" "PE 2 is exiting"
done

test_aborted() {
  ulimit -c 0
  LIMIT=20 expect 134 oshrun -n 3 "$BIN/ending" abort wait
  has err "PE 2 got SIGABRT; backtrace" "PE 2 was killed by SIGABRT"
  [ "$(grep -cv '^  #' err)" = 2 ] || fail "the wrong number of messages"
}

test_returned_during_a_schedule() {
  SYSTOLE_MCA_coll_basic_rules=barrier=dissemination ends 1 return barrier "PE 2 is exiting"
}

define all_return_from_main ends 0 return nowhere
define one_returns_and_others_finalize ends 0 return finalize
define one_returns_and_is_not_needed ends 0 return slow_peer

global_exit() {
  ends "$1" "global_exit_$1" "$2"
  count 3 out "unflushed from"
  count 3 log "logged by"
  [ "$2" = busy ] || count 3 out "exit handler"
}
for where in barrier wait lock finalize busy; do
  define "global_exit_0_during_$where" global_exit 0 "$where"
done
define global_exit_7 global_exit 7 barrier

test_another_launcher_is_not_taken_for_none() {
  PMI_SIZE=4 expect 1 "$BIN/misuse"
  has err "no boot component can be selected" PMI_SIZE=4
}
