# shellcheck shell=bash
# Short runs of the stress test, and components that it must catch. docs/faults.md has the long run.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu 'catches_.*|refuses_.*'

define basic_on_2 passes 2 stress --seed 1 --threads 3 --rounds 30
define basic_on_2_without_threads passes 2 stress --seed 2 --threads 1 --rounds 100
define basic_on_5 passes 5 stress --seed 3 --threads 2 --rounds 20

between_hosts() {
  over "$1"
  quick_open_mpi
  among 2 0 oshrun --bind-to none --host h1:2,h2:1 "$BIN/stress" --seed 4 --threads 2 --rounds 15
  count 3 out "checks passed"
}
for provider in ucx mpi; do define "$provider" between_hosts "$provider"; done

# catches FRAMEWORK FAULT TEXT: with the wrong component it fails, and says how to repeat that.
catches() {
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/wrong "SYSTOLE_MCA_$1_wrong_priority=100"
  [ -z "$2" ] || export "SYSTOLE_MCA_$1_wrong_fault=$2"
  expect 2 oshrun -n 2 "$BIN/stress" --seed 7 --threads 1 --rounds 60
  grep -qE "$3" err || fail "no message matches '$3'"
  local again
  read -ra again < <(sed -n 's/^to repeat it, run on 2 PEs.*: stress //p' err)
  expect 2 oshrun -n 2 "$BIN/stress" "${again[@]}"
  has err "stress --seed 7 --threads 1 --rounds "
}

define catches_a_flipped_bit catches rma flips_a_bit "a get|overtook|of the heap|not the model's"
define catches_a_lost_atomic catches atomic "" "not the model's|gave"
define catches_packets_out_of_order catches channel reorders "packet|a schedule"
define catches_a_leak_of_memory catches rma leaks_memory "memory grew"
define catches_a_leak_of_descriptors catches rma leaks_descriptors "more descriptors"

test_refuses_a_bad_option() {
  expect 2 "$BIN/stress" --seed
  has err "usage: stress"
}
