# shellcheck shell=bash
# systole_check: the bundled components pass it, and wrong ones fail it by the right rule.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
# An update is lost most readily between PEs that run at once.
runs alone 'atomic_basic'

# ---- The bundled components ----

bundled() {
  local framework=$1 name=$2 status=0
  # Without CUDA, the modules for device memory are built under another name.
  if [[ $name = cuda && $framework != device ]] && is_built staging; then name=staging; fi
  needs_components "$name"
  case $framework/$name in
    device/cuda)
      timeout 150 systole_check device cuda >out 2>err || status=$?
      [ "$status" != 77 ] || skip "$(tail -n 1 out)"
      ;;
    */basic | */cuda | */staging) LIMIT=150 expect 0 systole_check "$framework" "$name" ;;
    *)
      open_mpi_over_shared_memory
      LIMIT=150 among 0 0 systole_check "$framework" "$name"
      ;;
  esac
  has out "$framework/$name conforms"
  # A rule that the component never serves would be skipped.
  [ "$name" != basic ] || has out " 0 skipped"
}

for subject in {boot,device,rma,atomic,channel,sched,coll}/basic {rma,atomic,channel}/ucx \
  {boot,rma,atomic,channel,sched,coll}/mpi boot/pmix {device,rma,atomic,channel,coll}/cuda; do
  define "${subject/\//_}" bundled "${subject%/*}" "${subject#*/}"
done

# ---- Wrong components ----

# breaks FRAMEWORK RULE TEXT [ARGUMENT]...: its wrong component breaks just this rule.
breaks() {
  ulimit -c 0
  expect 1 systole_check --mca base_component_path "$BIN/plugins/wrong" "${@:4}" "$1" wrong
  has out "$1/wrong breaks $2: " "FAIL  $2 " "$3"
}

define a_lost_update breaks atomic no_lost_update "lost update: " --rule fetching \
  --rule no_lost_update --rule fetch_nbi
define reordered_packets breaks channel order "out of order: packet 0" --rule payload --rule order
define an_early_send breaks channel send_completion "early completion" \
  --mca channel_wrong_fault completes_early --rule send_completion
define an_early_quiet breaks rma quiet "quiet has returned" --rule quiet
define an_early_barrier breaks coll completion "barrier is done before PE 0" --rule completion
define an_early_stream breaks device completion "early completion" --rule completion
define a_short_size breaks boot capacity "returns 1, not 64" --rule capacity --rule keys
define a_short_copy breaks sched copies "a copy of 6 blocks" --rule copies --rule dependencies

# fails FRAMEWORK FAULT RULE TEXT
fails() {
  breaks "$1" "$3" "$4" --mca "$1_wrong_fault" "$2" --rule "$3"
}
define a_wide_result fails atomic widens_results fetch_nbi "4 bytes of result at byte 8: byte 12 "
define a_late_result fails atomic delays_results fetch_nbi "8 bytes of result at byte 8: byte 8 "
define a_lost_nonblocking_add fails atomic loses_a_nonblocking_add fetch_nbi_race "lost update: "
define a_repeated_result fails atomic repeats_a_result fetch_nbi_race "a value of its own"
define an_early_signal fails rma signals_first signal_nbi "is here before the data"
define a_late_refusal fails rma declines_late signal_quiet "has been added 2 times"

# stops FAULT TEXT [ARGUMENT]...: the rule is named, and the next one still runs.
stops() {
  breaks channel payload "$2" --mca channel_wrong_fault "$1" --rule payload --rule matching "${@:3}"
  has out "pass  matching"
}
define a_crash stops crashes SIGSEGV
define an_exit stops exits "the job ends with status"

test_a_hang() {
  breaks channel payload "it hangs" --mca channel_wrong_fault hangs --rule payload --timeout 2
}

# ---- The tool ----

test_a_partial_component_is_checked_on_what_it_has() {
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/probe SYSTOLE_MCA_rma=basic
  expect 0 systole_check --verbose --rule put --rule get rma probe
  has out "pass  put " "skip  get " "rma/probe conforms: 3 passed, 0 failed, 1 skipped"
  grep -qE "rma finalized after [1-9][0-9]+ puts" out || fail "the component saw no put"
}

test_a_component_that_takes_no_part_does_not_pass() {
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/probe
  expect 77 systole_check --mca atomic_probe_behaviour declines atomic probe
  has out "cannot be checked here: declined: told to decline"
  expect 1 systole_check --mca atomic_probe_behaviour fails atomic probe
  has out "atomic/probe breaks start" "told to fail"
  echo "not a library" >mca_junk.so
  expect 1 systole_check --mca base_component_path "$PWD" rma junk
  has out "rma/junk breaks start" "$PWD/mca_junk.so"
}

test_help_and_mistakes() {
  expect 0 systole_check --help
  has out "FRAMEWORK COMPONENT" --timeout
  expect 0 systole_check --list channel
  has out "in the order sent"
  expect 2 systole_check rma
  expect 2 systole_check rmx basic
  has err "no framework 'rmx'" "atomic, channel"
  expect 2 systole_check rma nosuch
  has err "no rma component named 'nosuch'" basic
  expect 2 systole_check --rule nosuch rma basic
  expect 2 systole_check -n 1 rma basic
  has err "from 2 to 16"
}

test_options_take_an_equals_sign_and_stand_anywhere() {
  local rule
  rule=$(systole_check --list rma | awk 'NR == 2 { print $1 }')
  expect 0 systole_check -np=2 rma --rule="$rule" --launcher=local basic --timeout=20 -mca rma basic
  has out "checking rma/basic" "$rule"
  expect 2 systole_check rma basic --timeout=0
  has err "from 1 to 86400, not '0'"
}
