# shellcheck shell=bash
# What the files in jobs/ build their tests from. A test is a function named test_*. It runs with
# `set -e` in an empty folder that is also HOME, with $PREFIX/bin first on PATH. $BIN holds the
# programs built from spmd/, and $SOURCE is this folder.

fail() {
  echo "FAILED: $*"
  local file
  for file in out err; do
    if [ -s "$file" ]; then echo "--- $file"; head -n 40 "$file"; fi
  done
  exit 1
}

skip() {
  echo "$*"
  exit 77
}

# needs_memory GIB: skips the test if there is less. Such tests take turns.
needs_memory() {
  local gib lock
  exec {lock}<"$SOURCE/lib.sh"
  flock "$lock"
  gib=$(awk '$1 == "MemAvailable:" { print int($2 / 1048576) }' /proc/meminfo)
  [ "${gib:-0}" -ge "$1" ] || skip "needs $1 GiB of available memory, and there are ${gib:-0}"
}

# expect STATUS COMMAND...: runs the command into the files `out` and `err`, and checks its status.
# STATUS may list several, as in 1|137.
expect() {
  local wanted=$1 status=0
  shift
  timeout --foreground -k 2 "${LIMIT:-60}" "$@" >out 2>err || status=$?
  [[ $status =~ ^($wanted)$ ]] || fail "status $status, not $wanted: $*"
}

# has FILE TEXT...: each text is in the file. lacks FILE TEXT: it is not.
has() {
  local file=$1 text
  shift
  for text in "$@"; do grep -qF -- "$text" "$file" || fail "'$text' is not in $file"; done
}

lacks() {
  if grep -qF -- "$2" "$1"; then fail "'$2' is in $1"; fi
}

# count N FILE TEXT: exactly N lines of the file hold the text.
count() {
  local found
  found=$(grep -cF -- "$3" "$2") || true
  [ "$found" = "$1" ] || fail "'$3' is on $found lines of $2, not $1"
}

# outcome FRAMEWORK COMPONENT PRIORITY TEXT: base_verbose's table in `err` has this row, once. The
# arguments are regular expressions.
outcome() {
  [ "$(grep -cE "^  $1 +$2 +$3 +$4" err)" = 1 ] || fail "no single row '$*' in the selection table"
}

# row PES FUNCTION TEXT: the hang report in `err` has this row.
row() {
  tr -s ' ' <err | grep -qxF -- " $1 $2 $3" || fail "there is no row '$1 $2 $3'"
}

# define NAME COMMAND...: makes the command a test.
define() {
  local words
  printf -v words '%q ' "${@:2}"
  eval "test_$1() { $words; }"
}

# runs WAY PATTERN: how the file's tests whose whole names match are run. The last match counts.
#   alone       (the default) by itself, with all the CPUs: for races, and for tests that count
#               something system-wide
#   on_one_cpu  on a CPU of its own, beside others: for jobs that exchange much, without a race
#   together    several to a CPU: for those that mostly start, end, sleep or compile. PEs that wait
#               for each other many times do not belong here: each wait would take a time slice.
test_ways=()
runs() {
  [[ $1 =~ ^(alone|on_one_cpu|together)$ ]] || fail "no test runs '$1'"
  test_ways+=("$1 $2")
}

# Prints each test's way and name.
list_tests() {
  local functions name rule way
  functions=$(compgen -A function test_)
  for name in $functions; do
    way=alone
    for rule in "${test_ways[@]}"; do
      if [[ $name =~ ^test_(${rule#* })$ ]]; then way=${rule%% *}; fi
    done
    echo "$way ${name#test_}"
  done
}

# passes PES PROGRAM [ARGUMENT]...: a program that uses spmd/check.h succeeds on every PE.
passes() {
  local pes=$1 program=$2
  shift 2
  expect 0 oshrun -n "$pes" "$BIN/$program" "$@"
  count "$pes" out "checks passed"
}

# with_suite COMMAND...: runs it with the tests of the SPMD suite defined.
with_suite() {
  local suite
  # shellcheck source=/dev/null
  for suite in shmem coll; do . "$SOURCE/jobs/$suite.sh"; done
  "$@"
}

# spmd PROGRAM PES...: a test for each job size.
spmd() {
  local program=$1 pes
  shift
  for pes in "$@"; do define "${program}_on_$pes" passes "$pes" "$program"; done
}
