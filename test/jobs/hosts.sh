# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# Jobs on several test hosts: basic within each, and ucx, ofi or mpi between them.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
runs on_one_cpu '.*_(aabb|abab|32_pes)_.*|addresses_sent_at_start'
# CPU atomics race with the network's here.
runs alone '.*_aabb_(sharing_and_contention|ordering)'

run=(oshrun --bind-to none)

# mixed PROVIDER PLACEMENT PROGRAM [ARGUMENT]...: four PEs, as aabb or abab.
mixed() {
  over "$1"
  local program=$3
  if [ "$2" = abab ]; then
    export OMPI_MCA_rmaps_base_mapping_policy=node PRTE_MCA_rmaps_default_mapping_policy=node
  fi
  shift 3
  SHMEM_SYMMETRIC_SIZE=32M among 2 0 "${run[@]}" --host h1:2,h2:2 "$BIN/$program" "$@"
  count 4 out "checks passed"
}

many() {
  over "$1"
  local hosts
  hosts=$(printf 'h%d:4,' {1..8})
  LIMIT=150 among 8 0 "${run[@]}" --host "${hosts%,}" "$BIN/$2" "${@:3}"
  count 32 out "checks passed"
}

# ends PROVIDER STATUS HOW WHERE: PE 2, which goes, is alone on its host.
ends() {
  over "$1"
  LIMIT=30 among 2 "$2" "${run[@]}" --host h1:2,h2:1 --mca base_departure_delay 300 \
    "$BIN/ending" "$3" "$4"
}

killed() {
  ends "$1" 137 kill barrier
  grep -qE "(rank|PE) 2" out err || fail "no message names the PE"
}

returned() {
  ends "$1" 1 return "$2"
  one_error "PE 2 is exiting"
}

global_exit() {
  ends "$1" 0 global_exit_0 "$2"
  lacks err "systole: "
  count 3 log "logged by"
}

# cut_off PROVIDER WHAT: the last PE cuts its own host off, and all go on with WHAT.
cut_off() {
  over "$1"
  LIMIT=20 among 2 1 "${run[@]}" --host h1:2,h2:1 --mca base_peer_timeout 2 \
    "$BIN/lives" "$2" "$SOURCE/hosts.sh --cut h2"
  grep -qE "PE 2|h2" err || fail "no message names the peer"
}

# differs PROVIDER SCRIPT TEXT...: the shell that starts each PE on h2 first runs the script.
differs() {
  over "$1"
  LIMIT=30 among 2 1 "${run[@]}" --host h1:1,h2:2 \
    sh -c "[ \$SYSTOLE_PE = 0 ] || $2; exec \"\$0\" once" "$BIN/lives"
  one_error "${@:3}"
  lacks out " of 3"
}

for provider in ucx mpi; do
  for placement in aabb abab; do
    define "${provider}_${placement}_sharing_and_contention" \
      mixed "$provider" "$placement" hosts "$placement"
  done
  for program in locks ordering channel reinit; do
    define "${provider}_aabb_$program" mixed "$provider" aabb "$program"
  done
  for program in waits active_sets; do
    define "${provider}_abab_$program" mixed "$provider" abab "$program"
  done
  define "${provider}_32_pes_crowd" many "$provider" crowd
  define "${provider}_killed" killed "$provider"
  define "${provider}_returned_during_barrier" returned "$provider" barrier
  define "${provider}_returned_during_wait" returned "$provider" wait
  define "${provider}_global_exit" global_exit "$provider" barrier
  define "${provider}_cut_off_barriers" cut_off "$provider" barriers
  define "${provider}_cut_off_wait" cut_off "$provider" wait
done

define ofi_aabb_sharing_and_contention mixed ofi aabb hosts aabb
define ofi_killed killed ofi
define ofi_returned_during_wait returned ofi wait
define ofi_global_exit global_exit ofi barrier
define ofi_cut_off_barriers cut_off ofi barriers

define ucx_aabb_teams mixed ucx aabb teams
define ucx_abab_team_collectives mixed ucx abab team_collectives
define ucx_32_pes_sharing_and_contention many ucx hosts aaaabbbbccccddddeeeeffffgggghhhh
define ucx_cut_off_in_finalize cut_off ucx once

define heap_sizes_differ differs ucx "export SHMEM_SYMMETRIC_SIZE=64M" "must agree" "heap 67108864"

test_components_differ() {
  needs_components mpi
  differs ucx "export SYSTOLE_MCA_rma=basic,mpi" "must agree on the rma components"
  differs mpi "export SYSTOLE_MCA_channel=basic,ucx" "must agree on the channel components"
}

# executables_differ FLAG TEXT: two programs whose segments have the same sizes.
executables_differ() {
  local n
  for n in 1 2; do
    echo "#include <shmem.h>
      int value = $n; int main(void) { shmem_init(); return value; }" >program.c
    oshcc "$1" program.c -o "program$n"
  done
  expect 1 oshrun -n 2 sh -c 'exec "./program$((SYSTOLE_PE + 1))"'
  one_error "must agree on their executable" "$2"
  among 2 1 "${run[@]}" --host h1,h2 sh -c 'exec "./program$((SYSTOLE_PE + 1))"'
  one_error "must agree on their executable" "$2"
}

define build_ids_differ executables_differ -Wl,--build-id "build ID"
define files_differ executables_differ -Wl,--build-id=none "file hash"

test_addresses_sent_at_start() {
  SYSTOLE_MCA_boot_pmix_collect=1 mixed ucx aabb hosts aabb
}
