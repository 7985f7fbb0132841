# shellcheck shell=bash
# base_strict shows a missing fence or quiet on one host, and lets correct programs pass.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs alone 'without_.*|(ordering|threads|locks)_on_.'

# forgotten WHAT: with each of five seeds the mistake shows, and the cured program passes.
forgotten() {
  local seed
  for seed in 1 2 3 4 5; do
    expect 9 oshrun -n 2 --mca base_strict $seed "$BIN/forgetful" "$1"
    expect 0 oshrun -n 2 --mca base_strict $seed "$BIN/forgetful" "$1" cured
  done
}

for what in get fetch put_then_flag atomic_then_flag put_then_sync source_reused; do
  define "without_synchronisation_$what" forgotten "$what"
done

# strictly COMMAND...
strictly() {
  # A seed for each test.
  SYSTOLE_MCA_base_strict=$(cksum <<<"$*" | cut -d ' ' -f 1) with_suite "$@"
}

for function in $(with_suite compgen -A function test_); do
  name=${function#test_}
  # Each program at three PEs, and those for races at two. Forced algorithms make no one-sided call.
  case $name in
    ordering_on_2 | locks_on_2 | threads_on_2 | profiling_* | crowd_* | global_exit) ;;
    defaults_on_3 | channel_on_3 | coll_ranges_*) ;;
    *_on_3) [ -e "$BIN/${name%_on_3}" ] || continue ;;
    *) continue ;;
  esac
  define "$name" strictly "$function"
done

test_schedules() { SYSTOLE_MCA_base_scratch_size=1m strictly passes 3 schedule_cases alone many; }
test_dataflow() { strictly passes 2 dataflow_engine; }
test_stress() { strictly passes 3 stress --seed 5 --threads 2 --seconds 2; }

on_hosts() {
  SYSTOLE_MCA_base_strict=7 job "$1" 0 3 "$BIN/ordering"
  count 3 out "checks passed"
}
for way in pmix_ucx mpi; do define "over_$way" on_hosts "$way"; done
