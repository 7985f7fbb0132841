# shellcheck shell=bash
# A signal to a random PE, or to oshrun, at a random moment. docs/faults.md has the longer runs.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'

# on_one_host SEED TIMES PROGRAM [ARGUMENT]...
on_one_host() {
  "$SOURCE/hosts.sh" 0 true || exit
  LIMIT=150 expect 0 "$SOURCE/hosts.sh" 0 "$BIN/killer" "$1" "$2" 3 oshrun -n 3 "$BIN/$3" "${@:4}"
  has out "$2 jobs"
}

for seed in 1 2; do
  define "in_barriers_$seed" on_one_host "$seed" 50 lives barriers
  define "in_a_wait_$seed" on_one_host "1$seed" 50 lives wait
done

# With seeds that spare start-up, where a kill can deadlock Open MPI's daemon.
between_hosts() {
  over "$1"
  quick_open_mpi
  LIMIT=150 among 2 0 "$BIN/killer" "$2" 4 3 \
    oshrun --bind-to none --host h1:2,h2:1 "$BIN/lives" wait
  has out "4 jobs, 0 in start-up"
}
define over_ucx between_hosts ucx 120
define over_mpi between_hosts mpi 140

# notices TEXT COMMAND...: the killer objects to that job.
notices() {
  "$SOURCE/hosts.sh" 0 true || exit
  expect 2 "$SOURCE/hosts.sh" 0 "$BIN/killer" 1 20 1 "${@:2}"
  has err "$1"
}
define notices_a_file_that_is_left notices /dev/shm/left \
  oshrun -n 1 sh -c "touch /dev/shm/left; echo up; exec sleep 100"
define notices_a_wrong_status notices "status 5" \
  oshrun -n 1 sh -c "trap 'exit 5' INT TERM; echo up; sleep 100 & wait"
