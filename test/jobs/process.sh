# shellcheck shell=bash
# shellcheck disable=SC2016 # awk, and the PEs' shells, expand what is in single quotes
# A PE behaves as any process does, however its job starts and communicates.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'

# works WAY PROGRAM [ARGUMENT]...
works() {
  job "$1" 0 3 "$BIN/$2" "${@:3}"
  count 3 out "checks passed"
  lacks err "systole: "
}

# Memory that is mapped needs no descriptor, but a connection does.
descriptors() {
  if [ "$1" = basic ]; then
    works basic process descriptors
    [ "$(cat own.* | wc -l)" = 120 ] || fail "the program's own files were emptied"
  elif [ "$1" = hydra ]; then
    # It kills the job as soon as a PE closes the connection to it.
    job hydra '1|9|255' 3 "$BIN/process" descriptors
  else
    job "$1" 1 3 "$BIN/process" descriptors
    has err "the program has closed descriptors"
  fi
  # A job that fails may end before it has written them all.
  if grep -qsavx precious own.*; then fail "the program's own files were changed"; fi
  [ -z "$(find . -name 'own.*' -size +9c)" ] || fail "the program's own files have grown"
}

# records WAY HOW STATUS: each log counts up from 0, in whole records.
records() {
  local log
  SECONDS_BEFORE_SIGKILL=1 job "$1" "$3" 3 "$BIN/process" log "$2"
  for log in log.0 log.1 log.2; do
    awk '$0 != sprintf("%09d", NR - 1) { print "record " NR " is " $0; exit 1 }' $log ||
      fail "$log is damaged"
    [ -s $log ] || fail "$log is empty"
  done
}

closes() {
  job "$1" 1 2 "$BIN/process" "$2"
  has err "the program has closed descriptors"
}

# helper_finishes WAY [WHAT]
helper_finishes() {
  job "$1" 0 3 "$BIN/process" "${2-helper}" 'sort -n | (sleep 1; cat) >sorted'
  lacks err "systole: "
  seq 100000 | cmp - sorted || fail "the helper's work is incomplete"
}

helper_is_named() {
  job "$1" 0 3 "$BIN/process" helper 'cat >/dev/null; exec sleep 100'
  count 3 out "checks passed"
  count 1 err "sleep ("
  has err "10 s after"
}

# receives WAY HOW: the same with a callback as without.
receives() {
  job "$1" 0 3 "$BIN/process" receives "$2"
  count 1 out "the packet came"
  lacks out "from nowhere"
  count 1 err "systole: warning"
  has err "never completed"
}

for way in "${ways[@]}"; do
  define "${way}_fork" works "$way" process fork
  define "${way}_static_object" works "$way" static_object
  for how in finalize implicit; do
    for what in handler destructor pthread_exit; do
      define "${way}_${what}_and_$how" works "$way" process "$what" "$how"
    done
  done
  define "${way}_descriptors" descriptors "$way"
  define "${way}_helper_finishes" helper_finishes "$way"
  define "${way}_filter_finishes" helper_finishes "$way" filter
  define "${way}_last_words" works "$way" last_words
  define "${way}_helper_is_named" helper_is_named "$way"
  define "${way}_receive_with_a_callback" receives "$way" callback
done
define receive_without_a_callback receives basic plain

for way in "${ways[@]}"; do
  define "${way}_helper_at_global_exit" helper_finishes "$way" helper_at_global_exit
  define "${way}_records_at_global_exit" records "$way" global_exit 0
  define "${way}_records_at_an_error" records "$way" error 1
  define "${way}_records_at_a_failure" records "$way" exit 3
done

for way in ucx pmix_ucx mpi; do
  for what in close_low close_all; do define "${way}_$what" closes "$way" "$what"; done
done

for way in ucx pmix_ucx; do define "${way}_globals" works "$way" globals; done

define pinned_pages_stay_right passes 2 pinned

# ---- Slurm ----

# late_at_the_end FENCE PE: Slurm's own fence would give up after a second.
late_at_the_end() {
  SLURM_PMIX_FENCE=$1 SLURM_PMIX_TIMEOUT=1 works slurm process late "$2" 4
}

late_at_the_start() {
  SLURM_PMIX_FENCE=$1 SLURM_PMIX_TIMEOUT=1 job slurm 0 3 \
    sh -c '[ "$SLURM_PROCID" != "$1" ] || sleep 4; exec "$0"' "$BIN/process" "$2"
  count 3 out "checks passed"
}

for fence in tree ring; do
  for pe in 0 2; do
    define "slurm_${fence}_pe_${pe}_is_late_at_the_end" late_at_the_end "$fence" "$pe"
    define "slurm_${fence}_pe_${pe}_is_late_at_the_start" late_at_the_start "$fence" "$pe"
  done
done

test_slurm_init_again() {
  SHMEM_SYMMETRIC_SIZE=32M works slurm reinit
}
