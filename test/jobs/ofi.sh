# shellcheck shell=bash
# The ofi component, over libfabric's providers for TCP.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together 'a_.*|the_.*|providers_.*'

# with PROVIDER [PARAMETER=VALUE]... COMMAND...: ofi carries all, between hosts and within them.
with() {
  needs_components ofi
  export SYSTOLE_MCA_{rma,atomic,channel}=ofi SYSTOLE_MCA_rma_ofi_provider=$1
  # Later versions have made it their tcp.
  if [ "$1" = net ] && pkg-config --atleast-version=1.18 libfabric; then SYSTOLE_MCA_rma_ofi_provider=tcp; fi
  shift
  while [[ $1 == *=* ]]; do
    export "SYSTOLE_MCA_$1"
    shift
  done
  "$@"
}

passes() {
  among 2 0 oshrun -n "$1" --bind-to none --host "h1:$((($1 + 1) / 2)),h2:$(($1 / 2))" "$BIN/$2" "${@:3}"
  count "$1" out "checks passed"
}

# on_loopback STATUS ARGUMENT...
on_loopback() { LIMIT=30 among 0 "$1" oshrun "${@:2}"; }

conforms() {
  LIMIT=150 among 2 0 systole_check --host h1,h2 "$1" ofi
  has out "$1/ofi conforms"
}

# ---- The suite ----

mapfile -t suite < <(with_suite compgen -A function test_)
for function in "${suite[@]}"; do
  name=${function#test_}
  case $name in
    rma_on_2 | atomics_on_2 | waits_on_2 | locks_on_3 | ordering_on_2 | threads_on_2 | constants_on_3) ;&
    channel_on_2 | reinit_on_2 | defaults_on_2) define "rxm_$name" with 'tcp;ofi_rxm' with_suite "$function" ;&
    teams_on_3 | team_collectives_on_2 | active_sets_on_3 | heap_on_2 | pairwise_on_3)
      define "net_$name" with net with_suite "$function"
      ;;
  esac
done
for framework in rma atomic channel; do
  define "net_conforms_in_$framework" with net conforms "$framework"
  define "rxm_conforms_in_$framework" with 'tcp;ofi_rxm' conforms "$framework"
done

# The providers do these in software, which serves to test the calls.
for program in rma atomics ordering threads; do
  define "native_$program" with 'tcp;ofi_rxm' {rma,atomic}_ofi_path=native passes 2 "$program"
done
define native_puts_only with net rma_ofi_path=native passes 2 ordering

# ---- Progress and faults ----

service() {
  on_loopback 0 -n 2 "$BIN/ucx_service" "$1"
  count 2 out "checks passed"
}
for provider in net 'tcp;ofi_rxm'; do
  for case in gathered sleeper sizes idle; do
    define "${provider#*_}_service_$case" with "$provider" service "$case"
  done
  # More large packets at once than the provider has room for receives.
  define "${provider#*_}_flood" with "$provider" passes 2 flood 5000 8192
done

# fault STATUS HOW WHERE TEXT
fault() {
  ulimit -c 0
  on_loopback "$1" -n 3 "$BIN/ucx_fault" "$2" "$3"
  has err "$4"
}
define a_crash_keeps_its_signal with "" fault 139 crash get "PE 2 was killed by SIGSEGV"
define the_programs_handler_stays with "" fault 42 handled wait "PE 2 exited with status 42"
define a_silent_peer with "" base_peer_timeout=2 fault 1 stop wait "does not answer"

refused() {
  on_loopback 1 -n 2 "${@:2}"
  has err "$1"
}
define a_missing_provider with nosuch refused "libfabric cannot start" "$BIN/calls"
define a_missing_domain with net rma_ofi_domain=nosuch refused "has such a domain" "$BIN/calls"
# shellcheck disable=SC2016 # for each PE's shell
define providers_must_agree with net refused "but a peer uses" \
  sh -c '[ "$SYSTOLE_PE" = 1 ] && export SYSTOLE_MCA_rma_ofi_provider="tcp;ofi_rxm"; exec "$0"' "$BIN/calls"
