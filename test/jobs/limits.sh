# shellcheck shell=bash
# Each limit of docs/limits.md: at it where that is cheap, and past it. Hosts go only to a mock.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'
runs on_one_cpu 'teams|contexts'

# repeated COUNT TEXT
repeated() { awk -v n="$1" -v text="$2" 'BEGIN { while (n-- > 0) printf "%s", text }'; }

# --- Jobs

test_pes_on_one_host() {
  # Starting them all would take many seconds, so the next check stops them.
  ulimit -n 100
  refused 1 "4096 PEs need 8212 open files" -n 4096 true
  refused 1 "1 to 4096 PEs" --host localhost:4097 true
}

test_pes_in_a_job() {
  mock mpirun
  expect 0 oshrun --host 'h[1-256]:65536' true
  has called "-n 16777216 "
  refused 1 "more than 16777216 slots" --host 'h[1-256]:65536,one' true
  refused 1 "from 1 to 16777216" -n 16777217 --launcher mpirun true
}

test_slots_of_one_host() {
  mock mpirun
  refused 1 "from 1 to 65536" --host h:65537 true
  refused 1 "the limit for one host is 65536" --host h:65536,h true
  refused 1 "room for 65536 PEs" -n 65537 --host h true
}

test_hosts() {
  mock mpirun
  expect 0 oshrun --host 'h[1-262144]' true
  has called "-n 262144 "
  refused 1 "more than 262144 hosts" --host 'h[1-262144],one' true
  refused 1 "more than 262144 hosts" --host 'h[1-999999999999]' true
  refused 1 "more than 262144 hosts" --host 'r[1-1000]n[1-1000]' true
}

test_host_names() {
  mock mpirun
  expect 0 oshrun --host "$(repeated 255 h),a[1]b[2]c[3]d[4]" true
  has called "hhh:1,a1b2c3d4:1"
  refused 1 "more than 255 bytes" --host "$(repeated 256 h)" true
  refused 1 "more than 4 pairs of brackets" --host 'a[1]b[2]c[3]d[4]e[5]' true
}

test_teams() {
  passes 2 many teams 20000
  export SYSTOLE_MCA_base_scratch_size=1m
  passes 1 many teams $((400000 / 1024 + 1))
  expect 1 oshrun -n 2 "$BIN/many" teams 1000
  has err "raise the parameter base_scratch_size"
}

define contexts passes 2 many contexts 100000

test_heap() {
  SHMEM_SYMMETRIC_SIZE=16t expect 0 oshrun -n 2 "$BIN/fill_heap" $((16 << 40))
  count 2 out fits
  SHMEM_SYMMETRIC_SIZE=4194303t expect 1 oshrun -n 2 "$BIN/fill_heap"
  one_error "cannot map 4 EiB" SHMEM_SYMMETRIC_SIZE
  SHMEM_SYMMETRIC_SIZE=4194304t expect 1 oshrun -n 2 "$BIN/fill_heap"
  one_error "below 4 EiB" SHMEM_SYMMETRIC_SIZE
}

# --- Parameters

params=.systole/mca-params.conf

# priority_is VALUE: as systole_info reads rma_basic_priority.
priority_is() {
  expect 0 systole_info --param rma_basic_priority
  has out "rma_basic_priority = $1"
}

test_parameter_file_of_one_line() {
  mkdir .systole
  printf '%1048576s' "rma_basic_priority = 7" >$params
  priority_is 7
  echo >>$params
  expect 2 systole_info
  has err "$params: it is larger than 1 MiB"
  expect 1 "$BIN/calls"
  has err "$params: it is larger than 1 MiB"
  mv $params named
  refused 1 "named: it is larger than 1 MiB" -n 2 --mca base_param_files named "$BIN/calls"
}

test_parameter_name() {
  mkdir .systole
  printf '%s = 1\n' "$(repeated 256 n)" "$(repeated 257 n)" >$params
  priority_is 50
  grep -q "unknown parameter.*$params:1" err || fail "the first name was not read"
  grep -q "$params:2: .*at most 256 bytes" err || fail "the second name was not refused"
}

test_rules() {
  mkdir .systole
  echo "coll_basic_rules = $(repeated 10000 barrier=dissemination,)" >$params
  passes 2 calls
  echo "coll_basic_rules = $(repeated 10001 barrier=dissemination,)" >$params
  expect 1 oshrun -n 2 "$BIN/calls"
  one_error "more than 10000 rules"
  [ "$(wc -c <err)" -lt 1000 ] || fail "the message repeats the whole value"
}

test_a_file_full_of_mistakes_gets_a_short_report() {
  mkdir .systole
  { seq -f 'name%g = 1' 40000 && seq 40000; } >$params
  passes 2 calls
  has err "39980 more unknown parameters" "39990 more bad lines"
  count 32 err systole:
  echo "rma = $(seq -s, -f 'c%g' 100000)" >$params
  expect 1 systole_info --param rma
  count 20 err "there is no rma component"
}

# --- Files that are no text

# odd_file KIND PATH
odd_file() {
  case $1 in
    fifo) mkfifo "$2" ;;
    folder) mkdir "$2" ;;
    endless) ln -s /dev/zero "$2" ;;
    huge) truncate -s 1T "$2" ;;
    binary) cp "$BIN/calls" "$2" ;;
    loop) ln -s "${2##*/}" "$2" ;;
  esac
}

odd_parameter_file() {
  mkdir .systole
  odd_file "$1" $params
  ulimit -v 1000000
  passes 2 calls
  count 1 err "cannot read $PWD/$params: $2"
}
define parameter_file_is_a_fifo odd_parameter_file fifo "it is a pipe"
define parameter_file_is_a_folder odd_parameter_file folder "Is a directory"
define parameter_file_is_binary odd_parameter_file binary "it holds a NUL"
define parameter_file_is_a_loop odd_parameter_file loop "Too many levels"

long_parameter_file() {
  mkdir .systole
  odd_file "$1" $params
  ulimit -v 1000000
  refused 1 "$params: it is larger than 1 MiB" -n 2 "$BIN/calls"
}
define parameter_file_is_endless long_parameter_file endless
define parameter_file_is_huge long_parameter_file huge

odd_hostfile() {
  mock mpirun
  odd_file "$1" hosts
  ulimit -v 1000000
  refused 1 "$2" --hostfile hosts true
}
define hostfile_is_a_fifo_without_a_writer odd_hostfile fifo "names no host"
define hostfile_is_a_folder odd_hostfile folder "Is a directory"
define hostfile_is_endless odd_hostfile endless "larger than 64 MiB"
define hostfile_is_huge odd_hostfile huge "larger than 64 MiB"
define hostfile_is_binary odd_hostfile binary "it holds a NUL"

test_hostfile_of_one_line() {
  printf '%67108864s' localhost:3 >hosts
  expect 0 oshrun --hostfile hosts echo pe
  count 3 out pe
  echo >>hosts
  refused 1 "larger than 64 MiB" --hostfile hosts true
}
