# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# boot/pmi, and a sample of the SPMD suite under Slurm and Hydra.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
runs on_one_cpu '.*_sample_.*|many_pes'

export SHMEM_SYMMETRIC_SIZE=32M

# hydra STATUS HOSTS ARGUMENT...
hydra() {
  command -v mpiexec.hydra >/dev/null || skip "mpiexec.hydra is missing (Debian's package is mpich)"
  among "$2" "$1" mpiexec.hydra "${@:3}"
}

sample() {
  job "$1" 0 4 "$BIN/$2" "${@:3}"
  count 4 out "checks passed"
}

for way in slurm slurm_pmi2 hydra; do
  for program in waits locks ordering channel teams reinit; do
    define "${way}_sample_$program" sample "$way" "$program"
  done
done

test_is_chosen_and_loads_neither_pmix_nor_mpi() {
  SYSTOLE_MCA_base_verbose=1 SYSTOLE_MCA_boot=^mpi hydra 0 0 -n 3 env LD_DEBUG=files "$BIN/queries" 3
  count 3 out "checks passed"
  outcome boot pmi 60 selected
  lacks err libpmix
  lacks err libmpi
}

test_hosts_are_known() {
  over ucx
  hydra 0 2 -hosts h1,h2 -n 4 "$BIN/hosts" abab
  count 4 out "checks passed"
}

# Their tree has three levels.
test_many_pes() {
  hydra 0 0 -n 70 "$BIN/lives" once
  count 70 out "of 70"
}

test_start_up_makes_three_fences() {
  over ucx
  hydra 0 2 -verbose -hosts h1:2,h2:2 -n 4 "$BIN/lives" once
  local fences
  fences=$(cat out err | grep -c 'proxy.*got pmi command.*barrier_in')
  ((fences >= 4 && fences <= 3 * 4)) || fail "4 PEs entered $fences fences"
}

test_a_program_that_a_pe_runs_is_a_job_of_its_own() {
  hydra 0 0 -n 3 "$BIN/lives" once "$BIN/lives once && oshrun -n 2 $BIN/lives once"
  count 3 out "of 3"
  count 2 out "of 2"
  count 1 out "of 1"
}

test_a_script_may_first_run_a_program_that_does_not_start() {
  hydra 0 0 -n 3 bash -c 'set -m; "$0"; "$0" once; exit' "$BIN/lives"
  count 3 out "of 3"
}

test_oshrun_inside_a_task_starts_a_job_of_its_own() {
  hydra 0 0 -n 2 oshrun -n 3 "$BIN/lives" once
  count 6 out "of 3"
}

test_one_task_runs_several_programs() {
  hydra 0 0 -n 1 sh -c '"$0" once && "$0" once' "$BIN/lives"
  count 2 out "of 1"
}

test_a_wrapper_of_the_boot_module_keeps_job_control() {
  cc -shared -fPIC -I"$SOURCE/abi/include" "$SOURCE/abi/mca_frozen.c" -o mca_frozen.so
  SYSTOLE_MCA_base_component_path=$PWD hydra 3 0 -n 3 "$BIN/ending" fail busy
  has err "PE 2 exited with status 3"
}

test_a_closed_descriptor_is_named() {
  SYSTOLE_MCA_boot=pmi expect 1 env PMI_FD=99 PMI_RANK=0 PMI_SIZE=2 "$BIN/lives" once
  has err "PMI_FD is 99, which is no open socket"
}

test_a_wrong_interface_is_named() {
  SYSTOLE_MCA_base_interfaces=absent0 hydra 1 2 -hosts h1,h2 -n 2 "$BIN/lives" once
  has err "no address on base_interfaces (absent0)"
}
