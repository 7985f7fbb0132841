# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# For the tests of oshrun by itself, with shell commands as PEs.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

# eventually COMMAND...: waits until the command succeeds.
eventually() {
  local _
  for _ in $(seq 1000); do
    if "$@"; then return; fi
    sleep 0.02
  done
  fail "never came true: $*"
}

lines_in() { [ -e "$2" ] && [ "$(wc -l <"$2")" = "$1" ]; }
state_of() { sed -n 's/^State:.\(.\).*/\1/p' "/proc/$1/status" 2>/dev/null; }

# all_are PATTERN: the state of each process in the file `pids` matches. One that is gone has none.
all_are() {
  local pid
  while read -r pid; do [[ $(state_of "$pid") =~ ^$1$ ]] || return 1; done <pids
}

none_left() {
  [ -s pids ] || fail "no process wrote its number"
  all_are 'Z?' || fail "a process outlived the job"
}

is() { [ "$(cat "$1")" = "$2" ] || fail "$1 does not hold '$2'"; }

# start ARGUMENT...: runs oshrun in the background as $job, in a process group of its own.
start() {
  set -m
  env --default-signal oshrun --timeout 60 "$@" >out 2>err &
  job=$!
  set +m
}

ends_with() {
  local status=0
  wait "$job" || status=$?
  [ "$status" = "$1" ] || fail "status $status, not $1"
}

# refused STATUS TEXT ARGUMENT...: oshrun says one thing.
refused() {
  local status=$1 text=$2
  shift 2
  expect "$status" oshrun "$@"
  has err "oshrun: " "$text"
  lines_in 1 err || fail "more than one message"
}

# on_terminal COMMAND: standard input is typed at it; what it shows goes to `out`.
on_terminal() {
  SHELL=$BASH timeout -k 2 60 env --default-signal script -qec "$1" /dev/null >out
}

needs_terminal() { script -qec true /dev/null >/dev/null 2>&1 || skip "script(1) does not work"; }

# A PE that reports each signal, and stays for a while after the first.
write_counter() {
  echo 'trap "echo got; seen=1" "$1"; mkfifo "idle$$"; exec 3<>"idle$$"; echo $$ >>pids
    until [ "$seen" ]; do read -rt 0.01 -u 3; done
    for _ in {1..40}; do read -rt 0.01 -u 3; done' >counter
}

# mock NAME: a launcher that keeps its arguments and environment, and runs the command as PE 3.
# MOCK_VERSION and MOCK_PLUGINS hold what it says of itself.
mock() {
  mkdir -p mocks
  cat >"mocks/$1" <<-'END'
	#!/bin/sh
	[ "$1" != --version ] || exec echo "${MOCK_VERSION-}"
	[ "$1" != --mpi=list ] || exec printf "${MOCK_PLUGINS-pmix}" >&2
	echo "${0##*/} $*" >called
	env >environment
	while [ "$1" != /bin/sh ]; do shift; done
	PMIX_RANK=3 PMI_RANK=3 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 exec "$@"
	END
  chmod +x "mocks/$1"
  PATH=$PWD/mocks:$PATH
}
