# shellcheck shell=bash
# systole/schedule.h over each sched and channel component, and active-schedule.h.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together '(active_)?refuses_.*|.*_examples?_.*|a_stuck_.*'
runs alone 'random_on_2|cases_on_2'

# with [PARAMETER=VALUE]... COMMAND...
with() {
  while [[ $1 == *=* ]]; do
    needs_components_in "${1#*=}"
    export "SYSTOLE_MCA_$1"
    shift
  done
  "$@"
}

needs_components_in() {
  if [[ $1 =~ ^(mpi|ucx)$ ]]; then needs_components "$1"; fi
}

# isolated STATUS PES PROGRAM [ARGUMENT]...: for jobs that use MPI or UCX, in a private network.
isolated() {
  quick_open_mpi
  among 0 "$1" oshrun -n "${@:2}"
}

passes_isolated() {
  isolated 0 "$1" "$BIN/$2" "${@:3}"
  count "$1" out "checks passed"
}

# ---- Native schedules ----

for pes in 1 2 3 5; do define "random_on_$pes" passes "$pes" schedule_random "$pes"; done
define random_through_channel_basic with sched_basic_single_copy=0 passes 3 schedule_random 11
define random_with_short_runs_packed with sched_basic_pack_below=32 passes 2 schedule_random 15
for component in ucx mpi; do
  define "random_through_channel_$component" \
    with sched_basic_single_copy=0 "channel=$component" passes_isolated 3 schedule_random 12 6
done
define random_on_sched_mpi with sched=mpi passes_isolated 3 schedule_random 13 10

define random_in_device_memory with device=basic passes 3 schedule_random 16 5 device
define random_in_device_memory_on_sched_mpi \
  with device=basic sched=mpi passes_isolated 2 schedule_random 17 3 device

test_random_on_two_hosts() {
  over ucx
  among 2 0 oshrun -n 3 --host h1:2,h2:1 "$BIN/schedule_random" 14 6
  count 3 out "checks passed"
}

cases=(faces long completed waits check cxx outlives threads)
for pes in 2 3; do
  define "cases_on_$pes" with base_scratch_size=1m passes "$pes" schedule_cases steady alone many "${cases[@]}"
done
define cases_on_sched_mpi with sched=mpi passes_isolated 2 schedule_cases "${cases[@]}"
define collectives_on_sched_mpi \
  with sched=mpi 'coll_basic_rules=*=recursive_doubling,*=pairwise,*=knomial' \
  passes_isolated 3 coll allreduce inscan alltoalls

refused() {
  expect 1 oshrun -n 2 "$BIN/schedule_cases" "--$1"
  one_error "$2: " "$3"
}

while IFS='|' read -r name function text; do
  define "refuses_$name" refused "$name" "$function" "$text"
done <<'EOF'
options|systole_schedule_create|the options are 6
peer|systole_schedule_append|the peer 99 is out of range
direction|systole_schedule_append|the direction is 3
buffer|systole_schedule_append|the buffer is NULL
overflow|systole_schedule_append|the layout's size overflows
overlap|systole_schedule_append|16 bytes and start 8 bytes apart
append|systole_schedule_append|still running
subblock|systole_layout_subblock|in dimension 1, 3 elements from 3 on do not fit in 5
dimensions|systole_layout_subblock|not 5
other|systole_schedule_commit|passed different schedules
sizes|systole_schedule_commit|(a send of 8 bytes to PE 1) matches item 1 of PE 1, which has 16 bytes
unmatched|systole_schedule_commit|item 2 of PE 1 (a receive of 8 bytes from PE 0) has no match
null|systole_schedule_start|the schedule is NULL
uncommitted|systole_schedule_start|call systole_schedule_commit
stale|systole_schedule_start|from before shmem_finalize
depth|systole_schedule_execute|the depth is -3
self|systole_schedule_execute|at depth 0 the schedule deadlocks: item 0
restart|systole_schedule_execute|still running
in_hook|systole_schedule_wait|one of the schedule's own hooks
left|systole_schedule_wait|PE 1
free|systole_schedule_free|still running: item 0 (a send of 8 bytes
finalize|shmem_finalize|a schedule is still running
EOF

test_a_stuck_schedule_names_its_item() {
  expect 1 oshrun -n 2 --mca base_hang_timeout 1 "$BIN/schedule_cases" --stuck
  has err systole_schedule_execute \
    "for item 0 (a send of 8 bytes to PE 1), whose match is item 1 there; 1 of 2 items have started"
}

test_runs_hooks_and_transfers_are_traced() {
  with base_trace=trace.json base_check=1 passes 2 schedule_cases waits
  has trace.json '"systole_schedule_start"' '"pre hook of item 0"' '"send item 0"' '"receive item 0"' \
    '"received"'
}

test_the_native_examples_run() {
  expect 0 oshcc -Wall -Wextra -Werror "$SOURCE/../contrib/examples/halo.c" -o halo
  expect 0 oshrun -n 6 ./halo
  count 6 out ": 0 wrong cells"
  expect 0 oshc++ -std=c++20 -Wall -Wextra -Werror "$SOURCE/../contrib/examples/pipeline.cpp" -o pipeline
  expect 0 oshrun -n 3 ./pipeline
  count 3 out "sum 4950000"
  has out "The least depth that works on all PEs is 1"
}

test_the_manual_quotes_the_examples_as_they_are() {
  # shellcheck disable=SC2016 # the fence of a code block
  sed -nE '/^```(c|cpp)$/,/^```$/p' "$SOURCE/../docs/schedules.md" | grep -v '^```' >quoted
  cat "$SOURCE"/../contrib/examples/{pipeline.cpp,active.c} >examples
  [ -s quoted ] || fail "the manual has no code"
  if grep -vxFf examples quoted >out; then fail "these lines are in no example"; fi
}

# ---- active-schedule.h ----

active() {
  needs_components mpi
  "$@"
}

define active_on_3 active passes_isolated 3 mpi/active 1 long
test_active_with_another_tag_under_sched_basic() {
  active with sched=basic sched_mpi_tag=77 base_verbose=1 passes_isolated 2 mpi/active 2
  has err "sched mpi: selected for active-schedule.h" "names none that works on MPI"
}
test_active_runs_each_hook_once_after_one_throws() {
  needs_components mpi
  expect 0 oshc++ -Wall -Werror "$SOURCE/mpi/active_throws.cpp" -o throws
  isolated 0 1 ./throws
  has out "ABaC!b." "ABaCb!c." "AaBbCcDd."
}
for component in basic mpi; do
  define "beside_mpi_on_sched_$component" \
    active with "sched_${component}_priority=60" passes_isolated 3 mpi/schedule_beside
done

active_refused() {
  isolated 1 "${RANKS:-1}" "$BIN/mpi/active" "$1"
  one_error "${@:2}"
}

while IFS='|' read -r name function text; do
  define "active_refuses_$name" active active_refused "--$name" "$function: " "$text"
done <<'EOF'
early|active_schedule_append|before MPI_Init
comm|active_schedule_append|MPI_COMM_NULL
peer|active_schedule_append|the peer 99 is out of range
direction|active_schedule_append|the direction is 0
depth|active_schedule_execute|the depth is -2
restart|active_schedule_start|still running
free|active_schedule_free|still running: a receive
EOF
# On two ranks, because Open MPI does not notice it within one.
test_active_refuses_a_long_message() {
  RANKS=2 active active_refused --truncated "MPI failed on a receive of 1 elements from rank 1"
}
define active_refuses_to_run_without_its_component \
  active with 'sched=^mpi' active_refused 1 "no sched component" "mpi: left out by sched = '^mpi'"

test_the_active_example_runs_as_c_and_cxx() {
  needs_components mpi
  local flags example=$SOURCE/../contrib/examples/active.c
  read -ra flags < <(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs systole-mpi)
  expect 0 c++ -x c++ -std=c++11 -Wall -Werror "$example" -o active "${flags[@]}"
  expect 0 cc -std=c99 -Wall -Wextra -pedantic -Werror "$example" -o active "${flags[@]}"
  isolated 0 2 ./active
  has out "rank 0 got 1" "rank 1 got 0"
}
