#include "common.hpp"

#include <thread>

const void* mca_impl_settings = nullptr;

namespace mpi {

std::string error_text(int code) {
  std::string message(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  if (PMPI_Error_string(code, message.data(), &length) != MPI_SUCCESS) return cat("error ", code);
  message.resize(static_cast<size_t>(length));
  return message;
}

int largest_tag() {
  const int* bound = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&bound), &found);
  return found != 0 ? *bound : 32767;  // the least that the standard allows
}

void keep_polling(size_t bytes, unsigned& idle_polls) {
  // MPI moves large data a fragment a call, unseen.
  if (bytes > 16 << 10) services->stay_awake();
  // The runtime spins for a number of polls that suits shared memory. Through MPI they can take a
  // millisecond, which the peer may need on the same core.
  if (++idle_polls % 64 == 0) std::this_thread::yield();
}

void Backoff::pause() const {
  if (waited() < 4ms) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(200us);
  }
}

Comm Comm::duplicate(MPI_Comm parent) {
  // Unlike MPI_Comm_dup, this does not run the program's attribute callbacks.
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm copy = MPI_COMM_NULL;
  check(PMPI_Comm_group(parent, &group), "list a communicator's members");
  check(PMPI_Comm_create(parent, group, &copy), "make a communicator");
  PMPI_Group_free(&group);
  return Comm(copy);
}

Comm::Comm(MPI_Comm owned) : handle_(owned) {
  check(PMPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN), "set an error handler");
}

bool holds_for_all(MPI_Comm comm, bool mine) {
  int all = mine ? 1 : 0;
  check(PMPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, comm), "compare the PEs' answers");
  return all != 0;
}

}  // namespace mpi
