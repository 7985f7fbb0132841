# shellcheck shell=bash
# A job on two hosts ends in the same way under every launcher. PE 2, which goes, is alone on its host.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'

export SYSTOLE_MCA_base_departure_delay=200 SHMEM_SYMMETRIC_SIZE=32M

# ends WAY STATUS HOW WHERE [TEXT]...
ends() {
  LIMIT=40 job "$1" "$2" 3 "$BIN/ending" "$3" "$4"
  shift 4
  count $(($# > 0)) err "systole: "
  has err "$@"
}

kept_its_files() {
  [ "$(grep -o "unflushed from" out | wc -l)" = 3 ] || fail "output was lost"
  count 3 log "logged by"
}

global_exit() {
  ends "$1" "$2" "global_exit_$2" "$3"
  kept_its_files
  [ "$3" = busy ] || [ "$(grep -o "exit handler" out | wc -l)" = 3 ] || fail "a handler did not run"
}

failed() {
  ends "$1" 3 fail "$2" "PE 2 exited with status 3"
  kept_its_files
}

# Hydra reports a signal without the 128, or its own failure.
killed() {
  local status=137
  [ "$1" != hydra ] || status='9|255'
  LIMIT=40 job "$1" "$status" 3 "$BIN/ending" kill barrier
}

# Slurm's PMIx server kills the job of a client that has not said goodbye, and so does Hydra.
vanished() {
  local status=1
  case $1 in slurm | salloc) status='1|137' ;; hydra) status='1|9|255' ;; esac
  LIMIT=40 job "$1" "$status" 3 "$BIN/ending" vanish barrier
}

hangs() {
  local seconds=5
  [ "$1" != prterun ] || seconds=20 # it is slow to start
  SYSTOLE_MCA_base_hang_timeout=$seconds job "$1" 1 4 "$BIN/debugged" pe_0
  one_error "a wait has lasted $seconds s"
  row 0 "no wait" "computing outside the library"
  row 1 shmem_long_wait_until "until flag == 42; it is 3"
  row 2-3 shmem_barrier_all "on SHMEM_TEAM_WORLD; never arrived: PEs 0-1"
}

all_fail_at_start() {
  SHMEM_SYMMETRIC_SIZE=much job "$1" 1 4 "$BIN/lives" once
  one_error SHMEM_SYMMETRIC_SIZE "the same on 4 PEs"
}

for way in pmix_ucx mpi prterun slurm slurm_pmi2 salloc hydra; do
  define "${way}_killed" killed "$way"
  define "${way}_vanished" vanished "$way"
  define "${way}_failed" failed "$way" busy
  define "${way}_returned_during_barrier" ends "$way" 1 return barrier "PE 2 is exiting"
  define "${way}_returned_during_wait" ends "$way" 1 return wait "PE 2 is exiting" "can never end"
  define "${way}_one_returns_and_is_not_needed" ends "$way" 0 return slow_peer
  define "${way}_global_exit_0" global_exit "$way" 0 wait
  define "${way}_global_exit_0_while_busy" global_exit "$way" 0 busy
  define "${way}_global_exit_7" global_exit "$way" 7 barrier
  define "${way}_hang_report" hangs "$way"
  define "${way}_all_fail_at_start" all_fail_at_start "$way"
  define "${way}_none_starts" ends "$way" 0 skip_init nowhere
  [[ $way == mpi || $way == prterun ]] || define "${way}_one_never_starts" ends "$way" 1 skip_init barrier "PE 2 has exited" shmem_init
done

for way in pmix_ucx slurm_pmi2; do
  define "${way}_failed_during_barrier" failed "$way" barrier
  define "${way}_finalized_too_early" ends "$way" 1 finalize barrier "PE 2 is exiting" shmem_barrier_all
  define "${way}_global_exit_0_during_finalize" global_exit "$way" 0 finalize
done
