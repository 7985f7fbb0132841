# shellcheck shell=bash
# systole-bench, its tuning, and the comparison with peers. No test looks at how long anything takes.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together 'refuses_.*|tune_refuses_.*|compares_.*|lists_.*'

quick=(--time=1 --csv)

# has_every_row SIZE...: `out` has a right result for each listed benchmark, at each size or its own.
has_every_row() {
  local name buffers size
  systole-bench --list | tail -n +2 >listed
  [ "$(wc -l <listed)" -gt 40 ] || fail "few benchmarks are listed"
  while read -r name _ buffers _; do
    for size in "$@"; do
      case $name in
        flag_pingpong | wait_all | barrier) size=0 ;;
        *_add | compare_swap | add_rate | lock | firing) size=8 ;;
      esac
      grep -qE "^$name,$buffers,[0-9]+,[0-9]+,$size,[0-9.]*[1-9].*,correct$" out ||
        fail "no row for $name on $buffers buffers of $size bytes"
    done
  done <listed
  has err "[1/" "] hop on private buffers"
}

# sweeps PES [OPTION]...
sweeps() {
  expect 0 oshrun -n "$1" systole-bench "${quick[@]}" --sizes 24,136k "${@:2}"
  has_every_row 24 139264
}
define sweeps_on_3 sweeps 3 --rewrite
define sweeps_with_threads sweeps 2 --threads 2

sweeps_over() {
  over "$1"
  among 2 0 oshrun -n 2 --host h1,h2 systole-bench "${quick[@]}" --sizes 72k
  has_every_row 73728
}
for provider in ucx mpi; do define "sweeps_over_$provider" sweeps_over "$provider"; done

test_sweeps_alone() {
  expect 0 systole-bench "${quick[@]}" --sizes 8
  has_every_row 8
}

test_prints_tables_from_8_bytes_to_16_mib() {
  expect 0 oshrun -n 2 systole-bench --only put --budget 1 --time 2 --quiet
  has out "rma basic" "PEs: 2" "put, symmetric buffers" "MB/s"
  [ "$(awk '/^ +[0-9]/ { printf "%s ", $1 }' out)" = "$(for i in {3..24}; do printf '%d ' $((1 << i)); done)" ] ||
    fail "the sizes are not the powers of two"
  [ ! -s err ] || fail "--quiet shows progress"
}

test_a_budget_overrides_the_time() {
  LIMIT=30 expect 0 systole-bench --only put,hop --sizes 8 --time 3600000 --budget 1 --csv
  count 2 out correct
}

test_leaves_out_what_does_not_fit() {
  SHMEM_SYMMETRIC_SIZE=3M expect 0 oshrun -n 2 systole-bench "${quick[@]}" --only put --sizes 64k,16m
  has out ",65536,"
  has err "leaving out put on symmetric buffers from 16m bytes on"
  expect 1 systole-bench --only gather --sizes 1m --memory 1m
  has err "leaving out gather on private buffers from 1m"
}

test_lists_what_is_chosen() {
  expect 0 oshrun -n 2 systole-bench --list --only schedules,put --buffers symmetric
  [ "$(awk 'NR > 1 { printf "%s ", $1 }' out)" = "put halo strided_halo " ] || fail "another list"
  expect 0 oshrun -n 2 systole-bench --version
  [ "$(cat out)" = "$(systole_info --version)" ] || fail "another version"
}

# ---- Wrong results ----

# notices FRAMEWORK BENCHMARKS: with its spoiler, each benchmark is wrong.
notices() {
  local name
  expect 1 oshrun -n 2 --mca base_component_path "$BIN/plugins/spoiler" --mca "$1_spoiler_priority" 100 \
    systole-bench "${quick[@]}" --sizes 4k --only "$2"
  for name in ${2//,/ }; do
    grep -q "^$name,.*,WRONG$" out || fail "$name is not wrong"
    has err "the result of $name on"
  done
  lacks out correct
}
define notices_wrong_transfers notices rma put,get,put_rate,get_rate,put_pingpong
define notices_wrong_atomics notices atomic \
  fetch_add,compare_swap,add_rate,contended_add,random_access
define notices_wrong_schedules notices sched halo,strided_halo

test_notices_transfers_that_go_wrong_later() {
  export SYSTOLE_MCA_rma_spoiler_whole=1
  notices rma put
  notices rma get
}

test_notices_wrong_packets_and_collectives() {
  export SYSTOLE_MCA_channel_spoiler_most=8192
  export SYSTOLE_MCA_coll_basic_rules='*=linear,*=knomial,*=pairwise,*=recursive_doubling'
  notices channel pingpong,packet_rate,hop,broadcast,scatter,gather,allgather,allgatherv
  notices channel alltoall,alltoalls,alltoallv,reduce,allreduce,inscan,exscan
}

test_takes_an_equals_sign() {
  expect 0 oshrun -n 2 systole-bench --only=put --sizes=24 --buffers=symmetric "${quick[@]}"
  count 1 out ",24,"
}

# refuses TEXT OPTION...
refuses() {
  expect 2 oshrun -n 2 systole-bench "${@:2}"
  count 1 err "$1"
}
test_refuses_bad_options() {
  local sizes
  for sizes in 0 12 64-8 "8," 5g 1x; do refuses "--sizes takes multiples of 8" --sizes "$sizes"; done
  refuses "no benchmark or family 'putt'" --only put,putt
  refuses "none of these benchmarks takes private buffers" --only put --buffers private
  refuses "--csv takes no value" --csv=1
  refuses "--threads takes a whole number" --threads
  refuses "unknown argument 'put'" put
}

test_refuses_to_lose_its_output() {
  expect 1 sh -c 'systole-bench --only put,get --sizes 8 --time 1 >/dev/full'
  has err "cannot write the results"
  lacks err "get on"
}

# ---- Tuning ----

tunes=(oshrun -n 2 systole-bench --time 1 --only barrier --tune)

# Each packet is slow, so one that carries all the data beats the default's two halves.
test_tuning_changes_the_choice() {
  needs_components ucx
  export SYSTOLE_MCA_{rma,atomic}=ucx SYSTOLE_MCA_channel=ucx,spoiler
  export SYSTOLE_MCA_base_component_path=$BIN/plugins/spoiler SYSTOLE_MCA_channel_spoiler_priority=100
  local job=(systole-bench --only allreduce --sizes 16k --buffers private --time 1)
  among 0 0 oshrun -n 2 --mca channel_spoiler_delay 15000 "${job[@]}" --tune
  has out recursive_doubling
  has err "--mca base_param_files $PWD/systole-tuned.conf"
  has systole-tuned.conf "coll_basic_rules = allreduce:16k-16k:2=recursive_doubling"

  # A spoiler of whole blocks shows which algorithm runs.
  export SYSTOLE_MCA_channel_spoiler_{least,most}=16384
  among 0 0 oshrun -n 2 "${job[@]}"
  among 0 1 oshrun -n 2 --mca base_param_files systole-tuned.conf "${job[@]}"
  has out WRONG

  cp systole-tuned.conf before
  among 0 1 oshrun -n 2 "${job[@]}" --tune
  has err "is wrong at 16k bytes, so nothing is written"
  cmp before systole-tuned.conf || fail "a wrong result changed the file"
}

# Over TCP, each of UCX's own puts and atomics is a message.
test_tuning_aggregates_where_that_is_faster() {
  needs_components ucx
  export SYSTOLE_MCA_{rma,atomic,channel}=ucx SYSTOLE_MCA_{rma,atomic}_ucx_path=native
  echo "rma_ucx_aggregate = 0" >tuned
  among 0 0 oshrun -n 2 systole-bench --only put_rate,add_rate,fetch_add --sizes 8,32 --time 40 --tune tuned
  has tuned "# Before: rma_ucx_aggregate = 0"
  expect 0 systole_info --mca base_param_files tuned --param rma_ucx_aggregate
  grep -qE "\b32\b.*file tuned" <(xargs <out) || fail "puts of 32 bytes are not aggregated"
}

test_tuning_leaves_a_default_that_wins() {
  expect 0 oshrun -n 2 --mca base_component_path "$BIN/plugins/spoiler" \
    --mca channel_spoiler_priority 100 --mca channel_spoiler_delay 15000 \
    systole-bench --only scatter --sizes 2k --buffers private --time 40 --tune="my #1"
  has err "base_param_files = '$PWD/my #1'"
  lacks "my #1" linear
  expect 0 systole_info --mca base_param_files "my #1" --param coll_basic_rules
  has out "file my #1:2"
}

test_tuning_keeps_what_a_file_holds() {
  mkdir real
  printf '# mine\nCOLL_basic_rules = "barrier:*:2=flags; barrier:*:12=flags, *=ring" # old\nbase_check = 1' >real/file
  chmod 640 real/file
  chown 1234:1234 real/file 2>/dev/null || true
  local owned
  owned=$(stat -c %a:%u:%g real/file)
  ln -s real/file link
  expect 0 "${tunes[@]}" link
  [[ -L link && $(stat -c %a:%u:%g real/file) = "$owned" && $(ls real) = file ]] || fail "the file was not kept"
  has link "# mine" "# Before: COLL_basic_rules"
  grep -qx "base_check = 1" link || fail "a line is lost"
  expect 0 systole_info --mca base_param_files link --param coll_basic_rules
  has out "barrier:*:12=flags, *=ring"
  lacks out "barrier:*:2="
  [ ! -s err ] || fail "the file is not read cleanly"
}

test_tune_refuses_what_it_cannot_do() {
  expect 2 systole-bench --tune
  has err "with 2 or more"
  refuses "names no collective" --tune --only put
  expect 1 "${tunes[@]}" absent/file
  has err "cannot write absent/file: No such file"
  mkdir folder
  expect 1 "${tunes[@]}" folder
  has err "not a regular file"
  printf 'a\0b' >binary
  expect 1 "${tunes[@]}" binary
  has err "not UTF-8 text"
  refuses "no name with a ':'" --tune a:b
  printf '%1048570s' "" >full
  expect 1 "${tunes[@]}" full
  has err "at most 1 MiB; the new rules are"
  [ "$(echo *)" = "binary err folder full out" ] || fail "it left a file: $(echo *)"
}

# ---- The comparison ----

test_compares_with_peers() {
  needs_mpirun
  local tool
  for tool in python3 xmllint mpicxx.openmpi; do command -v "$tool" >/dev/null || skip "$tool is missing"; done
  mkdir broken
  printf '#!/bin/sh\necho "error: no such thing" >&2; exit 1\n' >broken/shmemc++
  chmod +x broken/shmemc++
  PATH=$PWD/broken:$PATH CXXFLAGS=-O0 OMPI_MCA_pml=ob1 LIMIT=150 expect 0 \
    "$SOURCE/../contrib/bench/compare.py" "$PREFIX" --work work --peers bare,openmpi,oshmem \
    --only put,pingpong --sizes 8,64 --rounds 2 --time 1
  has err "leaving out oshmem" "round 2 of 2: bare"
  has out lowest
  count 2 comparison/basic.csv ",bare,"
  count 4 comparison/basic.csv ",openmpi,"
  awk -F, 'NR > 1 && ($6 / $5 - $7) ^ 2 > 1e-6 { exit 1 }' comparison/basic.csv || fail "a wrong ratio"
  expect 0 xmllint --noout comparison/basic-{rma,channels}.svg
  has comparison/basic-channels.svg ">pingpong<" ">openmpi<"
}
