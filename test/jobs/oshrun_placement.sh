# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# The same command line means the same under each real launcher. To try Open MPI 5 as well, put its
# mpirun or prterun on PATH.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'

# under LAUNCHER FUNCTION: runs the function on a cluster of h1 and h2, where `oshrun` hands over
# to that launcher. One cluster serves all its jobs.
under() {
  local cluster=("$SOURCE/hosts.sh" 2) problem
  launcher=$1
  case $1 in
    local) "$2"; return ;;
    srun) cluster=("$SOURCE/slurm.sh") ;;
    *) command -v "$1" >/dev/null || skip "$1 is missing" ;;
  esac
  problem=$("${cluster[@]}" true) || skip "$problem"
  [ "$1" != srun ] || cluster+=(salloc -Q -N2 -n4)
  quick_open_mpi
  # shellcheck disable=SC2154 # run.sh sets `load`
  launcher=$1 "${cluster[@]}" bash -c "$load $2" _ oshrun_placement
}

# prints WANTED ARGUMENT...: the job's lines, sorted.
prints() {
  expect 0 oshrun --launcher "$launcher" "${@:2}"
  [ "$(sort out | xargs)" = "$1" ] || fail "not '$1': ${*:2}"
}

where=(sh -c 'echo "$SYSTOLE_PE@$(uname -n)"')

places() {
  prints "0@h2 1@h2 2@h1" --host h2:2,h1:2 -n 3 "${where[@]}"
  prints "0@h2 1@h1 2@h2 3@h2" --host h2:3,h1:1 --map-by node "${where[@]}"
  prints "0@h1 1@h1 2@h2 3@h2" --host h1,h2 -N 2 "${where[@]}"
  prints "0@h2 1@h1 2@h2" -n 1 -H h2 "${where[@]}" : -n 2 -H h1,h2 "${where[@]}"
  [ "$launcher" = srun ] || prints "0@h1 1@head 2@h2" --host h1,localhost,h2 "${where[@]}"
}

runs_parts() {
  local show=(sh -c 'echo "$0 $SYSTOLE_N_PES ${PWD##*/} $A"; echo "error $0" >&2') hosts=()
  [ "$launcher" = local ] || hosts=(--host "h1:2,h2")
  mkdir "it's here" other
  ln -s /bin/sh other/shell
  prints "" "${hosts[@]}" --report-bindings --output-filename 'my $logs' --wdir "it's here" -x 'A=$1; `b`' \
    -n 2 "${show[@]}" first : -n 1 --wdir other -x A=2 ./shell "${show[@]:1}" second
  count 3 err ", CPUs "
  is 'my $logs/1/rank.1/stdout' "first 3 it's here"' $1; `b`'
  is 'my $logs/1/rank.2/stdout' "second 3 other 2"
  is 'my $logs/1/rank.2/stderr' "error second"
}

binds() {
  [ "$(taskset -c 0,1 nproc 2>/dev/null)" = 2 ] || skip "needs CPUs 0 and 1"
  local cpus=(sh -c 'echo "$SYSTOLE_PE:$(sed -n "s/^Cpus_allowed_list:.//p" /proc/self/status)"')
  export HWLOC_SYNTHETIC="pack:1 core:2 pu:1"
  prints "0:0 1:0 2:1 3:1" --host h1:2,h2:2 --map-by node:PE=1 "${cpus[@]}"
  prints "0:0 1:0 2:1 3:0" --bind-to hwthread -n 2 -H h1,h2 "${cpus[@]}" : -n 2 -H h1:2 "${cpus[@]}"
}

takes_a_pbs_job() {
  printf '%s\n' h2 h2 h1 >nodes
  PBS_NODEFILE=$PWD/nodes prints "0@h2 1@h2 2@h1" "${where[@]}"
}

# Slurm gives the job three CPUs of h1, and one of h2.
takes_the_allocation() {
  prints "0@h1 1@h1 2@h2 3@h2" -N 2 "${where[@]}"
  prints "0@h2 1@h2" --host h2:2 "${where[@]}"
  prints "0@h1 1@h2 2@h1 3@h1" --map-by node "${where[@]}"
  SLURM_MPI_TYPE=pmi2 prints "0 1 2 3" printenv PMI_RANK
}

others_run_in_the_allocation() {
  [ "$(command -v mpirun mpiexec.hydra | wc -l)" = 2 ] || skip "needs mpirun and mpiexec.hydra"
  unset HYDRA_LAUNCHER HYDRA_LAUNCHER_EXEC
  launcher=mpirun prints "0@h2 1@h1 2@h1" --host h2,h1:2 "${where[@]}"
  launcher=mpiexec.hydra prints "0@h1 1@h1 2@h1 3@h2" "${where[@]}"
  refused 1 "'h1' is out of turn" --launcher mpiexec.hydra --host h2,h1:2 true
}

keeps_the_users_settings() {
  mkdir .openmpi
  printf '%s\n' "rmaps_base_mapping_policy = node" "mca_base_env_list = A=1" >.openmpi/mca-params.conf
  SHMEM_B=2 prints "0@h1:123 1@h2:123 2@h1:123" --host h1:2,h2:2 -n 3 -x C=3 \
    sh -c 'echo "$SYSTOLE_PE@$(uname -n):$A$SHMEM_B$C"'
  rm -r .openmpi
  prints "0@h1 1@h2" --host h1:2,h2:2 -n 2 -x OMPI_MCA_rmaps_base_mapping_policy=node "${where[@]}"
}

for each in mpirun prterun mpiexec.hydra srun; do
  define "${each#*.}_places" under "$each" places
  define "${each#*.}_runs_parts" under "$each" runs_parts
  [ "$each" != srun ] || continue
  define "${each#*.}_binds" under "$each" binds
  define "${each#*.}_takes_a_pbs_job" under "$each" takes_a_pbs_job
done
define local_runs_parts under local runs_parts
define srun_takes_the_allocation under srun takes_the_allocation
define others_run_in_a_slurm_allocation under srun others_run_in_the_allocation
define mpirun_keeps_the_users_settings under mpirun keeps_the_users_settings
