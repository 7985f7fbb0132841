# shellcheck shell=bash
# The network components on an emulated Soft-RoCE card. A boot is slow, so each runs several jobs.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'

# in_guest FUNCTION [ARGUMENT]...
in_guest() {
  set -o pipefail
  # shellcheck disable=SC2016 # for the guest's shell
  "$SOURCE/rdma.sh" bash -c 'set -e; . "$SOURCE/lib.sh"; . "$SOURCE/jobs/rdma.sh"; prepare; "$@"' _ "$@" 2>&1 | cat
}

prepare() {
  export LIMIT=150 SHMEM_SYMMETRIC_SIZE=64M
  # To pin UCX's usual queues takes the emulator ten seconds in each job.
  export UCX_MODULES=ib UCX_IB_{RX,TX}_QUEUE_LEN=128 UCX_IB_{RX,TX}_BUFS_GROW=128 UCX_UD_VERBS_RX_QUEUE_LEN_INIT=64
  quick_open_mpi
}

# passes_by PROVIDER ARGUMENT...: two PEs that share no memory.
passes_by() {
  expect 0 oshrun -n 2 --oversubscribe --mca rma "$1" --mca atomic "$1" --mca channel "$1" "${@:2}"
  count 2 out "checks passed"
  [ ! -s err ] || fail "there is a message"
}

# sample PROVIDER [PROGRAM]...
sample() {
  local program
  for program in constants threads "${@:2}"; do passes_by "$1" "$BIN/$program"; done
}

# mixed WINNER: shared memory within two hosts, and the default between them.
mixed() {
  expect 0 oshrun --bind-to none --host h1:2,h2:1 --mca base_verbose 1 "$BIN/hosts" aab
  count 3 out "checks passed"
  outcome rma "$1" '[0-9]+' "next in line"
  lacks err "over TCP"
}

# locks_too_little PROVIDER KIB TEXT
locks_too_little() {
  expect 1 oshrun -n 2 --mca rma "$1" setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock \
    bash -c "ulimit -l $2 && exec '$BIN/constants'"
  one_error "$3" "raise ulimit -l"
}

ucx_rc() {
  export UCX_TLS=rc_verbs,ud_verbs,self
  sample ucx ordering
  mixed ucx
  locks_too_little ucx 8192 "UCX needs"
}

ucx_ud() {
  export UCX_TLS=ud_verbs,self
  sample ucx
  mixed ucx
  UCX_TLS=tcp,self expect 0 oshrun -n 2 --mca rma ucx --mca channel ucx "$BIN/calls"
  count 1 err "communicates over TCP, although this host has the fabric device rxe0"
}

# Without its module for verbs, UCX has only TCP.
ofi_verbs() {
  sample ofi ordering
  UCX_MODULES=none mixed ofi
  locks_too_little ofi 8192 "libfabric needs"
  # The receiver has enough to start, but not for the packet.
  # shellcheck disable=SC2016 # for each PE's shell
  expect 1 oshrun -n 2 --mca rma ofi --mca channel ofi bash -c '[ "$SYSTOLE_PE" = 1 ] || exec "$@"
    ulimit -l 250000 && exec setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock "$@"' _ "$BIN/flood" 1 $((128 << 20)) 0
  one_error "cannot register a buffer" "raise ulimit -l"
}

mpi() {
  export OMPI_MCA_{pml,osc}=ucx OMPI_MCA_pml_ucx_{tls,devices}=any OMPI_MCA_btl=self
  UCX_TLS=rc_verbs,ud_verbs,self sample mpi
  UCX_TLS=rc_verbs,ud_verbs,self SYSTOLE_MCA_rma=basic,mpi SYSTOLE_MCA_atomic=basic,mpi SYSTOLE_MCA_channel=basic,mpi mixed mpi
  # A site whose MPI alone drives the fabric. This one uses TCP, which Systole cannot tell.
  unset OMPI_MCA_osc
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp UCX_MODULES=none SYSTOLE_MCA_rma_ofi_provider=net mixed mpi
}

# boots FUNCTION COMPONENT...
boots() {
  needs_components pmix "${@:2}"
  in_guest "$1"
}
define ucx_rc boots ucx_rc ucx
define ucx_ud boots ucx_ud ucx
define ofi_verbs boots ofi_verbs ofi
define mpi boots mpi mpi ucx ofi
