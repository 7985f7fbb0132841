# shellcheck shell=bash
# The ucx component, over TCP on loopback.

runs on_one_cpu '.*'
runs together 'a_(crash|killed|failed|broken|silent|sleeping|host)_.*|the_programs_.*|sighup_.*'
# The progress thread races with the program here.
runs alone '(native_)?(ordering|threads).*|.*locks_on_3|native_locks|.*sleeper_serves|an_idle_.*'

needs_ucx() {
  [ -e "$PREFIX/lib/systole/mca_ucx.so" ] || skip "built without UCX"
  local name
  for name in $(compgen -e UCX_); do unset "$name"; done
  export UCX_TLS=tcp,self UCX_NET_DEVICES=lo
}

# over_ucx [PARAMETER=VALUE]... COMMAND...
over_ucx() {
  needs_ucx
  export SYSTOLE_MCA_{rma,atomic,channel}=ucx
  while [[ $1 == *=* ]]; do
    export "SYSTOLE_MCA_$1"
    shift
  done
  "$@"
  # UCX prints its warnings and errors on standard output. Only a job that fails may cause any.
  [ -s err ] || lacks out " UCX "
}

# ---- The suite ----

for function in $(with_suite compgen -A function test_); do
  name=${function#test_}
  case $name in
    # These are about shared memory.
    flags_* | direct_* | channel_pipelined_* | uncrowded_notes) continue ;;
    # Each program at three PEs, and those that are quick or differ most at other sizes.
    *_on_3 | profiling_* | queries_* | reinit_on_[12] | rma_on_1 | channel_on_[12]) ;;
    defaults_on_2 | ordering_on_2 | locks_on_5 | crowd_*) ;;
    *_on_*) continue ;;
  esac
  define "$name" over_ucx with_suite "$function"
done

native=(rma_ucx_path=native atomic_ucx_path=native)
for program in rma atomics locks ordering threads; do
  define "native_$program" over_ucx "${native[@]}" passes 2 "$program"
done
define native_atomics_on_itself over_ucx "${native[@]}" passes 1 atomics
define native_rma_only over_ucx rma_ucx_path=native passes 2 ordering
define native_atomics_only over_ucx atomic_ucx_path=native passes 2 ordering

define rma_alone over_ucx channel= atomic= passes 2 ordering
define atomic_alone over_ucx rma=basic channel=basic passes 3 atomics
define native_atomic_alone over_ucx rma=basic channel=basic atomic_ucx_path=native passes 2 ordering
define channel_alone over_ucx rma=basic atomic=basic passes 3 channel
define channel_with_a_small_window over_ucx channel_ucx_window=4k passes 2 channel
define threads_on_one_worker over_ucx rma_ucx_workers=0 passes 2 threads

over_shared_memory() {
  UCX_TLS=posix,self passes "$@"
}
define ucx_shared_memory over_ucx over_shared_memory 2 ucx_service sizes

# ---- Progress ----

service() {
  LIMIT=30 passes "$1" ucx_service "$2"
}

define gathered_puts_arrive_without_a_call over_ucx service 2 gathered
define nothing_waits_for_the_timer over_ucx rma_ucx_delay=60000000 service 2 undelayed
define a_sleeper_serves over_ucx service 2 sleeper
define native_sleeper_serves over_ucx "${native[@]}" service 2 sleeper
define order_across_sizes over_ucx service 2 sizes
define native_order_across_sizes over_ucx "${native[@]}" service 2 sizes
define an_idle_thread_sleeps over_ucx service 2 idle
define connections_follow_use over_ucx base_peer_timeout=0 service 8 connections

test_nothing_is_loaded_when_basic_wins() {
  needs_ucx
  service 2 unused
}

# ---- Faults ----

# fault STATUS HOW WHERE [TEXT]...
fault() {
  ulimit -c 0
  LIMIT=20 expect "$1" oshrun -n 3 "$BIN/ucx_fault" "$2" "$3"
  has err "${@:4}"
}

define a_crash_keeps_its_signal over_ucx fault 139 crash get "PE 2 was killed by SIGSEGV"
define the_programs_handler_stays over_ucx fault 42 handled wait "PE 2 exited with status 42"
define sighup_is_not_swallowed over_ucx fault 129 hang_up wait "PE 2 was killed by SIGHUP"
define a_killed_peer over_ucx fault 137 kill get "PE 2 was killed by SIGKILL"
define a_failed_peer over_ucx fault 3 fail get "PE 2 exited with status 3"
define a_broken_connection over_ucx base_peer_timeout=0 fault 1 disconnect get \
  "lost the connection to PE 2"
define a_silent_peer over_ucx base_peer_timeout=2 fault 1 stop wait "PE 2 on host" "does not answer"
define a_sleeping_peer_is_not_silent over_ucx base_peer_timeout=2 fault 0 nap wait

host_is_cut_off() {
  [ -e "$PREFIX/lib/systole/mca_pmix.so" ] || skip "built without PMIx"
  command -v mpirun >/dev/null || skip "mpirun is missing"
  "$SOURCE/hosts.sh" 2 true || exit
  unset UCX_NET_DEVICES SYSTOLE_MCA_{rma,atomic,channel}
  # mpirun would wait for its daemon on the lost host, so the script ends once the PEs have spoken.
  # shellcheck disable=SC2016 # for the shell inside the hosts
  CUT="$SOURCE/hosts.sh --cut h2" LIMIT=30 expect 0 "$SOURCE/hosts.sh" 2 bash -c '
    oshrun -n 4 --host h1:2,h2:2 -x CUT -x UCX_TLS --mca base_peer_timeout 2 "$@" 2>said &
    until grep -q "does not answer" said; do sleep 0.1; done' _ "$BIN/ucx_fault" cut "$1"
  mv said err
  has err "PE 3 on host h2 does not answer"
}
for where in wait get; do define "a_host_is_cut_off_during_$where" over_ucx host_is_cut_off "$where"; done

refused() {
  expect 1 oshrun -n 3 "${@:2}"
  has err "$1"
}

define small_receive over_ucx refused "40 bytes from PE 0 is larger than its receive of 8 bytes" \
  "$BIN/misuse" small_receive
define small_receive_of_large over_ucx refused \
  "1000000 bytes from PE 0 is larger than its receive of 24 bytes" "$BIN/misuse" small_receive_of_large
# shellcheck disable=SC2016 # for each PE's shell
define atomic_paths_must_agree over_ucx refused "the same atomic_ucx_path" \
  sh -c '[ "$SYSTOLE_PE" = 1 ] && export SYSTOLE_MCA_atomic_ucx_path=native; exec "$0"' "$BIN/calls"

test_no_transport_is_a_reason_to_decline() {
  needs_ucx
  UCX_TLS=nosuch expect 1 oshrun -n 2 --mca rma ucx "$BIN/calls"
  has err "ucx: declined: UCX cannot start" UCX_TLS
}
