# shellcheck shell=bash
# shellcheck disable=SC2016 # other shells, and jq, expand what is in single quotes
# The hang report, base_check, base_trace, base_stats and merged messages.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
# These count the PEs that do something at about the same time.
runs alone 'once_.*'

job=$BIN/debugged
export SHMEM_SYMMETRIC_SIZE=32M
quick_open_mpi

# on BOOT: jobs on several hosts start through this component. mpi_single is MPI without threads.
on() {
  if [ "$1" = pmix ]; then over ucx; else over mpi; fi
  export SYSTOLE_MCA_boot=${1%_single}
  run=(oshrun --bind-to none --host "h1:2,h2:2")
  [ "$1" != mpi_single ] || run+=(env "LD_PRELOAD=$BIN/mpi/preload/single.so")
}

# --- base_hang_timeout

test_hang_table() {
  expect 1 oshrun -n 11 --mca base_hang_timeout 1 "$job" every_way
  one_error "a wait has lasted 1 s (base_hang_timeout)"
  row 0-1 shmem_barrier_all "on SHMEM_TEAM_WORLD; never arrived: PEs 2-10"
  row 2 shmem_long_wait_until "until flag >= 42; it is 3"
  row 3 shmem_set_lock "for the lock lock, behind PE 4"
  row 4 "no wait" "computing outside the library"
  row 5 "no wait" "stopped by a signal or a debugger"
  row 6 systole_iallreduce "on the team of PEs 6-7 (4 elements of int64, max); never arrived: PE 7"
  row 7 systole_recv "with PE 1, tag 77"
  row 8 shmem_long_wait_until "until heap+8 != 0; it is 0"
  row 8 shmem_long_wait_until_any "[thread helper] with 2 of 2 conditions not met:"
  has err "until flags+8 > 0; it is 0"
  row 9 shmem_team_split_strided "for the team of PEs 9-10; never arrived: PE 10"
  row 10 "no wait" "asleep or blocked outside the library"
}

test_hang_names_only_members() {
  expect 1 oshrun -n 4 --mca base_hang_timeout 1 "$job" grid
  row 2 shmem_team_sync "on the team of PEs 0,2; never arrived: PE 0"
  row 3 shmem_team_sync "on the team of PEs 1,3; never arrived: PE 1"
}

test_hang_at_start() {
  expect 1 oshrun -n 3 --mca base_hang_timeout 1 \
    sh -c '[ "$SYSTOLE_PE" != 1 ] || exec sleep 100; exec "$0"' "$job"
  row 0,2 shmem_init "for the whole job; never arrived: PE 1"
  row 1 "no wait" "has not called shmem_init"
}

test_hang_at_the_end() {
  expect 1 oshrun -n 3 --mca base_hang_timeout 1 "$job" late
  row 1-2 shmem_finalize "for the whole job; never arrived: PE 0"
}

test_suspension_is_no_hang() {
  expect 0 sh -c '"$@" & until [ -e ready ]; do sleep 0.05; done
    sleep 0.1; pes=$(pgrep -P $! -x debugged)
    kill -STOP $pes; sleep 3.2; kill -CONT $pes; sleep 0.5; touch go; wait $!' \
    _ oshrun -n 2 --mca base_hang_timeout 3 "$job" pe_0
}

test_hang_amid_traffic() {
  expect 1 oshrun -n 2 --mca base_hang_timeout 1 "$job" busy
  row 0 shmem_long_wait_until "until flag == 42; it is 3"
}

test_hang_under_base_check_leaves_a_trace() {
  expect 1 oshrun -n 4 --mca base_hang_timeout 1 --mca base_check 1 --mca base_trace t.json "$job" pe_0
  row 2-3 shmem_barrier_all "on SHMEM_TEAM_WORLD; never arrived: PEs 0-1"
  traced '[.[] | select(.name == "shmem_long_p") | .pid] | sort' "[0,1,2,3]"
  traced '[.[] | select(.name == "shmem_long_wait_until (unfinished)") | .pid]' "[1]"
}

test_hang_in_a_schedule() {
  expect 1 oshrun -n 2 --mca base_hang_timeout 1 "$job" stuck_schedule
  has err "systole_schedule_execute  for item 0 (a send of 512 bytes to PE 1)"
}

test_hang_in_dataflow() {
  expect 1 oshrun -n 2 --mca base_hang_timeout 1 "$job" stuck_dataflow
  row 0 prt_vsa_run "while its workers are busy"
  row 1 prt_vsa_run "with 1 VDP that cannot fire"
  has err "worker 0 is in a firing of"
}

hang_on_hosts() {
  on "$1"
  among 2 1 "${run[@]}" --mca base_hang_timeout 2 "$job" stopped
  one_error "a wait has lasted 2 s"
  row 0 "no wait" "computing outside the library"
  row 1 shmem_long_wait_until "until flag == 42; it is 3"
  row 2 shmem_barrier_all "on SHMEM_TEAM_WORLD; never arrived: PEs 0-1,3"
  row 3 "no wait" "stopped by a signal or a debugger"
}
for boot in pmix mpi; do define "hang_through_$boot" hang_on_hosts "$boot"; done

# --- SIGUSR1

# Runs its arguments, asks for two tables, and then lets PE 0 go on.
ask_twice='
  "$@" & launcher=$!
  until [ -e ready ]; do sleep 0.05; done
  for tables in 1 2; do
    kill -USR1 $launcher
    until [ "$(grep -c "what each PE is doing" err)" -ge $tables ]; do sleep 0.05; done
  done
  touch go
  wait $launcher'

two_tables() {
  count 2 err "what each PE is doing"
  row 0 "no wait" "computing outside the library"
  row 1 shmem_long_wait_until "until flag == 42; it is 3"
  row 2-3 shmem_barrier_all "on SHMEM_TEAM_WORLD; never arrived: PEs 0-1"
  count 4 out "checks passed"
}

test_sigusr1() {
  expect 0 sh -c "$ask_twice" _ oshrun -n 4 "$job" pe_0
  two_tables
}

# Opening the pipe holds oshrun up before it has started anything.
test_sigusr1_before_the_job() {
  mkfifo hosts
  expect 0 sh -c '"$@" & exec 3>hosts; kill -USR1 $!; echo localhost slots=2 >&3; exec 3>&-; wait $!' \
    _ oshrun -n 2 --hostfile hosts "$job"
  count 2 out "checks passed"
}

# The first signal comes as soon as oshrun has a child, when no PE would survive or answer it.
test_sigusr1_while_mpirun_starts() {
  on pmix
  among 2 0 sh -c '"$@" & until pgrep -P $! >/dev/null; do :; done
    until grep -q "what each PE is doing" err; do kill -USR1 $! || exit; sleep 0.02; done
    touch go; wait $!' _ "${run[@]}" "$job" pe_0
  count 4 out "checks passed"
}

sigusr1_on_hosts() {
  on "$1"
  among 2 0 sh -c "$ask_twice" _ "${run[@]}" "$job" pe_0
  two_tables
}
define sigusr1_through_pmix sigusr1_on_hosts pmix
define sigusr1_through_mpi_without_threads sigusr1_on_hosts mpi_single

# --- base_check

checked() { expect "$1" oshrun -n 4 --mca base_check 1 "$job" "${@:2}"; }

test_check_shows_both_calls() {
  local name first second
  while IFS='|' read -r name first second; do
    checked 1 "$name" disagree </dev/null
    one_error "do not match (base_check)" " calls $first" " calls $second"
  done <<-'END'
	routine|shmem_long_fcollect(2 elements)|shmem_barrier_all()
	root|shmem_long_broadcast(4 elements, root 0)|shmem_long_broadcast(4 elements, root 1)
	count|shmem_long_sum_reduce(4 elements of int64, sum)|shmem_long_sum_reduce(5 elements
	type|systole_allreduce(1 element of int64, sum)|systole_allreduce(1 element of uint64, sum)
	operator|systole_inscan(1 element of int64, sum)|systole_inscan(1 element of int64, prod)
	active_set|shmem_broadcast64(1 element, root 0)|shmem_broadcast64(2 elements, root 0)
	wait_all|systole_wait_all(root 0)|systole_wait_all(root
	allgatherv|systole_allgatherv(counts 1 1 1 1, |systole_allgatherv(counts 1 1 2 1,
	alltoallv|systole_alltoallv(elements of 8 bytes) with a count of 2 for PE 2|systole_alltoallv(elements of 8 bytes) with a count of 1 from PE 3
	nonblocking|systole_igather(8 bytes, root 0)|systole_igather(16 bytes, root 0)
	split|shmem_team_split_strided(start 0, stride 1, size 2)|shmem_team_split_strided(start 0, stride 1, size 3)
	split_2d|shmem_team_split_2d(xrange 2)|shmem_team_split_2d(xrange 3)
	malloc|shmem_malloc(100 bytes)|shmem_malloc(101 bytes)
	malloc_0|shmem_malloc(100 bytes)|shmem_finalize() after shmem_malloc(0 bytes)
	calloc|shmem_calloc(80 bytes)|shmem_calloc(88 bytes)
	align|shmem_align(8 bytes, alignment 64)|shmem_align(8 bytes, alignment 128)
	realloc|shmem_realloc(heap+0, 100 bytes)|shmem_realloc(heap+0, 101 bytes)
	free|shmem_free(heap+0)|shmem_free(heap+80)
	finalize|shmem_sync_all()|shmem_finalize()
	END
}

test_check_finds_overruns() {
  local name function text
  while IFS='|' read -r name function text; do
    checked 1 "$name" overrun </dev/null
    one_error "$function: " "$text"
  done <<-'END'
	put|shmem_long_put|40 bytes at offset 0 of a block of the heap, which has 32 bytes
	get|shmem_long_get|32 bytes at offset 8 of a block of the heap, which has 32 bytes
	index|shmem_long_atomic_inc|8 bytes at offset 32
	strided|shmem_long_iput|40 bytes at offset 0
	shrunk|shmem_long_put|which has 24 bytes
	variable|shmem_long_put|72 bytes at offset 0 of the variable flags, which has 64 bytes
	collective|shmem_long_fcollect|64 bytes at offset 0
	any_memory|systole_allgather|64 bytes at offset 0
	packet|systole_send|33 bytes at offset 0
	freed|shmem_long_p|in no allocation
	double_free|shmem_free|is already free
	END
}

test_check_passes_a_correct_program() {
  checked 0 agree
  count 4 out "checks passed"
}

test_aids_must_be_on_everywhere() {
  expect 1 oshrun -n 2 sh -c 'SYSTOLE_MCA_base_check=$SYSTOLE_PE exec "$0"' "$job"
  one_error "PE 1 has 'base_check'"
}

# --- base_trace and base_stats

# traced FILTER RESULT: what jq makes of the events in t.json.
traced() {
  local found
  command -v jq >/dev/null || skip "jq is missing"
  iconv -f UTF-8 -t UTF-16 t.json >/dev/null || fail "the trace is not UTF-8"
  found=$(jq -ac ".traceEvents | $1" t.json) || fail "the trace is not JSON"
  [ "$found" = "$2" ] || fail "$found, not $2, for $1"
}

# Each arrow has two ends, and goes forward in time, but for the error in aligning clocks.
arrows_are_whole() {
  traced '[.[] | select(.ph == "s" or .ph == "f")] | group_by(.id) | map(sort_by(.ph)) |
    length >= '"$1"' and all(map(.ph) == ["f", "s"] and .[0].ts > .[1].ts - '"$2"')' true
}

test_trace() {
  echo stale >t.json
  expect 0 oshrun -n 3 --mca base_trace t.json "$job" twice
  traced '[.[] | select(.name == "process_name") | .args.name] | unique' '["PE 0","PE 1","PE 2"]'
  traced '[.[] | select(.name == "thread_name" and .pid == 1) | .args.name] | unique' \
    '["\"\\\n\ufffd\u00e9\ufffd\ufffd\ufffd","main","symmetric memory"]'
  traced '[.[] | select(.name == "shmem_long_put" and .pid == 2) | .args] | [length, .[0]]' \
    '[4,{"peer":0,"bytes":32}]'
  traced '["shmem_init", "shmem_long_get", "shmem_long_atomic_inc", "shmem_quiet", "systole_isend",
    "shmem_long_wait_until", "shmem_long_sum_reduce", "shmem_finalize"] - map(.name)' '[]'
  arrows_are_whole $((2 * 3 * 9)) 0.001
}

test_trace_has_all_layers() {
  expect 0 oshrun -n 2 --mca base_trace t.json --mca base_check 1 --mca base_stats 1 \
    --mca device basic "$job" layers
  traced '["systole_schedule_execute", "send item 0", "prt_vsa_run", "VDP (1)"] - map(.name)' '[]'
  traced 'map(select(.name == "thread_name") | .args.name) |
    [any(test("^prt ")), any(test("stream"))]' '[true,true]'
  arrows_are_whole 3 0.001
  row 0 1 "sched/basic send 1 512"
}

test_trace_of_a_job_that_ends_early() {
  local how
  for how in error global_exit exit; do
    expect 1 oshrun -n 3 --mca base_trace t.json "$job" "early_$how"
    traced '[.[] | select(.name == "shmem_long_p") | .pid] | sort' "[0,1,2]"
  done
}

test_trace_drops_and_counts() {
  expect 0 oshrun -n 2 --mca base_trace t.json --mca base_trace_size 4k "$job" many
  # Besides the puts, each PE has the name of its row, shmem_init and shmem_finalize.
  traced '(map(select(.name | IN("shmem_long_p", "shmem_init", "shmem_finalize"))) | length) +
    (map(.args.dropped // 0) | add)' 2004
  traced 'map(.args.dropped // 0) | add' "$(sed -n 's/.*has dropped \([0-9]*\) events.*/\1/p' err)"
}

test_trace_that_cannot_be_written() {
  for path in absent/t.json . /dev/full; do
    expect 1 oshrun -n 2 --mca base_trace "$path" "$job"
    one_error "cannot write the trace to " "$path"
    lacks out "checks passed"
  done
}

test_statistics() {
  expect 0 oshrun -n 3 --mca base_stats 1 "$job" traffic
  count 1 err "statistics"
  row 2 0 "rma/basic put 4 88"
  row 2 0 "rma/basic get 2 88"
  row 0 1 "atomic/basic atomic 1 8"
  row 1 2 "channel/basic send 2 200"
  row 1 - "coll/basic allreduce 1 24"
}

# The second host's clock is an hour ahead.
all_aids_on_hosts() {
  on "$1"
  unshare --time true 2>/dev/null || skip "time namespaces are not available"
  among 2 0 "${run[@]}" --mca base_trace t.json --mca base_stats 1 --mca base_check 1 sh -c \
    '[ "$SYSTOLE_PE" -lt 2 ] || exec unshare --time --monotonic 3600 "$0" "$1"; exec "$0" "$1"' \
    "$job" traffic
  row 0 1 "rma/basic put 4 88"
  row 1 2 "rma/$2 put 4 88"
  traced 'map(.ts) | max < 60e6' true
  arrows_are_whole $((4 * 9)) 50000
}
define all_aids_through_pmix all_aids_on_hosts pmix ucx
define all_aids_through_mpi all_aids_on_hosts mpi mpi

# --- Messages

# said STATUS ARGUMENT...: runs four PEs, here or on two hosts.
said() {
  if [ -n "${run+set}" ]; then among 2 "$1" "${run[@]}" "${@:2}"; else expect "$1" oshrun -n 4 "${@:2}"; fi
}

said_once() {
  [ "$1" = basic ] || on "$1"
  said 0 --mca base_chek 1 "$job" warn
  count 3 err "systole: warning"
  has err "did you mean base_check? (the same on 4 PEs: 0-3)" \
    "raise SHMEM_SYMMETRIC_SIZE (the same on 4 PEs: 0-3)" "never completed (the same on 3 PEs: 1-3)"
  said 1 "$job" error
  one_error "PE 99 is out of range" "(the same on 4 PEs: 0-3)"
}
for boot in basic pmix mpi; do define "once_through_$boot" said_once "$boot"; done
