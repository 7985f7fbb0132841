# shellcheck shell=bash
# systole/coll.h with its defaults and with each algorithm, systole/coll.hpp, and systole/channel.h.

# Races show at two and three PEs, and in the algorithms that share memory.
runs on_one_cpu '.*_on_(1|5|8|20)|.*_gib'
runs alone '(flags|direct)_on_(5|8)'

sizes=(1 2 3 5 8)
movement="broadcast scatter gather allgather allgatherv alltoall alltoalls"
reductions="reduce allreduce inscan exscan"

# forced PES ALGORITHM OPERATION...
forced() {
  local pes=$1 algorithm=$2 rules seed
  shift 2
  rules=$(printf "%s=$algorithm," "$@")
  # A seed for each algorithm, so that together they try more cases.
  seed=$(cksum <<<"$algorithm")
  SYSTOLE_MCA_coll_basic_rules=${rules%,} passes "$pes" coll --seed "${seed%% *}" "$@"
}

# algorithm NAME OPERATIONS
algorithm() {
  local pes operations
  read -ra operations <<<"$2"
  for pes in "${sizes[@]}"; do define "${1}_on_$pes" forced "$pes" "$1" "${operations[@]}"; done
}

for pes in "${sizes[@]}"; do define "defaults_on_$pes" passes "$pes" coll; done
algorithm flags "wait_all barrier $movement $reductions"
algorithm direct "$movement $reductions"
algorithm tree "barrier reduce allreduce"
define tree_on_20 forced 20 tree barrier reduce allreduce
algorithm linear "wait_all scatter gather"
algorithm dissemination "barrier"
algorithm knomial "broadcast reduce allreduce"
algorithm scatter_allgather "broadcast"
algorithm ring "allgather allgatherv allreduce"
algorithm bruck "allgather alltoall"
algorithm pairwise "allgather allgatherv alltoall alltoalls alltoallv"
algorithm recursive_doubling "allreduce inscan exscan"
algorithm reduce_scatter_allgather "allreduce"

spmd coll_ranges 3

# uncrowded STATUS PES PROGRAM [ARGUMENT]...: the PEs believe that each has a CPU, and so take paths
# that a small machine reaches only with two.
uncrowded() {
  cat >cpus.c <<-'END'
	#include <string.h>
	int sched_getaffinity(int pid, size_t bytes, void* cpus) {
	  memset(cpus, 0xff, bytes);
	  return 0;
	}
	END
  cc -shared -fPIC cpus.c -o cpus.so
  expect "$1" oshrun -n "$2" env "LD_PRELOAD=$PWD/cpus.so" "$BIN/$3" "${@:4}"
}

test_uncrowded_notes() {
  uncrowded 0 5 coll barrier allreduce
  count 5 out "checks passed"
  uncrowded 1 3 misuse another_collective
  has err "do not match" "shmem_long_sum_reduce(2 elements" "shmem_barrier_all()"
}

without_cross_memory_attach() {
  SYSTOLE_MCA_channel_basic_cma=0 passes "$@"
}

spmd channel 1 2 3 5
for pes in 2 3; do
  define "channel_pipelined_on_$pes" without_cross_memory_attach "$pes" channel
done

test_channel_packet_over_4_gib() {
  needs_memory 12
  passes 2 channel_huge
}
