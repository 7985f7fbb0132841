# shellcheck shell=bash
# The mpi component, libsystole-mpi, and oshcc on programs that use MPI. The jobs start under Open
# MPI's mpirun, and stay on loopback.

# shellcheck source=test/open_mpi.sh
. "$SOURCE/open_mpi.sh"

with_mpi() {
  [ -e "$PREFIX/lib/systole/impl_mpi.so" ] || skip "Systole was built without MPI"
  mpirun --version 2>&1 | grep -q "Open MPI" || skip "needs Open MPI's mpirun"
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  open_mpi_over_shared_memory
  export {OMPI,PRTE}_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
}

# launched STATUS PES [MPIRUN ARGUMENT]... PROGRAM [ARGUMENT]...
launched() {
  expect "$1" mpirun --oversubscribe --bind-to none -n "${@:2}"
}

passes() {
  launched 0 "$1" ${PRELOAD:+-x "LD_PRELOAD=$BIN/mpi/preload/$PRELOAD.so"} "$BIN/$2" "${@:3}"
  count "$1" out "checks passed"
}

# over WAY COMMAND...: runs the command with the job's data carried in that way.
over() {
  with_mpi
  export SYSTOLE_MCA_{boot,rma,atomic,channel}=mpi
  case $1 in
    windows) export SYSTOLE_MCA_rma_mpi_method=windows ;;
    messages) export SYSTOLE_MCA_rma_mpi_method=messages ;;
    collectives) export SYSTOLE_MCA_rma_mpi_method=messages SYSTOLE_MCA_coll=mpi ;;
    tcp) export OMPI_MCA_btl=self,tcp ;;
    # Open MPI 4's only windows that need no network hardware and have working atomics.
    pt2pt)
      mpirun --version | grep -qF ") 4." || skip "only Open MPI 4 has osc/pt2pt"
      export PRELOAD=single OMPI_MCA_osc=pt2pt SYSTOLE_MCA_{rma,atomic}_mpi_method=windows
      ;;
    no_thread) export PRELOAD=single SYSTOLE_MCA_rma_mpi_method=messages ;;
  esac
  "${@:2}"
}

# ---- The SPMD suite ----

# suite WAY PATTERN: those of its tests whose whole names match.
suite() {
  local way=$1 pattern=$2 name
  for name in "${suite_names[@]}"; do
    if [[ $name =~ ^($pattern)$ ]]; then define "${way}_$name" over "$way" "suite_$name"; fi
  done
}

# shellcheck source=test/jobs/shmem.sh
. "$SOURCE/jobs/shmem.sh"
# shellcheck source=test/jobs/coll.sh
. "$SOURCE/jobs/coll.sh"
mapfile -t functions < <(compgen -A function test_)
eval "$(declare -f "${functions[@]}" | sed s/^test_/suite_/)"
unset -f "${functions[@]}"
suite_names=("${functions[@]#test_}")

runs on_one_cpu '.*'
runs together '.*_at_the_end.*|.*_librar.*|global_exit_.*|failed|all_return_.*|returned_.*'
runs together 'one_message_.*|small_receive.*|a_(peer|host|job|running|world)_.*|oshc.*|pkg_config_.*'
# Races between the PEs, or with the progress thread.
runs alone '(messages|windows)_(ordering|threads|locks)_on_.|windows_atomics_on_2|serves_peers_.*'

one_sided="rma|atomics|waits|locks|ordering|threads"
suite messages '.*_on_3|channel_packet_over_4_gib'
suite windows "($one_sided|heap|reinit|queries)_on_2|(rma|ordering)_on_3"
suite tcp '(rma|waits|locks|channel|defaults|reinit)_on_2|(rma|atomics|queries|channel)_on_1'
suite collectives '(defaults|team_collectives|active_sets)_on_[15]|(defaults|teams|threads|reinit)_on_2|coll_ranges.*'
suite pt2pt '(atomics|locks|waits)_on_2'
suite no_thread '(rma|locks|waits|ordering)_on_2'
define profiling over messages passes 2 profiling
define crowd over messages passes 12 crowd

# alone FRAMEWORK PROGRAM
alone() {
  with_mpi
  export "SYSTOLE_MCA_$1=mpi" SYSTOLE_MCA_base_verbose=1
  passes 2 "$2"
  outcome "$1" mpi "[0-9]+" selected
}
define rma_alone alone rma ordering
define atomic_alone alone atomic atomics
define channel_alone alone channel channel
define coll_alone alone coll coll

huge() {
  needs_memory 12
  passes 2 mpi/huge "$1"
}
define access_over_2_gib_by_windows over windows huge access
define access_over_2_gib_by_messages over messages huge access
define collectives_over_2_gib over collectives huge collectives

# ---- Windows or messages ----

for way in windows messages tcp; do define "serves_peers_over_$way" over "$way" passes 2 mpi/service; done

windows_are_refused() {
  SYSTOLE_MCA_rma_mpi_method=windows launched 1 2 "${@:2}" "$BIN/calls"
  count 1 err "rma_mpi_method is windows, but $1"
}

test_windows_that_cannot_be_made_are_an_error_only_when_forced() {
  over tcp export OMPI_MCA_osc=sm
  windows_are_refused "MPI_Win_create failed"
  passes 2 calls
}

test_windows_that_would_pin_the_heap_are_not_used() {
  over auto windows_are_refused "MPI makes a window's memory resident" \
    -x "LD_PRELOAD=$BIN/mpi/preload/pinning.so"
  PRELOAD=pinning passes 2 mpi/service
}

test_pes_with_different_methods_get_an_error() {
  over auto launched 1 1 "$BIN/calls" : -n 1 env SYSTOLE_MCA_rma_mpi_method=messages "$BIN/calls"
  count 1 err "rma_mpi_method must be the same on all PEs"
}

# ---- Starting ----

test_a_job_without_mpi_does_not_load_it() {
  with_mpi
  LD_DEBUG=files expect 0 oshrun -n 2 "$BIN/calls"
  has err mca_mpi.so
  lacks err libmpi
  LD_DEBUG=files expect 0 "$BIN/calls"
  lacks err libmpi
}

test_a_running_mpi_starts_the_job() {
  with_mpi
  SYSTOLE_MCA_base_verbose=1 passes 3 mpi/orders mpi shmem
  outcome boot mpi 80 selected
  outcome rma basic 50 selected
}

test_waits_advance_the_programs_own_sends() {
  with_mpi
  passes 2 mpi/pending_send
}

test_a_world_that_is_not_the_job_is_declined() {
  with_mpi
  export SYSTOLE_MCA_rma=mpi
  expect 1 oshrun --launcher local -n 2 "$BIN/calls"
  has err "mpi: declined: MPI's launcher did not start this job"
  expect 1 oshrun --launcher local -n 2 "$BIN/mpi/orders" mpi shmem
  has err "mpi: declined: MPI_COMM_WORLD is not the job" "is rank 0 of 1"
}

test_threads_need_an_mpi_that_allows_them() {
  over no_thread launched 1 1 -x "LD_PRELOAD=$BIN/mpi/preload/single.so" "$BIN/threads"
  has err "SHMEM_THREAD_MULTIPLE needs MPI_THREAD_MULTIPLE"
}

# ---- The orders of initializing and finalizing ----

for first in mpi shmem; do
  for last in mpi shmem again implicit; do
    define "${first}_first_and_${last}_at_the_end" over auto passes 2 mpi/orders "$first" "$last"
  done
done

# Here boot/pmix starts the job, if it is installed, and the data components start MPI.
any_boot() {
  unset SYSTOLE_MCA_boot
  "$@"
}
for last in mpi shmem again; do
  define "any_boot_and_${last}_at_the_end" over auto any_boot passes 2 mpi/orders shmem "$last"
done

define shmem_init_starts_mpi over auto any_boot passes 3 mpi/no_init

test_shmem_init_starts_mpi_under_oshrun() {
  with_mpi
  expect 0 oshrun -n 2 "$BIN/mpi/no_init"
  count 2 out "checks passed"
}

define order_that_needs_no_library over auto passes 2 mpi/orders_alone mpi shmem

needs_the_library() {
  launched 1 2 "$BIN/mpi/orders_alone" "$1" "$2"
  has err "$3" -lsystole-mpi
}
define mpi_ends_first_without_the_library over auto needs_the_library mpi mpi \
  "MPI_Finalize was called while OpenSHMEM still runs"
for last in mpi shmem; do
  define "shmem_first_and_${last}_at_the_end_without_the_library" over auto needs_the_library \
    shmem "$last" "call MPI_Init before shmem_init"
done

# ---- Ending ----

# ends STATUS HOW WHERE [TEXT]
ends() {
  LIMIT=20 launched "$1" 3 "$BIN/ending" "$2" "$3"
  count $(($# > 3)) err "systole: error"
  has err "${@:4}"
}

global_exit() {
  ends "$1" "global_exit_$1" "$2"
  count 3 log "logged by"
}
define global_exit_0 over auto global_exit 0 busy
define global_exit_7 over auto global_exit 7 barrier
define failed over auto ends 3 fail barrier
define all_return_from_main over auto ends 0 return nowhere
define returned_during_barrier over messages ends 1 return barrier "PE 2 is exiting"
define returned_during_mpi_barrier over collectives ends 1 return barrier "PE 2 is exiting"

# refused MISTAKE TEXT
refused() {
  launched 1 3 "$BIN/misuse" "$1"
  count 1 err "systole: error"
  has err "$2"
}
define one_message_for_many_errors over auto refused all_at_once "PE 99"
define small_receive over auto refused small_receive \
  "40 bytes from PE 0 is larger than its receive of 8 bytes"
define small_receive_of_large over auto refused small_receive_of_large \
  "1000000 bytes from PE 0 is larger than its receive of 24 bytes"

# ---- Several hosts ----

# across STATUS HOSTS PROGRAM [ARGUMENT]...: four PEs, with basic within a host and mpi between.
# $MEANWHILE runs beside them, once one has printed.
across() {
  with_mpi
  "$SOURCE/hosts.sh" 2 true || exit
  unset {OMPI,PRTE}_MCA_oob_tcp_if_include OMPI_MCA_btl_tcp_if_include
  export OMPI_MCA_btl=self,vader,tcp SYSTOLE_MCA_{rma,atomic,channel}=basic,mpi
  # shellcheck disable=SC2016 # for the inner shell
  expect "$1" "$SOURCE/hosts.sh" 2 bash -c '
    (until [ -s out ]; do sleep 0.1; done; eval "${MEANWHILE-}") & exec "$@"' _ \
    oshrun -n 4 --host "$2" --bind-to none "$BIN/$3" "${@:4}"
}

mixed() {
  across 0 h1:2,h2:2 "$@"
  count 4 out "checks passed"
}
for program in atomics ordering locks; do define "mixed_$program" mixed "$program"; done
define mixed_hybrid mixed mpi/orders mpi mpi

test_a_peer_that_computes_is_not_lost() {
  SYSTOLE_MCA_base_peer_timeout=2 mixed mpi/absent 4
}

test_a_host_that_is_cut_off_is_named() {
  # Open MPI's mpirun would wait for the daemon that it can no longer reach.
  export MEANWHILE="'$SOURCE/hosts.sh' --cut h2; until grep -q 'does not answer' err; do sleep 0.1; done
    ip link set to-h2 master switch"
  SYSTOLE_MCA_base_peer_timeout=2 LIMIT=40 across 1 h1:2,h2:2 mpi/absent 100
  has err "PE 3 on host h2 does not answer" base_peer_timeout
}

# ---- Building ----

needed() { readelf -d "$1" | grep NEEDED >out; }

# links COMMAND...: it builds a program in which MPI can end first.
links() {
  expect 0 "$@" -o orders
  BIN=$PWD over auto passes 1 orders shmem mpi
}

test_oshcc_links_mpi_only_to_a_program_that_uses_it() {
  with_mpi
  expect 0 oshcc -Wl,--no-as-needed "$SOURCE/spmd/calls.c"
  needed a.out
  has out libsystole.so
  lacks out mpi
}

test_oshcxx_builds_a_program_that_uses_mpi() {
  with_mpi
  links oshc++ -x c++ "$SOURCE/mpi/orders.c"
}

test_oshcc_takes_the_flags_of_mpicc() {
  with_mpi
  # shellcheck disable=SC2046 # the flags are separate words
  links oshcc $(mpicc --showme:compile) "$SOURCE/mpi/orders.c" $(mpicc --showme:link)
}

test_oshcc_runs_mpicc() {
  with_mpi
  SYSTOLE_CC=mpicc links oshcc "$SOURCE/mpi/orders.c"
}

test_pkg_config_builds_a_program() {
  with_mpi
  # shellcheck disable=SC2046 # the flags are separate words
  links cc "$SOURCE/mpi/orders.c" \
    $(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs systole-mpi)
}
