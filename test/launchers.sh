# shellcheck shell=bash
# For the tests that run under other launchers than oshrun, always in a private network.

# shellcheck source=test/open_mpi.sh
. "$SOURCE/open_mpi.sh"

is_built() { [ -e "$PREFIX/lib/systole/mca_$1.so" ]; }

needs_components() {
  local name
  for name in "$@"; do is_built "$name" || skip "the $name component is not built"; done
}

needs_mpirun() {
  local problem
  needs_components pmix
  command -v mpirun >/dev/null || skip "mpirun is missing (Debian's package is openmpi-bin)"
  problem=$("$SOURCE/hosts.sh" 1 true) || skip "$problem"
}

# among HOSTS STATUS COMMAND...: `expect`, with that many test hosts besides the one that it runs on.
among() {
  local hosts=$1 status=$2
  shift 2
  needs_mpirun
  # The test hosts share a kernel, so UCX would find ways between them that real hosts lack.
  # They share the CPUs too, which Open MPI cannot see.
  UCX_TLS=tcp,self OMPI_MCA_mpi_yield_when_idle=1 expect "$status" "$SOURCE/hosts.sh" "$hosts" "$@"
}

# over PROVIDER: from now on, this component connects the hosts.
over() {
  needs_components "$1"
  export SYSTOLE_MCA_rma=basic,$1 SYSTOLE_MCA_atomic=basic,$1 SYSTOLE_MCA_channel=basic,$1
}

# one_error TEXT...: one PE has reported an error.
one_error() {
  count 1 err "systole: error"
  has err "$@"
}

# The ways in which a job can start and communicate. All but the first two span two hosts.
# shellcheck disable=SC2034 # for the files that read this one
ways=(basic ucx pmix_ucx mpi slurm slurm_pmi2 hydra)

# job WAY STATUS PES [VARIABLE=VALUE]... PROGRAM [ARGUMENT]...: `expect`, for a job that runs in
# that way. On two hosts the first has half of the PEs, rounded up.
job() {
  local way=$1 status=$2 pes=$3 run=(oshrun -n "$3" --bind-to none)
  local halves="h1:$(((pes + 1) / 2)),h2:$((pes / 2))"
  shift 3
  quick_open_mpi
  case $way in
    basic) expect "$status" "${run[@]}" env "$@" ;;
    ucx)
      needs_components ucx
      UCX_TLS=tcp,self UCX_NET_DEVICES=lo expect "$status" "${run[@]}" \
        --mca rma ucx --mca atomic ucx --mca channel ucx env "$@"
      ;;
    pmix_ucx | mpi)
      over "${way#*_}"
      [ "$way" != mpi ] || run+=(--mca boot mpi)
      among 2 "$status" "${run[@]}" --host "$halves" env "$@"
      ;;
    prterun | hydra)
      local launcher=${way/hydra/mpiexec.hydra}
      command -v "$launcher" >/dev/null || skip "$launcher is missing"
      over ucx
      among 2 "$status" "${run[@]}" --launcher "$launcher" --host "$halves" env "$@"
      ;;
    slurm | slurm_pmi2)
      local plugin=pmix
      [ "$way" = slurm ] || plugin=pmi2
      under_slurm "$status" srun --mpi=$plugin -N2 -n "$pes" env "$@"
      ;;
    salloc) under_slurm "$status" salloc -Q -N2 -n "$pes" oshrun env "$@" ;;
    *) fail "no job runs '$way'" ;;
  esac
}

# under_slurm STATUS COMMAND...: `expect`, on the login node of a cluster of two.
under_slurm() {
  local problem
  needs_components pmix ucx
  problem=$("$SOURCE/slurm.sh" true) || skip "$problem"
  UCX_TLS=tcp,self expect "$1" "$SOURCE/slurm.sh" "${@:2}"
}
