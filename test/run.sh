#!/usr/bin/env bash
# run.sh PREFIX BIN [PATTERN]: runs the tests whose names match against the Systole in PREFIX, with
# the test programs in BIN. Ends with "N passed, N failed, N skipped".
set -u
SOURCE=$(cd "$(dirname "$0")" && pwd)
PREFIX=$(cd "$1" && pwd)
BIN=$(cd "$2" && pwd)
pattern=${3:-}
export SOURCE PREFIX BIN PATH=$PREFIX/bin:$PATH

# The user's own settings must not reach the jobs.
for name in $(compgen -e | grep -E '^(SYSTOLE_|SHMEM_|SMA_|SLURM_|PMIX?_|OMPI_)'); do
  unset "$name"
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
passed=0 failed=0 skipped=0

# shellcheck disable=SC2016 # these are expanded by the shell that runs them
load='set -e; . "$SOURCE/lib.sh"; . "$1";'

run_one() {
  local file=$1 function=$2 name=$3 status=0
  mkdir "$scratch/test"
  (cd "$scratch/test" &&
    HOME=$PWD timeout -k 5 180 bash -c "$load $function" _ "$file") \
    >"$scratch/log" 2>&1 </dev/null || status=$?
  case $status in
    0) passed=$((passed + 1)); echo "pass  $name" ;;
    77) skipped=$((skipped + 1)); echo "skip  $name: $(tail -n 1 "$scratch/log")" ;;
    *) failed=$((failed + 1)); echo "FAIL  $name (status $status)"; sed 's/^/      /' "$scratch/log" ;;
  esac
  rm -rf "$scratch/test"
}

for file in "$SOURCE"/jobs/*.sh; do
  if ! functions=$(bash -c "$load compgen -A function test_" _ "$file"); then
    failed=$((failed + 1))
    echo "FAIL  $file defines no test"
  fi
  for function in $functions; do
    name=$(basename "$file" .sh)/${function#test_}
    if [[ $name =~ $pattern ]]; then run_one "$file" "$function" "$name"; fi
  done
done

echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" = 0 ] && [ "$passed" -gt 0 ]
