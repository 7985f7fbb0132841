# shellcheck shell=bash
# Correct jobs survive outages and slow links.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'

# survives PROVIDER HOSTS WHAT ARGUMENT...: hosts.sh spoils the network with the arguments.
survives() {
  over "$1"
  LIMIT=60 among 2 0 oshrun --bind-to none --host "$2" --mca base_peer_timeout "${TIMEOUT-4}" \
    --mca base_departure_delay 300 "$BIN/rough" "$3" "'$SOURCE/hosts.sh' ${*:4}"
  has out "checks passed"
  lacks err "systole: "
}

# 256 kB take four seconds.
slow() {
  PATH=$PATH:/usr/sbin:/sbin command -v tc >/dev/null || skip "tc is missing (Debian's package is iproute2)"
  TIMEOUT=${TIMEOUT-60} survives "$1" h1,h2 "$2" --slow h1 "${RATE-500kbit}"
}

bulk() { RATE=40mbit TIMEOUT=2 slow "$1" bulk; }

by_mpi() {
  export SYSTOLE_MCA_boot=mpi "SYSTOLE_MCA_$1=mpi"
  slow mpi "$2"
}

for provider in ucx ofi mpi; do
  # TCP's fifth retransmission then comes after 6.2 s.
  define "${provider}_outage" survives "$provider" h1,h2 pulse --outage h2 3.7
  define "${provider}_link_down" survives "$provider" h1,h2 pulse --outage h2 3.7 down
  define "${provider}_heartbeats_pass_a_large_put" bulk "$provider"
  for what in broadcasts gets schedule; do define "${provider}_slow_$what" slow "$provider" "$what"; done
done
define mpi_collectives_on_a_slow_link by_mpi coll broadcasts
define mpi_requests_on_a_slow_link by_mpi sched schedule

# Without a carrier, ARP gives up after 3 s, and connecting fails with that.
first_contact() {
  TIMEOUT=6 survives "${2-ucx}" h1:3,h2:3 first_contact --outage "$1" 5 down
}
define ucx_connects_to_a_host_that_is_down first_contact h2
define ucx_connects_from_a_host_that_is_down first_contact h1
define ofi_connects_to_a_host_that_is_down first_contact h2 ofi
