# shellcheck shell=bash
# shellcheck disable=SC2016 # the PEs' shells expand what is in single quotes
# boot/pmix, under mpirun on one host.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'
runs on_one_cpu init_again

export SYSTOLE_MCA_base_departure_delay=200

# launched STATUS PES ARGUMENT...
launched() {
  local status=$1 pes=$2
  shift 2
  LIMIT=30 among 0 "$status" mpirun --oversubscribe -n "$pes" "$@"
}

test_is_chosen_under_mpirun() {
  SYSTOLE_MCA_base_verbose=1 launched 0 3 "$BIN/queries" 3
  count 3 out "checks passed"
  outcome boot pmix 70 selected
}

test_is_not_loaded_otherwise() {
  needs_components pmix
  LD_DEBUG=files expect 0 oshrun -n 1 --mca base_verbose 1 "$BIN/lives" once
  outcome boot pmix 70 "declined: no PMIx server"
  lacks err libpmix
}

test_one_pe() {
  launched 0 1 "$BIN/lives" once
  has out "PE 0 of 1"
}

test_init_again() {
  SHMEM_SYMMETRIC_SIZE=32M launched 0 3 "$BIN/reinit"
  count 3 out "checks passed"
}

test_init_again_without_a_pe() {
  launched 1 3 "$BIN/lives" again
  one_error "PE 2 " "exited while this PE waits for it to call shmem_init"
}

test_a_program_that_a_pe_runs_is_a_job_of_its_own() {
  launched 0 3 "$BIN/lives" once "$BIN/lives once && oshrun -n 2 $BIN/lives once"
  count 3 out "of 3"
  count 2 out "of 2"
  count 1 out "of 1"
}

test_mpirun_inside_oshrun_is_one_job() {
  among 0 0 oshrun -n 1 sh -c 'mpirun --oversubscribe -n 3 "$0" once' "$BIN/lives"
  count 3 out "of 3"
}

test_basic_alone_refuses_mpirun() {
  SYSTOLE_MCA_boot=basic launched 1 2 "$BIN/lives" once
  has err "another launcher started this program"
  lacks out "of 1"
}

test_no_launcher_is_taken_for_none() {
  local sign
  for sign in PMI_SIZE=2 PMI_RANK=1 PMI_ID=1 SLURM_STEP_NUM_TASKS=2 MV2_COMM_WORLD_SIZE=2 \
    PALS_RANKID=1 ALPS_APP_PE=1 OMPI_COMM_WORLD_SIZE=2; do
    among 0 1 env "$sign" "$BIN/lives" once
    lacks out "of 1"
  done
}

test_server_that_is_not_there() {
  among 0 1 env PMIX_RANK=0 PMIX_NAMESPACE=gone "$BIN/lives" once
  has err "PMIx_Init failed"
}

test_an_error_on_every_pe_is_reported_once() {
  SYSTOLE_MCA_rma=absent launched 1 6 "$BIN/lives" once
  one_error "no rma component named 'absent'"
}

# with_mpi CALLS: a program that makes these calls, in this order, works under oshrun.
with_mpi() {
  needs_components mpi
  cat >both.c <<-END
	#include <mpi.h>
	#include <shmem.h>
	#include <stdio.h>
	static int mpi, shmem, one = 1;
	static void M(void) { MPI_Init(0, 0); MPI_Allreduce(&one, &mpi, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); }
	static void S(void) { shmem_init(); shmem_int_sum_reduce(SHMEM_TEAM_WORLD, &shmem, &one, 1); }
	static void m(void) { MPI_Finalize(); }
	static void s(void) { shmem_finalize(); }
	int main(void) { ${1// /(); }(); printf("sums %d %d\n", mpi, shmem); }
	END
  oshcc both.c -o both
  among 0 0 oshrun -n 3 ./both
  count 3 out "sums 3 3"
}

define mpi_inside with_mpi "S M m s"
define mpi_outlasts with_mpi "S M s m"
define mpi_afterwards with_mpi "S s M m"
define mpi_beforehand with_mpi "M m S s"
