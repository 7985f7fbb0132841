// sched/mpi for active-schedule.h: persistent requests on the program's communicators.
#include <systole/mca/sched_mpi.h>

#include "common.hpp"

namespace mpi {
namespace {

using Transfer = systole_sched_mpi_transfer_t;

// MPI_Isend can complete a contiguous send of up to this size on the spot, with no request to set
// up or to wait for, which Open MPI's MPI_Start never does.
constexpr MPI_Count kLargestImmediate = 256;
constexpr int kImmediate = 1;

int reserved_tag() {
  return settings().sched_tag >= 0 ? static_cast<int>(settings().sched_tag) : largest_tag();
}

int create_transfer(Transfer* t) {
  t->tag = reserved_tag();
  t->flags = 0;
  if (t->kind == SYSTOLE_SCHED_RECV) {
    return PMPI_Recv_init(t->buffer, t->count, t->type, t->peer, t->tag, t->comm, &t->request);
  }
  MPI_Count size = 0;
  MPI_Count lower = 0;
  MPI_Count extent = 0;
  if (PMPI_Type_size_x(t->type, &size) == MPI_SUCCESS &&
      PMPI_Type_get_extent_x(t->type, &lower, &extent) == MPI_SUCCESS && size == extent &&
      size <= kLargestImmediate && size * t->count <= kLargestImmediate) {
    t->flags = kImmediate;
  }
  return PMPI_Send_init(t->buffer, t->count, t->type, t->peer, t->tag, t->comm, &t->request);
}

int start_transfer(Transfer* t) {
  if (t->flags == kImmediate) {
    return PMPI_Isend(t->buffer, t->count, t->type, t->peer, t->tag, t->comm, &t->current);
  }
  return PMPI_Start(&t->request);
}

MPI_Request* under_way(Transfer* t) { return t->flags == kImmediate ? &t->current : &t->request; }

constexpr systole_sched_mpi_module_t kTransfers = {
    .version = SYSTOLE_SCHED_MPI_VERSION,
    .create = create_transfer,
    .destroy = [](Transfer* t) { return PMPI_Request_free(&t->request); },
    .start = start_transfer,
    .test = [](Transfer* t, int* done) { return PMPI_Test(under_way(t), done, MPI_STATUS_IGNORE); },
    .wait = [](Transfer* t) { return PMPI_Wait(under_way(t), MPI_STATUS_IGNORE); }};

const systole_mca_module_t* offer_transfers(int* /*priority*/, const char** reason) {
  if (settings().sched_tag <= largest_tag()) {
    return reinterpret_cast<const systole_mca_module_t*>(&kTransfers);
  }
  *reason = lasting(
      cat("sched_mpi_tag is ", settings().sched_tag, ", and MPI's largest tag is ", largest_tag()));
  return nullptr;
}

}  // namespace

// A component only so that deferred.hpp can load it.
MPI_COMPONENT(transfers) = {.version = SYSTOLE_MCA_COMPONENT_VERSION, .query = offer_transfers};

}  // namespace mpi
