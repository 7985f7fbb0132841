# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# oshrun forwards input and output.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'
# These race against oshrun's short delays.
runs alone 'stalled_reader_.*'

test_input_goes_to_pe_0() {
  echo hello | expect 0 oshrun -n 3 --tag-output cat
  is out "[0] hello"
  seq 3 >input
  expect 0 oshrun -n 3 cat <input
  cmp input out
  expect 0 bash -c 'exec oshrun -n 2 cat <&- 2>&-'
}

test_streams_stay_apart() {
  expect 0 oshrun -n 1 --tag-output sh -c 'printf "a\n\nb"; echo c >&2'
  is out $'[0] a\n[0] \n[0] b'
  is err "[0] c"
}

test_lines_stay_whole() {
  local length
  for length in 10 5000 3000000; do
    expect 0 bash -c 'oshrun -n 4 sh -c "$0" "$1" 2>&1 | cat' '
      line() { head -c "$0" /dev/zero | tr "\0" "$1"; echo; }
      for i in 1 2 3; do line "$SYSTOLE_PE" & line "$((SYSTOLE_PE + 4))" >&2; wait; done' "$length"
    [ "$(wc -c <out)" = $((24 * (length + 1))) ] || fail "bytes were lost or added"
    tr -s 0-7 <out | sort | uniq -c | xargs >squeezed
    is squeezed "3 0 3 1 3 2 3 3 3 4 3 5 3 6 3 7"
  done
}

test_a_long_unfinished_line_does_not_block_the_others() {
  expect 0 oshrun -n 2 sh -c '
    await() { until [ -e "$1" ]; do sleep 0.02; done; }
    if [ "$SYSTOLE_PE" = 0 ]; then head -c 1000000 /dev/zero | tr "\0" a; touch a; await b; echo a
    else await a; yes bbbbbbbbb | head -n 4000000; touch b; fi'
  [ "$(grep -cx bbbbbbbbb out)" = 4000000 ] || fail "lines were lost or mixed"
  [ "$(tr -cd a <out | wc -c)" = 1000001 ] || fail "part of the long line was lost"
}

test_binary_output_is_unchanged() {
  { head -c 2000000 /dev/urandom; head -c 2000000 /dev/zero; } >data
  expect 0 oshrun -n 3 cat <data
  cmp data out
}

test_closed_reader_ends_the_job() {
  expect 141 env --default-signal bash -o pipefail -c 'oshrun -n 2 yes | head -n 1'
  is out y
  count 1 err "killed by SIGPIPE"
}

test_slow_reader_gets_everything() {
  expect 0 bash -o pipefail -c 'oshrun -n 2 seq 20000 | { sleep 1.5; wc -l; }'
  is out 40000
}

test_stalled_reader_does_not_keep_the_job() {
  mkfifo stalled
  exec 3<>stalled
  expect 124 bash -c 'exec oshrun -n 2 --timeout 0.3 yes >stalled'
  has err "timed out"
  # By now the pipe is as large as oshrun makes it, and this fills it.
  expect 124 bash -c 'exec oshrun -n 2 --timeout 0.3 yes >stalled'
  has err dropped
  expect 3 bash -c 'exec oshrun -n 2 sh -c "$0" >stalled 2>&1' \
    '[ "$SYSTOLE_PE" = 0 ] && exec yes; sleep 0.3; exit 3'
}

test_write_error_is_a_failure() {
  expect 1 bash -c 'exec oshrun -n 1 echo lost >/dev/full'
  has err "No space left"
}

test_terminal_shows_a_prompt_and_takes_input() {
  needs_terminal
  echo '[ "$SYSTOLE_PE" = 0 ] || exit 0; [ -t 0 ] && [ -t 1 ] || exit 9
    printf "name? "; read -r name; echo "hello $name"' >pe
  { eventually grep -qs 'name?' out; echo you; } | on_terminal 'oshrun -n 2 sh pe'
  has out "hello you"
}
