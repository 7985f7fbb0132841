#include "session.hpp"

namespace mpi {
namespace {

const char* mismatch() {
  const systole_mca_job_t& job = *services->job;
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  // Under boot/mpi there is no job yet.
  if (job.n_pes == 0 || (rank == job.pe && size == job.n_pes)) return nullptr;
  return lasting(cat("MPI_COMM_WORLD is not the job: PE ", job.pe, " of ", job.n_pes, " is rank ",
                     rank, " of ", size, "; start the job with the launcher of Systole's MPI"));
}

}  // namespace

const char* Session::obstacle() {
  if (const char* reason = lifetime::obstacle()) return reason;
  return lifetime::is_running() ? mismatch() : nullptr;
}

Session::Hold::Hold() {
  lifetime::acquire();
  // Some things show only once MPI runs.
  if (const char* reason = obstacle()) fatal("the mpi component cannot run: ", reason);
}

bool Session::will_allow_threads() {
  int level = MPI_THREAD_MULTIPLE;
  if (lifetime::is_running()) PMPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

std::shared_ptr<const Session> Session::share() {
  // Never destroyed: the implicit finalize comes after the destructors of static objects.
  static auto& current = *new std::weak_ptr<const Session>;
  std::shared_ptr<const Session> session = current.lock();
  if (!session) current = session = std::make_shared<const Session>();
  return session;
}

Session::Session() : comm(Comm::duplicate(MPI_COMM_WORLD)) {
  PMPI_Comm_rank(comm, &pe);
  PMPI_Comm_size(comm, &n_pes);
  MPI_Comm made = MPI_COMM_NULL;
  check(PMPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, pe, MPI_INFO_NULL, &made),
        "find the PEs on this host");
  int first = pe;
  check(PMPI_Bcast(&first, 1, MPI_INT, 0, Comm(made)), "name this host's first PE");
  hosts_.resize(static_cast<size_t>(n_pes));
  check(PMPI_Allgather(&first, 1, MPI_INT, hosts_.data(), 1, MPI_INT, comm), "list the hosts");
}

}  // namespace mpi
