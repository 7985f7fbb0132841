#!/usr/bin/env bash
# run.sh PREFIX BIN [PATTERN]: runs the tests whose names match against the Systole in PREFIX, with
# the test programs in BIN. Ends with "N passed, N failed, N skipped".
#
#   TEST_JOBS     the most tests to run at once (default: what `runs` in lib.sh allows)
#   TEST_SLOWEST  how many of the slowest tests to list (default 10)
set -u
SOURCE=$(cd "$(dirname "$0")" && pwd)
PREFIX=$(cd "$1" && pwd) || exit
BIN=$(cd "$2" && pwd) || exit
pattern=${3:-}
export SOURCE PREFIX BIN PATH=$PREFIX/bin:$PATH

# The user's own settings must not reach the jobs, nor those of the make that runs this script.
for name in $(compgen -e |
  grep -E '^(SYSTOLE_|SHMEM_|SMA_|SLURM_|SRUN_|PBS_|LSB_|PE_HOSTFILE$|HYDRA_|FI_|PMIX?_|OMPI_|MAKE|MFLAGS$)'); do
  unset "$name"
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
passed=0 failed=0 skipped=0

# shellcheck disable=SC2016 # these are expanded by the shell that runs them
export load='set -e; . "$SOURCE/lib.sh"; . "$SOURCE/jobs/$1.sh";'

# The CPUs that this process may use.
cpus=()
for range in $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status | tr , ' '); do
  mapfile -t -O ${#cpus[@]} cpus < <(seq "${range%-*}" "${range#*-}")
done

# run_one INDEX NAME CPUS: prints the index, the status, and wall, user and system seconds.
# CPUS is "any", or a list of which each of the tests that run at once takes one.
# shellcheck disable=SC2317 # xargs calls it
run_one() {
  local folder=$scratch/$1 status=0 pin=() cpus TIMEFORMAT='%2R %2U %2S'
  IFS=, read -ra cpus <<<"$3"
  [ "$3" = any ] || pin=(taskset --cpu-list "${cpus[TEST_SLOT]}")
  unset -f run_one
  # Launchers that start at once would race to make and remove one folder under TMPDIR.
  mkdir -p "$folder/home" "$folder/tmp" && cd "$folder/home" || return
  { time HOME=$PWD TMPDIR=$folder/tmp "${pin[@]}" timeout -k 5 300 bash -c "$load test_${2#*/}" \
    _ "${2%%/*}" >"$folder.log" 2>&1 </dev/null || status=$?; } 2>"$folder.time"
  rm -rf "$folder"
  echo "$1 $status $(tail -n 1 "$folder.time")"
}
export -f run_one
export scratch

# report NAME STATUS LOG
report() {
  case $2 in
    0) passed=$((passed + 1)); echo "pass  $1" ;;
    77) skipped=$((skipped + 1)); echo "skip  $1: $(tail -n 1 "$3")" ;;
    *) failed=$((failed + 1)); echo "FAIL  $1 (status $2)"; sed 's/^/      /' "$3" ;;
  esac
}

# run_all WAY AT_ONCE CPUS: runs the tests that run in that way, and reports them in their order.
run_all() {
  local names statuses=() index status times next=0 most=${TEST_JOBS:-$2}
  mapfile -t names < <(sed -n "s/^$1 //p" "$scratch/tests")
  while read -r index status times; do
    statuses[index]=$status
    echo "$times ${names[index]}" >>"$scratch/times"
    for (( ; next < ${#names[@]}; next++)); do
      [ -n "${statuses[next]-}" ] || break
      report "${names[next]}" "${statuses[next]}" "$scratch/$next.log"
    done
  done < <(for index in "${!names[@]}"; do echo "$index ${names[index]} $3"; done |
    xargs --no-run-if-empty --max-lines=1 --max-procs=$((most < $2 ? most : $2)) \
      --process-slot-var=TEST_SLOT bash -c 'run_one "$@"' _)
  for (( ; next < ${#names[@]}; next++)); do
    report "${names[next]}" "${statuses[next]-unknown}" "$scratch/$next.log"
  done
}

touch "$scratch/tests" "$scratch/times"
for file in "$SOURCE"/jobs/*.sh; do
  group=$(basename "$file" .sh)
  if ! listed=$(bash -c "$load list_tests" _ "$group"); then
    failed=$((failed + 1))
    echo "FAIL  $file defines no test"
    continue
  fi
  while read -r way name; do
    if [[ $group/$name =~ $pattern ]]; then echo "$way $group/$name"; fi
  done <<<"$listed" >>"$scratch/tests"
done

run_all together $((2 * ${#cpus[@]} + 1)) any
run_all on_one_cpu ${#cpus[@]} "$(IFS=,; echo "${cpus[*]}")"
run_all alone 1 any

LC_ALL=C sort -rn "$scratch/times" | head -n "${TEST_SLOWEST:-10}" |
  awk '$1 >= 0.1 { printf "slow  %5.1f s, %5.1f s of CPU  %s\n", $1, $2 + $3, $4 }'
echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" = 0 ] && [ "$passed" -gt 0 ]
