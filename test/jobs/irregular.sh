# shellcheck shell=bash
# Mailboxes; receives from any sender, the program's own operators and index lists.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together 'refuses_.*|.*_reports?_.*|.*_trace.*'
runs alone '.*_on_2'

# with [PARAMETER=VALUE]... COMMAND...
with() {
  while [[ $1 == *=* ]]; do
    export "SYSTOLE_MCA_$1"
    shift
  done
  "$@"
}

# across COMPONENT PROGRAM [ARGUMENT]...: on hosts of two PEs, one and two.
across() {
  over "$1"
  among 3 0 oshrun -n 5 --bind-to none --host h1:2,h2:1,h3:2 "$BIN/$2" "${@:3}"
  count 5 out "checks passed"
}

for pes in 1 2 3 5; do
  define "cascades_on_$pes" passes "$pes" mailbox "$pes"
  define "packets_operators_and_indices_on_$pes" passes "$pes" irregular
done
for component in ucx ofi mpi; do
  define "cascades_over_$component" across "$component" mailbox 7 3
  define "packets_operators_and_indices_over_$component" across "$component" irregular
done
define cascades_in_little_memory_on_2 with base_mailbox_memory=4k passes 2 mailbox 8
define cascades_in_little_memory_over_ucx with base_mailbox_memory=64k across ucx mailbox 9 3
define cascades_under_base_check with base_check=1 passes 3 mailbox 10 3
define cascades_on_pretended_hosts with "base_component_path=$BIN/plugins/hosts" boot_hosts_map=abacaab \
  base_mailbox_memory=32k passes 7 mailbox 11
define threads_share_a_mailbox_on_2 passes 2 mailbox threads
define memory_stays_bounded passes 3 mailbox bounded
define memory_stays_bounded_over_ucx across ucx mailbox bounded
define device_memory with device=basic passes 2 irregular device
define indices_through_channels with sched_basic_single_copy=0 passes 2 irregular
define indices_on_sched_mpi with sched=mpi across mpi irregular

# Each PE sends an item to every PE, but batches to only 3 neighbours and 7 hosts.
test_32_pes_on_8_hosts_have_10_peers_each() {
  over ucx
  LIMIT=120 among 8 0 oshrun -n 32 --bind-to none --host "$(seq -s, -f 'h%g:4' 8)" --mca base_stats 1 \
    "$BIN/mailbox" all_to_all
  [ "$(awk '$3 == "mailbox" && $4 == "item"' err | wc -l)" = $((32 * 32)) ] || fail "not all items are counted"
  awk '$3 == "mailbox" && $4 == "batch" { to[$1]++; from[$2]++ }
       END { for (pe = 0; pe < 32; pe++) if (to[pe] != 10 || from[pe] != 10) exit 1 }' err ||
    fail "a PE has other than 10 peers"
}

# ---- Mistakes ----

refused() {
  expect 1 oshrun -n 2 "$BIN/$1" mistake "$2"
  has err "$3"
}

while IFS='|' read -r program name text; do
  define "refuses_$name" refused "$program" "$name" "$text"
done <<'END'
mailbox|bad_rank|systole_mailbox_send: PE 7 is out of range
mailbox|bad_size|systole_mailbox_send: the item has 4 bytes, but the mailbox's have 8
mailbox|sizes_differ|here, but differs on another member
mailbox|drain_in_handler|systole_mailbox_drain: called by a mailbox's handler
mailbox|free_undrained|systole_mailbox_free: a mailbox has items that may be unhandled
mailbox|finalize_undrained|shmem_finalize: a mailbox has items that may be unhandled
mailbox|freed_early|this PE has freed
mailbox|destroyed_team|the mailbox's team has been destroyed
irregular|cancel_of_send|systole_cancel: the request is from systole_isend
irregular|no_order|systole_minloc: type 11 has no order
irregular|counts_differ|5000 elements of 8 bytes
irregular|negative_index|entry 2 of the index list is -1
irregular|repeated_index|the index list of a receive has 3 twice
END

define a_hang_report_has_a_full_mailbox refused mailbox never_taken "for PE 1 to take a mailbox's items"
define a_hang_report_has_a_drain refused mailbox absent "systole_mailbox_drain"
define a_hang_report_has_any_sender refused irregular nobody_sends "with any PE, tag 2"

# ---- Traces ----

test_regions_and_layers_in_a_trace() {
  cat >regions.cpp <<-'END'
	#include <systole/trace.h>
	#include <systole/mailbox.hpp>
	long word;
	int main(int argc, char**) {
	  systole_region_begin("before init");
	  shmem_init();
	  {
	    const systole::Region region("a \"quoted\" </name>\n");
	    systole::Mailbox<int> box(SHMEM_TEAM_WORLD, [](int) { shmem_long_p(&word, 1, 0); });
	    box.send(0, 1);
	    box.drain();
	  }
	  for (int i = 0; i < argc; ++i) systole_region_end();
	  shmem_finalize();
	}
	END
  expect 0 oshc++ -std=c++20 regions.cpp -o regions
  names() {
    expect 0 oshrun -n 2 --mca base_trace t.json --mca base_trace_layers "$1" ./regions
    jq -c '.traceEvents[] | select(.ph == "X") | .name' t.json | sort -u >out
  }
  names ""
  has out '"a \"quoted\" </name>\n"' '"mailbox handler"' '"systole_mailbox_drain"' '"shmem_long_p"'
  names regions
  [ "$(grep -v -e shmem_init -e shmem_finalize out)" = '"a \"quoted\" </name>\n"' ] || fail "more than regions"
  names ^rma,regions
  has out '"mailbox handler"'
  lacks out quoted
  lacks out shmem_long_p
  expect 1 oshrun -n 2 --mca base_trace t.json --mca base_trace_layers region ./regions
  has err "base_trace_layers" "among regions, rma"
  expect 1 oshrun -n 2 ./regions once-too-often
  has err "systole_region_end: this thread has begun no region"
}
