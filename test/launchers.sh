# shellcheck shell=bash
# For the tests that run under Open MPI's launchers, always in a private network.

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
