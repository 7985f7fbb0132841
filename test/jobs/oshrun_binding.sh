# shellcheck shell=bash
# oshrun binds PEs to CPUs.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'

# placed TOPOLOGY CPUS WANTED ARGUMENT...: the PEs' CPUs, in order, on a made-up machine.
placed() {
  local topology=$1 cpus=$2 wanted=$3
  shift 3
  [ "$(taskset -c 0,1 nproc 2>/dev/null)" = 2 ] || skip "needs CPUs 0 and 1"
  HWLOC_SYNTHETIC=$topology expect 0 taskset -c "$cpus" oshrun --tag-output "$@" \
    sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status
  [ "$(sort out | cut -d' ' -f2 | xargs)" = "$wanted" ] || fail "the PEs are not on $wanted"
}

define binds_a_pe_to_each_core placed "core:2 pu:1" 0,1 "0 1"
define binds_within_the_given_cpus placed "core:2 pu:1" 1 "1"
define binds_with_spare_cores placed "core:2 pu:1" 0,1 "0-1" -n 1
define binds_by_core_not_thread placed "core:1 pu:2" 0,1 "0-1"
define binds_to_threads_when_cores_run_out placed "core:1 pu:2" 0,1 "0 1" -n 2
define binds_nothing_when_crowded placed "core:2 pu:1" 0,1 "0-1 0-1 0-1" -n 3
define binds_in_turn_when_told placed "core:2 pu:1" 0,1 "0 1 0" -n 3 --bind-to core
define binds_nothing_when_told placed "core:2 pu:1" 0,1 "0-1 0-1" -n 2 --bind-to none

two_sockets="pack:2 core:1 pu:1"
two_nodes="pack:1 numa:2 core:1 pu:1"
define binds_to_sockets_in_blocks placed "$two_sockets" 0,1 "0 0 1 1" -n 4 --bind-to socket
define binds_to_a_whole_socket placed "$two_nodes" 0,1 "0-1 0-1" --bind-to package
define binds_to_numa_nodes placed "$two_nodes" 0,1 "0 0 1" -n 3 --bind-to numa
define binds_to_a_thread placed "core:1 pu:2" 0,1 "0" --bind-to hwthread
define maps_by_socket_in_turn placed "$two_sockets" 0,1 "0 1 0 1" -n 4 --map-by socket
define maps_by_core placed "core:2 pu:1" 0,1 "0" -n 1 --map-by core
define maps_by_thread placed "core:1 pu:2" 0,1 "0 1" --map-by hwthread
define maps_a_number_to_each_socket placed "$two_sockets" 0,1 "0 0 1 1" --map-by ppr:2:socket
define maps_within_the_given_cpus placed "$two_sockets" 1 "1 1" --map-by ppr:2:socket
define binds_to_several_cores placed "core:2 pu:1" 0,1 "0-1" --cpus-per-proc 2
define binds_to_just_so_many_cores placed "core:2 pu:1" 0,1 "0" -n 1 --map-by slot:PE=1

test_refuses_more_cores_than_there_are() {
  HWLOC_SYNTHETIC="core:2 pu:1" refused 1 "cannot give 4096 cores to each of 2 PEs" \
    -n 2 --cpus-per-proc 4096 true
}

test_reports_bindings() {
  placed "core:2 pu:1" 0,1 "0 1" --report-bindings
  has err "PE 0 is on $(uname -n), CPUs 0" "PE 1 is on $(uname -n), CPUs 1"
}
