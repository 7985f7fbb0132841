# shellcheck shell=bash
# A short run of each fuzzer, always the same. `make fuzz` runs them for longer.

runs together '.*'

fuzzed() {
  [ -x "$BIN/fuzzer" ] || skip "needs libFuzzer (Debian's clang-19 and libclang-rt-19-dev)"
  LIMIT=150 expect 0 "$SOURCE/fuzz/run.sh" "$BIN/fuzzer" . "$1" -seed=1 -runs=2000 -reload=0
  has err "number_of_executed_units: 2000"
}

for seeds in "$SOURCE"/fuzz/seeds/*; do define "${seeds##*/}" fuzzed "${seeds##*/}"; done
