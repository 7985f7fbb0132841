# shellcheck shell=bash
# The progress thread, and the calls that must not wait for their target. Nothing here is timed: an
# operation that fails to advance leaves its job waiting.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together '.*_rests_.*|.*_starts_.*|.*_plugin_.*'
# The thread races with the program here.
runs alone 'operations_advance_over_(basic|ucx)'

# background WAY PES [VARIABLE=VALUE]... [--threads] CASE...
background() {
  local way=$1 pes=$2
  shift 2
  while [[ $1 == *=* ]]; do
    export "${1?}"
    shift
  done
  rm -f event_*
  job "$way" 0 "$pes" "$BIN/background" "$@"
  count "$pes" out "checks passed"
}

# ---- Operations advance, and callbacks wait for the program ----

for way in basic ucx pmix_ucx mpi; do
  define "operations_advance_over_$way" background "$way" 3 one_absent all_absent
done
define short_calls_starve_nothing background basic 2 busy
define operations_advance_with_threads background basic 2 --threads one_absent all_absent
define operations_advance_without_cma background basic 2 SYSTOLE_MCA_channel_basic_cma=0 \
  one_absent all_absent
define operations_advance_in_mpis_collectives background mpi 2 SYSTOLE_MCA_coll=mpi \
  one_absent all_absent
define operations_advance_when_checked background basic 2 SYSTOLE_MCA_base_check=1 \
  one_absent all_absent

beside_mpi() {
  needs_components mpi
  if [ "$1" = basic ]; then
    open_mpi_over_shared_memory
    among 0 0 oshrun -n 2 --bind-to none "$BIN/mpi/in_flight"
  else
    job "$1" 0 2 "$BIN/mpi/in_flight"
  fi
  count 2 out "checks passed"
}
for way in basic pmix_ucx mpi; do define "a_wait_in_mpi_over_$way" beside_mpi "$way"; done

# ---- The thread's life ----

define the_thread_starts_when_needed background basic 2 starts restart starts
for way in basic ucx; do define "the_thread_rests_over_$way" background "$way" 2 rests; done

fails() {
  job "$1" 3 2 "$BIN/background" fails
  lacks err SIG
}
for way in basic ucx pmix_ucx mpi; do define "a_status_is_kept_over_$way" fails "$way"; done

# ---- Plugins ----

# witnessed CALLER ARGUMENT OF BACKGROUND...
witnessed() {
  SYSTOLE_MCA_base_component_path=$BIN/plugins/witness background "${@:2}"
  count 2 out "witness: called by the $1"
}
define a_plugin_without_the_flag_is_left_alone witnessed "program alone" basic 2 linger
define a_plugin_with_the_flag_is_called witnessed "progress thread" basic 2 \
  SYSTOLE_MCA_channel_witness_concurrent=1 one_absent
define a_plugin_in_a_job_with_threads_is_called witnessed "progress thread" basic 2 \
  --threads one_absent

# over_ucx_with PLUGIN PROGRAM [ARGUMENT]...
over_ucx_with() {
  needs_components ucx
  local choice=(--mca base_component_path "$BIN/plugins/$1") framework
  for framework in rma atomic channel; do choice+=(--mca "$framework" ^basic); done
  UCX_TLS=tcp,self UCX_NET_DEVICES=lo expect 0 oshrun -n 2 "${choice[@]}" "$BIN/$2" "${@:3}"
  count 2 out "checks passed"
}

# Here the thread runs all the same, to serve peers.
test_a_plugin_over_ucx_is_left_alone() {
  over_ucx_with witness background linger
  count 2 out "witness: called by the program alone"
}

# The plugin has no fetch_nbi, so ucx's would bypass it.
test_an_older_plugin_sees_nonblocking_fetches() {
  export SYSTOLE_MCA_atomic_probe_priority=100 SYSTOLE_MCA_atomic_probe_behaviour=older
  over_ucx_with probe background fetches
  count 2 out "after 10 fadds"
}

# ---- A target that is stopped ----

define calls_return_over_ucx background ucx 2 stopped
# Between hosts, because within one the native bitwise operations are loops of compare-and-swap.
define calls_return_over_native_ucx background pmix_ucx 2 SYSTOLE_MCA_{rma,atomic}_ucx_path=native \
  stopped
define calls_return_over_mpi background mpi 2 SYSTOLE_MCA_{rma,atomic}_mpi_method=messages stopped
