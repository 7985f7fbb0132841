# shellcheck shell=bash
# Open MPI's settings for the tests. Each function sets them from then on.

quick_open_mpi() {
  # Else MPI_Init first looks for network hardware.
  export OMPI_MCA_pml=ob1
  # The jobs have more processes than a small machine has cores.
  export OMPI_MCA_mpi_yield_when_idle=1
  # Else mpirun takes a second to end a job that failed.
  export OMPI_MCA_odls_base_sigkill_timeout=${SECONDS_BEFORE_SIGKILL-0}
}

open_mpi_over_shared_memory() {
  quick_open_mpi
  export OMPI_MCA_btl=self,vader OMPI_MCA_osc=rdma,sm
}
