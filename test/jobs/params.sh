# shellcheck shell=bash
# Parameters, as systole_info and a job see them.

runs together '.*'

with_probe() {
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/probe
  mkdir .systole
}

# is NAME VALUE SOURCE [ARGUMENT]...
is() {
  expect 0 systole_info --parsable --param "$1" "${@:4}"
  grep -qxF "param:$1:value:$2" out || fail "$1 is not $2"
  has out "param:$1:source:$3"
}

test_each_source_outranks_the_one_before() {
  cp -R "$PREFIX" copy
  PATH=$PWD/copy/bin:$PATH
  mkdir .systole
  is rma_basic_priority 50 default
  echo "rma_basic_priority = 1" >copy/etc/systole-mca-params.conf
  is rma_basic_priority 1 "file $PWD/copy/etc/systole-mca-params.conf:1"
  printf '\nrma_basic_priority = 2' >.systole/mca-params.conf
  is rma_basic_priority 2 "file $PWD/.systole/mca-params.conf:2"
  echo "rma_basic_priority = 6" >first.conf
  echo "rma_basic_priority = 7" >second.conf
  is rma_basic_priority 7 "file second.conf:1" --mca base_param_files first.conf:second.conf
  export SYSTOLE_MCA_base_param_files=first.conf:absent.conf
  is rma_basic_priority 6 "file first.conf:1"
  has err "cannot read absent.conf, which base_param_files names"
  export SYSTOLE_MCA_rma_basic_priority=3
  is rma_basic_priority 3 "environment variable SYSTOLE_MCA_rma_basic_priority"
  is rma_basic_priority 4 --mca --mca rma_basic_priority 4
  expect 0 oshrun -n 1 --mca rma basic --mca rma_basic_priority 5 --mca base_verbose on "$BIN/calls"
  outcome rma basic 5 selected
}

test_a_file_from_windows_reaches_the_component() {
  with_probe
  local text='# mine\r\n\r\n\tATOMIC_Probe_Size\t=\xc2\xa0"2.5K" # why\r\natomic_probe_behaviour=Works\r\natomic_probe_flag = YES'
  for encoding in UTF-8 UTF-16LE UTF-16BE; do
    printf '\xef\xbb\xbf%b' "$text" | iconv -f UTF-8 -t "$encoding" >.systole/mca-params.conf
    passes 1 calls
    has out "size 2560, flag 1"
    [ ! -s err ] || fail "a complaint about $encoding"
  done
}

test_an_old_name_keeps_working() {
  with_probe
  expect 0 oshrun -n 1 --mca atomic_probe_length 7 "$BIN/calls"
  has out "size 7,"
  [ ! -s err ] || fail "a complaint"
}

test_a_bad_line_is_reported_once_with_its_place() {
  mkdir .systole
  printf 'base_verbose = 0\nwhat is this\n' >.systole/mca-params.conf
  passes 3 calls
  count 1 err "$PWD/.systole/mca-params.conf:2: "
}

test_a_file_that_cannot_be_read_is_reported() {
  mkdir -p .systole/mca-params.conf
  passes 1 calls
  has err "cannot read $PWD/.systole/mca-params.conf"
}

test_a_misspelt_name_gets_one_warning() {
  for pair in base_verbos:base_verbose rma_basci_priority:rma_basic_priority \
    rma_basic_priorty:rma_basic_priority atomics:atomic chanel_basic_cma:channel_basic_cma; do
    expect 0 oshrun -n 4 --mca "${pair%:*}" 1 "$BIN/calls"
    count 1 err "unknown parameter ${pair%:*} (from --mca on the command line); did you mean ${pair#*:}?"
  done
}

test_a_name_that_is_near_none_gets_no_suggestion() {
  expect 0 oshrun -n 2 --mca btl self --mca plm_base_verbose 1 "$BIN/calls"
  count 2 err "systole_info lists them all"
  lacks err "did you mean"
  expect 2 systole_info --param btl
  lacks err "did you mean"
}

test_excluding_an_absent_component_is_harmless() {
  expect 0 oshrun -n 2 --mca coll ^hcoll,ucc "$BIN/calls"
  [ ! -s err ] || fail "a complaint"
  expect 0 oshrun -n 2 --mca coll ^basci "$BIN/calls"
  count 1 err "no coll component named 'basci'; did you mean basic?"
}

test_a_component_that_is_not_in_use_gets_none() {
  with_probe
  expect 0 oshrun -n 2 --mca atomic basic --mca atomic_probe_size 4k --mca rma_portals_depth 3 "$BIN/calls"
  [ ! -s err ] || fail "a complaint"
}

test_a_bad_value_stops_the_job() {
  expect 1 oshrun -n 4 --mca rma_basic_priority 12x "$BIN/calls"
  count 1 err "bad value '12x' for parameter rma_basic_priority (from --mca"
  lacks out "checks passed"
  SYSTOLE_MCA_coll_basic_rules=allreduce=rign expect 1 "$BIN/calls"
  has err SYSTOLE_MCA_coll_basic_rules "'rign'" recursive_doubling
  expect 1 systole_info --mca channel_basic_eager_limit 1g
  has err "'1g'" "from 0 to"
}

test_info_lists_and_narrows() {
  with_probe
  expect 0 systole_info
  has out "Counts fetch-and-adds" "rma_basic_priority = 50"
  expect 0 systole_info --param atomic_probe_size
  has out "= 1k" size "A size to print" default atomic_probe_length
  lacks out priority
  expect 0 systole_info --param atomic
  has out atomic_basic_priority "works, declines"
  lacks out rma_basic
  expect 2 systole_info --param atomic_probe_sise
  has err "did you mean atomic_probe_size?"
  expect 2 systole_info --mca only_a_name
}

test_info_takes_values_after_an_equals_sign() {
  expect 0 systole_info --parsable --param=RMA --mca=rma basic
  has out param:rma:value:basic
  expect 2 systole_info --pars
  has err "unknown argument '--pars'"
  expect 2 systole_info -- rma
}
