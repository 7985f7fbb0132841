# shellcheck shell=bash
# shellcheck disable=SC2016 # inner shells expand what is in single quotes
# On a machine with little to give, a job works, or fails at start with the cause and the remedy.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'
runs together '.*_sweep|.*_refuses_.*'
# The two ends of a large packet share its copy only if each has a CPU.
runs alone 'basic_cma_.*'

# using PROVIDER COMMAND...: $job is a short stress test whose data that component carries. It
# starts in $private: a network, /run and /dev/shm of its own.
using() {
  private=("$SOURCE/hosts.sh" 0)
  "${private[@]}" true || exit
  job=(oshrun -n 2 "$BIN/stress" --threads 2 --rounds 2)
  if [ "$1" != basic ]; then
    needs_components "$1"
    export SYSTOLE_MCA_{rma,atomic,channel}="$1"
  fi
  if [ "$1" = mpi ]; then
    needs_mpirun
    open_mpi_over_shared_memory
  fi
  # With shared memory, which is what these constraints hit.
  export UCX_TLS=sm,tcp,self
  "${@:2}"
}

# works [WRAPPER]...
works() {
  expect 0 "${private[@]}" "$@" "${job[@]}"
  count 2 out "checks passed"
}

limited=(bash -c 'ulimit "$0" "$1" && exec "${@:2}"')

# refuses OPTION VALUE TEXT...: under that ulimit, one message says so before the program runs.
refuses() {
  expect 1 "${private[@]}" "${limited[@]}" "$1" "$2" "${job[@]}"
  [ "$(grep -cE '^(systole|oshrun): ' err)" = 1 ] || fail "there is not one message"
  has err "${@:3}"
  lacks out "stress --seed"
}

# ---- Limits ----

# sweep OPTION REMEDY VALUE...: the first value is too low, and the last is enough.
sweep() {
  local value status first=
  for value in "${@:3}"; do
    status=0
    timeout -k 2 60 "${limited[@]}" "$1" "$value" oshrun -n 2 "$BIN/lives" once >out 2>err ||
      status=$?
    first=${first:-$status}
    if [ "$status" = 0 ]; then
      count 2 out "of 2"
    else
      [ "$status" = 1 ] || fail "status $status under ulimit $1 $value"
      grep -qE "ulimit.* -H?$2|see SHMEM_SYMMETRIC_SIZE and ulimit" err ||
        fail "no remedy under ulimit $1 $value"
      lacks out "of 2"
    fi
  done
  [ "$first $status" = "1 0" ] || fail "the sweep went from status $first to $status"
}

define hard_descriptor_sweep sweep -n n 12 23 24 32
define soft_descriptor_sweep sweep -Sn n {5..10} 32
define file_size_sweep sweep -f f 1 64 128 256 512 1024
define address_space_sweep sweep -v v {12000..36000..3000} 100000

define basic_with_few_descriptors using basic works "${limited[@]}" -n 32
define basic_with_little_address_space using basic works "${limited[@]}" -v 200000
# Too few for a worker to each thread.
define ucx_with_few_descriptors using ucx works "${limited[@]}" -n 64
define ucx_raises_the_soft_limit using ucx works "${limited[@]}" -Sn 16
define mpi_raises_the_soft_limit using mpi works "${limited[@]}" -Sn 16

define ucx_refuses_few_descriptors using ucx refuses -n 32 "UCX needs" "raise ulimit -Hn"
define ucx_refuses_little_address_space using ucx refuses -v 100000 "UCX needs" "raise ulimit -v"
define ucx_refuses_small_files using ucx refuses -f 4096 "UCX makes files" "raise ulimit -f"
define mpi_refuses_few_descriptors using mpi refuses -n 32 "open files" "ulimit -Hn"
define mpi_refuses_little_address_space using mpi refuses -v 100000 "address space" "ulimit -v"
define mpi_refuses_small_files using mpi refuses -f 4096 "for a file" "ulimit -f"

# Only the PEs have the limit, as when they are on another host.
limited_pes() {
  job=(oshrun -n 2 "${limited[@]}" -n 32 "$BIN/lives" once)
  refuses -c 0 "MPI needs" "raise ulimit -Hn"
}
define mpi_refuses_few_descriptors_in_the_pes using mpi limited_pes

# The error is the loader's, which knows nothing of the limit.
test_any_error_names_a_limit_that_is_reached() {
  needs_components ucx
  expect 1 oshrun -n 1 --mca rma ucx "${limited[@]}" -n 6 "$BIN/lives" once
  one_error "out of descriptors; raise ulimit -n"
}

# ---- The machine ----

with_shm=(sh -c 'mount -t tmpfs -o "size=$0" tmpfs /dev/shm && exec "$@"')

small_shm() { works "${with_shm[@]}" 64m; }

# Each of UCX's workers takes over 4 MiB. A PE must have two, and may have one for each thread.
define ucx_with_shm_for_few_workers using ucx works "${with_shm[@]}" 20m
full_shm() {
  expect 1 "${private[@]}" "${with_shm[@]}" 2m "${job[@]}"
  one_error "/dev/shm is full" "UCX_TLS=^posix"
  UCX_TLS=^posix works "${with_shm[@]}" 2m
}
define ucx_with_a_full_shm using ucx full_shm

test_a_heap_larger_than_dev_shm() {
  using basic true
  cat >fill.c <<-'END'
	#include <shmem.h>
	#include <string.h>
	int main(void) {
	  shmem_init();
	  char* block = memset(shmem_malloc(80 << 20), 1, 80 << 20);
	  shmem_barrier_all();
	  return shmem_char_g(&block[(80 << 20) - 1], 1 - shmem_my_pe()) != 1;
	}
	END
  oshcc fill.c -o fill
  expect 0 "${private[@]}" "${with_shm[@]}" 64m oshrun -n 2 ./fill
}

# without_cma HOW
without_cma() {
  "$BIN/without_cma" "$1" true || exit
  job=(oshrun -n 2 "$BIN/stress" --threads 1 --rounds 10)
  works "$BIN/without_cma" "$1"
}

one_core() {
  local cpu
  cpu=$(sed -n 's/^Cpus_allowed_list:.\([0-9]*\).*/\1/p' /proc/self/status)
  # mpirun's own binding ignores taskset.
  job=(oshrun -n 2 --bind-to none sh -c 'echo "$(nproc) CPU"; exec "$@"' _ "${job[@]:3}")
  works taskset --cpu-list "$cpu"
  count 2 out "1 CPU"
}

# The install may lie in a folder that only root can enter, so it is shown in another place.
not_root() {
  if [ "$(id -u)" != 0 ]; then skip "every test already runs as a user who is not root"; fi
  job=(/run/systole/bin/oshrun -n 2 /run/programs/stress "${job[@]:4}")
  works sh -ec 'mkdir /run/systole /run/programs; mkdir -m 1777 /run/home; cd /run/home
    mount --bind "$PREFIX" /run/systole; mount --bind "$BIN" /run/programs
    export HOME=$PWD TMPDIR=$PWD LD_LIBRARY_PATH=/run/systole/lib
    unset OMPI_MCA_orte_tmpdir_base PRTE_MCA_prte_tmpdir_base
    exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"' _
}

# With different seeds, so that data from the other job would be wrong.
two_jobs() {
  expect 0 "${private[@]}" sh -c '"$@" --seed 1 & "$@" --seed 2 && wait $!' _ "${job[@]}"
  count 4 out "checks passed"
}

for provider in basic ucx mpi; do
  for constraint in small_shm one_core not_root two_jobs; do
    define "${provider}_$constraint" using "$provider" "$constraint"
  done
  define "${provider}_cma_forbidden" using "$provider" without_cma forbidden
done
for how in absent read_only; do define "basic_cma_$how" using basic without_cma "$how"; done
