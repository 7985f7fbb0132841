# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# oshrun passes signals on.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'
# These race against oshrun's short delays.
runs alone 'passes_on_.*|does_not_repeat_.*|.*ctrl_c.*'

# signalled SIGNAL STATUS PREFIX...: sends it to oshrun or, with "-", to its group.
signalled() {
  local signal=$1 status=$2 prefix targets=()
  shift 2
  write_counter
  start -n 2 bash counter "$signal"
  eventually lines_in 2 pids
  for prefix in "$@"; do targets+=("$prefix$job"); done
  kill "-$signal" -- "${targets[@]}"
  ends_with "$status"
  count 2 out got
  is err "oshrun: the job was interrupted by SIG$signal"
}

define passes_on_sighup signalled HUP 129 ""
define passes_on_sigint signalled INT 130 ""
define passes_on_sigquit signalled QUIT 131 ""
define passes_on_sigterm signalled TERM 143 ""
define does_not_repeat_a_signal_to_the_group signalled INT 130 -

test_ctrl_c_arrives_once() {
  needs_terminal
  write_counter
  local status=0
  { eventually lines_in 2 pids; printf '\3'; } |
    on_terminal 'exec oshrun -n 2 bash counter INT' || status=$?
  [ "$status" = 130 ] || fail "status $status"
  count 2 out got
}

test_pes_that_ignore_a_signal_are_killed() {
  start -n 2 bash -c 'trap "" TERM RTMAX-2; echo $$ >>pids; exec sleep 1000'
  eventually lines_in 2 pids
  kill -TERM "$job"
  eventually all_are 'Z?'
  ends_with 143
}

test_second_ctrl_c_kills_without_asking() {
  start -n 1 bash -c 'trap "echo got" INT; trap "echo asked" RTMAX-2; echo $$ >>pids
    while :; do :; done'
  eventually lines_in 1 pids
  kill -INT "$job"
  eventually grep -q got out
  kill -INT "$job"
  ends_with 130
  lacks out asked
}

test_nohup_is_respected() {
  expect 0 nohup oshrun -n 1 sh -c 'kill -HUP $PPID; sleep 0.3; echo alive'
  is out alive
}

test_suspending_stops_the_pes() {
  start -n 2 sh -c 'echo $$ >>pids; exec sleep 100'
  eventually lines_in 2 pids
  echo "$job" >>pids
  kill -TSTP "$job"
  eventually all_are T
  kill -CONT "$job"
  eventually all_are '[RS]'
  kill -TERM "$job"
  eventually all_are 'Z?'
}
