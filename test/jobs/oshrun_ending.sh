# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# oshrun ends a job, and leaves nothing.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'
# These race against oshrun's short delays.
runs alone 'pe_that_ends_the_job_is_spared|survivors_are_asked_and_then_killed'

test_failure_is_reported_once_after_the_output() {
  expect 3 oshrun -n 3 sh -c 'echo $$ >>pids
    [ "$SYSTOLE_PE" = 1 ] || exec sleep 100; printf sorry >&2; exit 3'
  is err $'sorry\noshrun: PE 1 exited with status 3'
  none_left
  expect 137 oshrun -n 3 sh -c '[ "$SYSTOLE_PE" = 2 ] && kill -KILL $$; exec sleep 100'
  is err "oshrun: PE 2 was killed by SIGKILL"
  refused 5 "status 5" -n 8 sh -c 'exit 5'
}

test_clean_exit_is_recorded_and_the_job_goes_on() {
  # The offsets are those of `departures` and of PE 0's `exited` in launch.h.
  expect 0 oshrun -n 2 sh -c '[ "$SYSTOLE_PE" = 0 ] && exit
    word() { od -An -tu4 -N4 -j "$1" "$SYSTOLE_JOB"; }
    until [ $(word 12) = 1 ]; do sleep 0.02; done
    sleep 0.6; echo $(word 8320) $(stat -Lc %a "$SYSTOLE_JOB")'
  is out "1 600"
}

test_pe_that_ends_the_job_is_spared() {
  [ "$(printf '\1\0' | od -An -tu2 | xargs)" = 1 ] || skip "writes a little-endian word"
  # PE 1 stores systole_launch_ending(1, 7).
  expect 7 oshrun -n 2 sh -c 'echo $$ >>pids; [ "$SYSTOLE_PE" = 0 ] && exec sleep 100
    printf "\7\3" | dd of="$SYSTOLE_JOB" bs=2 seek=8 conv=notrunc status=none
    sleep 1 && echo handlers ran; exit 9'
  is out "handlers ran"
  is err ""
  none_left
}

test_survivors_are_asked_and_then_killed() {
  expect 1 oshrun -n 2 bash -c 'echo $$ >>pids
    if [ "$SYSTOLE_PE" = 0 ]; then until [ -e ready ]; do sleep 0.02; done; exit 1; fi
    trap "echo asked" RTMAX-2; touch ready; while :; do :; done'
  is out asked
  none_left
}

test_timeout() {
  refused 124 "timed out after 0.2 s" -n 2 --timeout 0.2 sleep 100
}

# Each PE leaves an orphan in a new session, with no environment, that holds the output pipe.
strays='(setsid env -i sleep 100 & echo $! >>pids); sleep 100 & echo $! >>pids; echo $$ >>pids'

test_what_pes_leave_behind_is_ended() {
  expect 0 oshrun -n 2 sh -c "$strays"
  none_left
  has err "10 s after" "sleep ($(head -n 1 pids))"
}

test_other_children_are_left_alone() {
  expect 3 bash -c 'sleep 100 & echo $! >pids; exec oshrun -n 2 sh -c "exit 3"'
  all_are '[RSD]' || fail "a process outside the job was ended"
  kill "$(cat pids)"
}

# killed PREFIX ARGUMENT...: nothing survives SIGKILL to oshrun or, with "-", to its group.
killed() {
  local prefix=$1
  shift
  start "$@"
  eventually lines_in 6 pids
  kill -KILL -- "$prefix$job"
  ends_with 137
  eventually all_are 'Z?'
}

define killing_oshrun_leaves_nothing killed "" -n 2 sh -c "$strays; wait"
define killing_the_group_leaves_nothing killed - -n 2 sh -c "$strays; wait"
define killing_an_outer_job_leaves_nothing killed "" -n 2 oshrun -n 1 sh -c "$strays; wait"

test_killing_oshrun_leaves_nothing_without_the_limit_as_mark() {
  ulimit -x 1000
  killed "" -n 2 sh -c "${strays/env -i/}; wait"
}
