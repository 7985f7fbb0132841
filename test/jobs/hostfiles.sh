# shellcheck shell=bash
# How oshrun reads hosts, and what it tells a launcher of them.

# shellcheck source=test/oshrun.sh
. "$SOURCE/oshrun.sh"

runs together '.*'

# handed TEXT ARGUMENT...: the mock launcher's command line, or the file that it names, has this.
handed() {
  # shellcheck disable=SC2016 # for the PE's shell
  expect 0 oshrun "${@:2}" sh -c 'cat called $(grep -oE "/proc/[0-9]+/fd/[0-9]+" called)'
  has out "$1"
}

test_any_way_of_saving() {
  mock mpirun
  for encoding in UTF-8 UTF-16LE UTF-16BE; do
    printf '\xef\xbb\xbf# ours\r\n\ta\tSlots\xc2\xa0= 2 # why\rb:3\r\n\r\nA' | iconv -f UTF-8 -t $encoding >hosts
    handed "--host a:3,b:3 " --hostfile hosts
  done
}

test_a_pipe() {
  mock mpirun
  handed "--host a:1,b:1 " --machinefile <(echo a && sleep 0.1 && echo b)
}

test_ranges() {
  mock mpirun
  handed "--host r1n09:2,r1n10:2,r1n7:2,r2n09:2,r2n10:2,r2n7:2,x:1 " --host 'r[1-2]n[09-10,7]:2, x'
}

test_max_slots() {
  mock mpirun
  printf '%s\n' "head slots=0" "a slots=1 max_slots=2" "b slots=1" "c max-slots=1" >hosts
  handed "--host a:1,b:1,c:1 " --hostfile hosts
  handed "--host a:2,b:4,c:1 " --hostfile hosts -n 7
  echo "localhost slots=1 max_slots=2" >hosts
  refused 1 "room for 2 PEs, not 3" --hostfile hosts -n 3 true
}

test_what_a_list_cannot_say_goes_in_a_file() {
  mock mpirun
  echo "me@a:2 port=2222" >hosts
  handed "me@a slots=2 port=2222" --hostfile hosts
  handed "node20000 slots=4" --host 'node[1-20000]:4'
  mock srun
  handed "node300*128" --launcher srun --host 'node[1-300]:128'
}

test_host_selects_among_a_hostfile() {
  mock mpirun
  printf '%s\n' "a.site slots=2" "b slots=3 max_slots=4" "me@c" >hosts
  handed "-n 5 --map-by slot:oversubscribe --host b:3,a.site:2 " --host b,a --hostfile hosts
  handed "--host b:1 " --hostfile hosts --host b:1
  handed "me@c slots=2" --hostfile hosts --host c:2
  refused 1 "'d' is not one of them" --hostfile hosts --host a,d true
  refused 1 "its max_slots is 4" --hostfile hosts --host b:5 true
  refused 1 "its max_slots is 4" --hostfile hosts -N 5 true
  refused 1 "its max_slots is 4" --hostfile hosts -H b -n 3 true : -H b -n 2 true
}

test_a_batch_job_gives_the_hosts() {
  local both="-n 3 --map-by slot:oversubscribe --host b:2,a:1 "
  mock mpirun
  printf 'b\r\na \r\nb\r\n' >nodes
  PBS_NODEFILE=nodes handed "$both"
  PBS_NODEFILE=nodes handed "--host c:1 " --host c
  LSB_MCPU_HOSTS="b 1 a 1 b 1 " handed "$both"
  printf '%s\n' "b 2 all.q@b UNDEFINED" "a 1 all.q@a 0,1:0,2" >nodes
  PE_HOSTFILE=nodes handed "$both"
  export SLURM_JOB_ID=1 SLURM_JOB_NODELIST='n[1-3]' SLURM_JOB_CPUS_PER_NODE='4(x3)'
  SLURM_TASKS_PER_NODE='2(x2),1' handed "--host n1:2,n2:2,n3:1 " --launcher mpirun
  SLURM_TASKS_PER_NODE=1 handed "--host n1:4,n2:4,n3:4 " --launcher mpirun
}

test_a_batch_job_on_this_host_needs_no_launcher() {
  mock mpirun
  uname -n >nodes
  PBS_NODEFILE=nodes expect 0 oshrun echo pe
  is out pe
  [ ! -e called ] || fail "mpirun ran"
}

test_a_batch_job_that_cannot_be_read_starts_nothing() {
  PBS_NODEFILE=absent refused 1 "from PBS_NODEFILE: cannot read the hostfile 'absent'" true
  PBS_NODEFILE=absent expect 0 oshrun --launcher local true
  LSB_MCPU_HOSTS="a 2 b" refused 1 "expected a number after 'b'" true
  echo a >nodes
  PE_HOSTFILE=nodes refused 1 "nodes:1: expected a host and its slots" true
  mock srun
  SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a,b refused 1 "names 2 hosts" -N 1 true
}

test_mpirun_reads_that_file() {
  # shellcheck disable=SC2016 # for the PEs' shells
  among 2 0 oshrun --bind-to none --host "h1:2,h2,$(id -un)@localhost" sh -c 'echo "on $(uname -n)"'
  count 2 out "on h1"
  count 1 out "on h2"
  count 1 out "on head"
}

# bad_line LINE TEXT
bad_line() {
  mock mpirun
  printf 'a slots=1 max_slots=2\n%s\n' "$1" >hosts
  refused 1 "hosts:2: $2" --hostfile hosts true
}
define refuses_a_bare_count bad_line "b 4" "unexpected '4'"
define refuses_two_counts bad_line "b:2 slots=4" "unexpected 'slots=4'"
define refuses_a_row_of_a_table bad_line "b;4" "expected HOST or HOST:SLOTS, not 'b;4'"
define refuses_a_range_that_falls bad_line "b[4-1]" "expected a range"
define refuses_more_than_max_slots bad_line "a:2" "'a' has 3 slots, and its max_slots is 2"
