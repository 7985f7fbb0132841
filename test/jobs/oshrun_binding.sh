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
