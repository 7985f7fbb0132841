# shellcheck shell=bash
# Loading and choosing components, with the plugins in plugins/.

runs on_one_cpu '.*'
runs alone '.*_through_the_modules'

# probed STATUS [OSHRUN ARGUMENT]...
probed() {
  expect "$1" oshrun -n 2 --mca base_component_path "$BIN/plugins/probe" "${@:2}" "$BIN/calls"
}

test_a_loser_is_finalized_and_sees_nothing() {
  probed 0 --mca base_verbose 1
  count 2 out "rma finalized after 0 puts"
  count 2 out "atomic finalized after 0 fadds"
  count 1 err "systole: "
  outcome atomic basic 50 selected
  outcome atomic probe 10 "outranked by basic"
  outcome coll probe 10 "declined: its priority was not raised"
}

test_a_winner_sees_every_call_and_the_rest_falls_through() {
  probed 0 --mca rma_probe_priority 60
  count 2 out "rma finalized after 5 puts"
  count 2 out "after 0 fadds"
  probed 0 --mca atomic_probe_priority 60
  count 2 out "after 5 fadds"
  count 2 out "after 0 puts"
}

through_wrappers() {
  SYSTOLE_MCA_base_component_path=$BIN/plugins/probe SYSTOLE_MCA_rma_probe_priority=60 \
    SYSTOLE_MCA_atomic_probe_priority=60 passes 3 "$1"
}
for program in rma atomics locks; do define "${program}_through_the_modules" through_wrappers "$program"; done

test_finalize_is_in_reverse_order() {
  export SYSTOLE_MCA_{rma,atomic,coll}_probe_priority=60
  SYSTOLE_MCA_base_component_path=$BIN/plugins/probe expect 0 "$BIN/calls"
  [ "$(awk '/finalized/ { printf "%s ", $1 }' out)" = "coll atomic rma " ] || fail "wrong order"
}

test_query_may_raise_the_priority_but_the_user_decides() {
  probed 0 --mca atomic_probe_behaviour raises
  count 2 out "after 5 fadds"
  probed 0 --mca atomic_probe_behaviour raises --mca atomic_probe_priority 1
  count 2 out "after 0 fadds"
}

test_include_and_exclude_lists() {
  for list in ^probe basic " Basic , "; do
    probed 0 --mca atomic_probe_priority 60 --mca atomic "$list"
    lacks out "atomic finalized"
  done
  probed 0 --mca atomic_probe_priority 60 --mca atomic basic,probe
  count 2 out "after 5 fadds"
  probed 1 --mca atomic basic,^probe
  has err "very start"
}

test_an_unknown_component_lists_those_that_exist() {
  for framework in boot rma atomic channel sched coll; do
    expect 1 oshrun -n 3 --mca "$framework" nosuch "$BIN/calls"
    count 1 err "there is no $framework component named 'nosuch'; those that exist are: basic"
  done
}

test_when_nothing_can_be_selected_each_reason_is_shown() {
  probed 1 --mca atomic probe --mca atomic_probe_behaviour declines
  count 1 err "no atomic component can be selected"
  has err "probe: declined: told to decline" "basic: left out by atomic = 'probe'"
  probed 1 --mca atomic probe --mca atomic_probe_behaviour fails
  has err "mca_probe.so: its init failed: told to fail"
  probed 1 --mca atomic probe
  has err "for the operation 'fetch'"
}

test_versions_of_tables() {
  probed 0 --mca atomic_probe_priority 60 --mca atomic_probe_behaviour older
  count 2 out "after 5 fadds"
  probed 0 --mca atomic_probe_priority 60 --mca atomic_probe_behaviour newer
  count 2 out "after 0 fadds"
  probed 1 --mca atomic probe --mca atomic_probe_behaviour newer
  has err mca_probe.so "version 9."
  probed 1 --mca atomic probe --mca atomic_probe_behaviour tiny
  has err mca_probe.so "8 bytes"
}

test_pes_that_choose_differently_get_an_error() {
  # shellcheck disable=SC2016 # for each PE's shell
  probed 1 sh -c 'SYSTOLE_MCA_atomic_probe_priority=$((SYSTOLE_PE * 60)) exec "$0"'
  has err "must agree on the atomic components" "has 'probe,basic"
  # shellcheck disable=SC2016
  probed 1 sh -c 'SYSTOLE_MCA_coll_basic_radix=$((SYSTOLE_PE + 2)) exec "$0"'
  has err coll_basic_radix
}

test_basic_is_loaded_like_any_other() {
  cp -R "$PREFIX" copy
  mkdir elsewhere
  mv copy/lib/systole/mca_basic.so elsewhere
  rm -f copy/lib/systole/mca_*.so
  expect 1 copy/bin/systole-sort --keys 10
  has err "no boot component can be selected"
  SYSTOLE_MCA_base_component_path=$PWD/elsewhere expect 0 copy/bin/systole-sort --keys 10
  has out "result correct"
}

test_a_request_over_a_limit_is_split_or_passed_on() {
  probed 0 --mca coll_probe_priority 60
  count 2 out "coll finalized after 32 broadcasts"
  count 2 out "checks passed"
}

spmd steady 2

test_schedules_allocate_nothing_when_rerun() {
  SYSTOLE_MCA_coll_basic_rules='barrier=dissemination,*=ring,*=pairwise' passes 3 steady
}

test_the_component_in_the_manual_works() {
  # shellcheck disable=SC2016 # the fence of a code block
  sed -n '/^```c$/,/^```$/p' "$SOURCE/../docs/components.md" | grep -v '^```' >mca_count.c
  expect 0 cc -shared -fPIC -I"$PREFIX/include" mca_count.c -o mca_count.so
  SYSTOLE_MCA_base_component_path=$PWD passes 2 calls
  count 2 out "puts 5"
}
