# shellcheck shell=bash
# prt.h and systole/dataflow.hpp.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together 'refuses_.*|a_deadlock_.*|.*_example|unread_.*|drawings_.*|an_exit_.*'
runs alone '(balanced_)?(random|engine|typed|devices|streams)_on_[12]'

for pes in 1 2 3 5; do define "random_on_$pes" passes "$pes" dataflow_random; done
for pes in 1 2 4; do
  define "engine_on_$pes" passes "$pes" dataflow_engine
  define "typed_on_$pes" passes "$pes" dataflow_typed
  define "streams_on_$pes" passes "$pes" dataflow_streams
done

balanced() { SYSTOLE_MCA_base_dataflow_balance=1 "$@"; }
define balanced_random_on_2 balanced passes 2 dataflow_random
define balanced_typed_on_1 balanced passes 1 dataflow_typed

# through COMPONENT PROGRAM [ARGUMENT]...: its channel module carries all packets between PEs.
through() {
  needs_components "$1"
  quick_open_mpi
  among 0 0 oshrun -n 3 --mca channel "$1" "$BIN/$2" "${@:3}"
  count 3 out "checks passed"
}
for component in ucx mpi; do
  define "random_through_$component" through "$component" dataflow_random 6
  define "engine_through_$component" through "$component" dataflow_engine
done

for component in ucx ofi mpi; do
  define "streams_through_$component" through "$component" dataflow_streams 15
done

test_random_on_two_hosts() {
  over ucx
  among 2 0 oshrun -n 3 --bind-to none --host h1:2,h2:1 "$BIN/dataflow_random" 6
  count 3 out "checks passed"
}

# With and without libsystole-mpi, which would put MPI_Finalize off.
test_between_mpi_calls() {
  needs_components mpi
  quick_open_mpi
  local program
  for program in dataflow dataflow_alone; do
    among 0 0 mpirun --allow-run-as-root --oversubscribe -n 2 "$BIN/mpi/$program"
    count 2 out "checks passed"
  done
}

# ---- Device VDPs ----

simulated() {
  export SYSTOLE_MCA_device=basic SYSTOLE_MCA_device_basic_memory=24m SYSTOLE_MCA_device_basic_delay=300
  "$@"
}
for pes in 1 2 3; do define "devices_on_$pes" simulated passes "$pes" dataflow_devices; done

for pes in 1 2; do define "a_stream_ends_through_a_device_on_$pes" simulated passes "$pes" dataflow_streams device; done

test_devices_have_rows_in_the_timeline() {
  simulated passes 2 dataflow_devices draw
  has devices.svg ">PE 0 device 1<" ">PE 1 device 0 in<" ">PE 1 device 0 out<" "<title>VDP (5,-3)"
}

device_fault() {
  simulated expect 1 oshrun -n 1 "$BIN/dataflow_devices" "$1"
  one_error "${@:2}"
}
define refuses_host_data_on_a_device device_fault host_data "VDP (0,-1)" "is in host memory"
define refuses_more_than_a_device_holds device_fault memory "VDP (1,-1)" \
  "out of memory on device 0" "8388608 bytes were asked for" "of 25165824"
define refuses_an_arrival_that_never_fits device_fault arrival "VDP (7,-1)" "out of memory on device 0"
define refuses_a_second_release_on_a_device device_fault twice "VDP (8,-1)" "released before"
define refuses_a_device_past_the_last device_fault number prt_device_number "no device 2 of 2"

# ---- It explains itself ----

# fault CASE TEXT...: in one process and across two.
fault() {
  local pes
  for pes in 1 2; do
    LIMIT=20 expect 1 oshrun -n "$pes" "$BIN/dataflow_faults" "$1"
    one_error "${@:2}"
    [ "$1" = run_twice ] || lacks out returned
  done
}

channel="the channel from (0,0) output 0 to (1,1) input 0"
define refuses_a_mapping_out_of_range fault mapping "mapping of VDP (1,1) is out of range: thread"
define refuses_a_device_where_none_is fault no_device "VDP (1,1)" "device 0, where the array has 0"
define refuses_a_duplicate_tuple fault duplicate "VDP (1,1) is a duplicate"
define refuses_a_slot_out_of_range fault slot "output slot 1 is out of range: VDP (0,0) has 1 output"
define refuses_a_far_slot_out_of_range fault far_slot "(1,1) input 5" "slot 5 is out of range"
define refuses_a_slot_left_empty fault left_empty 'VDP (1,1) "sink" input 1 was left empty'
define refuses_a_channel_without_a_sender fault no_output "$channel has only one end, the receiving"
define refuses_a_channel_without_a_receiver fault no_vdp "only one end" "no VDP (7,1) was inserted"
define refuses_ends_of_two_sizes fault sizes "$channel disagree" "8 at the output and 16 at the input"
define refuses_one_object_at_both_ends fault shared_end "$channel was inserted before"
define refuses_a_channel_of_another_vdp fault wrong_vdp 'VDP (1,1) "sink" input 0' "does not end there"
define refuses_an_oversized_packet fault oversized "VDP (0,0) output 0: a packet of 9 bytes" "max_size is 8"
define refuses_a_packet_beyond_memory fault huge "VDP (0,0): out of memory for 18446744073709551615"
define refuses_a_pop_from_an_empty_channel fault empty_pop 'VDP (1,1) "sink" input 0 is empty'
define refuses_a_push_out_of_range fault push_slot "output slot 3 is out of range: VDP (0,0)"
define refuses_a_second_release fault release_twice "VDP (1,1)" "released before"
define refuses_a_packet_outside_a_firing fault outside "VDP (0,0) is not firing"
define refuses_a_second_run fault run_twice "the array has run"
define refuses_a_timeline_that_cannot_be_written fault bad_path "cannot write no/such/folder.svg"

stream_fault() {
  LIMIT=20 expect 1 oshrun -n 2 "$BIN/dataflow_streams" mistake "$1"
  one_error "${@:2}"
}
define refuses_a_view_between_processes stream_fault view \
  "the channel from (0) output 0 to (1) input 0 leads from PE 0 to PE 1" "a pointer, a view"
define refuses_a_push_after_a_close stream_fault closed "VDP (0) output 0 has been closed"
define refuses_a_pop_past_the_end stream_fault uneven "VDP (0) input 1 is empty" "its stream has ended"
define a_deadlock_of_a_merge_that_misses_a_packet stream_fault missing "with 1 firing left" \
  "input 1 is empty, fed by (2) output 0, which has finished"
define a_deadlock_of_a_stream_that_never_ends stream_fault cycle "whose stream has not ended" \
  "input 1 is empty, fed by (0) output 0, which is stuck too"

test_refuses_processes_that_differ() {
  expect 1 oshrun -n 2 "$BIN/dataflow_faults" threads
  one_error "must agree on num_threads"
}

define a_deadlock_names_the_feeder_that_finished fault starved "1 VDP is stuck" "with 2 firings left" \
  "input 0 is empty, fed by (0,0) output 0" "which has finished"
define a_deadlock_shows_a_cycle fault cycle "3 VDPs are stuck" "VDP (10,0) on PE 0" \
  "fed by (12,2) output 0, which is stuck too" "VDP (11,1)" "VDP (12,2)"
define a_deadlock_of_many_stays_short fault long_cycle "1000 VDPs are stuck" "and 936 more"

test_an_exit_in_a_firing_ends_the_job() {
  LIMIT=20 expect 1 oshrun -n 2 "$BIN/dataflow_faults" exit
  has err "PE 0 exited"
  expect 0 "$BIN/dataflow_faults" exit
}

test_unread_packets_get_a_warning() {
  expect 0 oshrun -n 2 "$BIN/dataflow_faults" unread
  has err "3 packets in $channel"
  count 1 err warning
  expect 0 oshrun -n 2 "$BIN/dataflow_faults" none
  [ ! -s err ] || fail "a sound array printed something"
}

test_drawings_keep_names_as_text() {
  { command -v xmllint && command -v dot; } >/dev/null || skip "needs xmllint and Graphviz"
  expect 0 oshrun -n 2 "$BIN/dataflow_faults" drawings
  expect 0 dot -Tsvg -o array.svg array.dot
  local picture
  for picture in timeline array; do
    expect 0 xmllint --nonet --xpath '//*[local-name()="text"]/text()' "$picture.svg"
    has out '&lt;/text&gt;&lt;b a="&amp;amp;"&gt; \N �� é' "PE 0 thread 0" "PE 1 thread 0"
  done
  has timeline.svg 'fill="#d04020"><title>VDP (0,0)' "PE 1 in" "transfers out"
  has array.dot '"(0,0)" -> "(1,1)"'
}
