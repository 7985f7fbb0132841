#include "lifetime.hpp"

#include <sys/uio.h>
#include <systole/private/ledger.h>
#include <unistd.h>

#include <cstdio>

#include <systole/mca/support/limits.hpp>
#include "common.hpp"

namespace mpi::lifetime {
namespace {

constexpr const char* kRemedy =
    "link the program with oshcc, or put -lsystole-mpi before MPI's libraries";

pid_t owner = 0;
bool exit_is_clean = false;

Dl_info file_of(const void* symbol) {
  Dl_info file{};
  dladdr(symbol, &file);
  return file;
}

// libsystole-mpi's record, if the program's calls go through that library.
systole_mpi_ledger_t* shared_ledger() {
  void* found = program_symbol(SYSTOLE_MPI_LEDGER);
  const bool counts =
      found != nullptr && file_of(found).dli_fbase == file_of(program_symbol("MPI_Init")).dli_fbase;
  return counts ? static_cast<systole_mpi_ledger_t*>(found) : nullptr;
}

systole_mpi_ledger_t& ledger() {
  static systole_mpi_ledger_t own;
  static systole_mpi_ledger_t* const shared = shared_ledger();
  return shared != nullptr ? *shared : own;
}

bool is_finalized() {
  int flag = 0;
  PMPI_Finalized(&flag);
  return flag != 0;
}

void finalize_if_due() {
  const systole_mpi_ledger_t& book = ledger();
  const bool program_needs_it =
      book.program_finalized == 0 && (book.program_initialized != 0 || book.systole_started == 0);
  // A PE that fails must not wait for the others: the launcher ends them.
  if (exit_is_clean && book.systole_uses == 0 && !program_needs_it && !is_finalized()) {
    std::fflush(stdout);
    PMPI_Finalize();
  }
}

void at_exit(int status, void* /*unused*/) {
  if (getpid() != owner) return;  // a forked child
  ledger().exiting = 1;
  exit_is_clean = (status & 0xff) == 0;
  finalize_if_due();
}

// After the program's exit handlers, and before the destructors of MPI's library.
[[gnu::destructor]] void at_unload() {
  if (getpid() == owner && ledger().systole_uses != 0) services->before_unload();
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while MPI still works.
int on_finalize(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*state*/) {
  if (ledger().systole_uses != 0 && services->finalize_implicit("MPI_Finalize") == 0) {
    fatal(
        "MPI_Finalize was called while OpenSHMEM still runs over MPI; call shmem_finalize first, "
        "or ",
        kRemedy);
  }
  return MPI_SUCCESS;
}

// Open MPI notices Yama's ban on cross-memory attach, but not a container's, and then never
// completes a large message.
void avoid_forbidden_cma() {
  const pid_t self = getpid();
  if (process_vm_readv(self, nullptr, 0, nullptr, 0, 0) == 0 &&
      process_vm_writev(self, nullptr, 0, nullptr, 0, 0) == 0) {
    return;
  }
  setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "none", 0);
  setenv("OMPI_MCA_smsc", "^cma", 0);  // the same in Open MPI 5
}

}  // namespace

bool is_running() {
  int flag = 0;
  PMPI_Initialized(&flag);
  return flag != 0 && !is_finalized();
}

bool was_started_by_systole() { return ledger().systole_started != 0; }

const char* obstacle() {
  const void* programs = program_symbol("PMPI_Init");
  void* self = dlopen(file_of(&owner).dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  const void* ours = dlsym(self, "PMPI_Init");
  dlclose(self);
  if (programs != nullptr && file_of(programs).dli_fbase != file_of(ours).dli_fbase) {
    return lasting(cat("the program's MPI is ", file_of(programs).dli_fname,
                       ", but Systole was built with ", file_of(ours).dli_fname));
  }
  if (is_finalized()) return "the program has called MPI_Finalize, and MPI cannot start again";
  if (!is_running()) {
    if (programs == nullptr || shared_ledger() != nullptr || program_leaves_start_to_us())
      return nullptr;
    return lasting(
        cat("the program links MPI but has not started it, and its MPI_Init would fail "
            "after Systole's; call MPI_Init before shmem_init, or ",
            kRemedy));
  }
  int level = 0;
  PMPI_Query_thread(&level);
  if (services->job->threads != 0 && level != MPI_THREAD_MULTIPLE) {
    return "SHMEM_THREAD_MULTIPLE needs MPI_THREAD_MULTIPLE, and MPI runs at a lower level";
  }
  return nullptr;
}

void acquire() {
  if (!is_running()) {
    demand_room({.who = "MPI", .descriptors = 32, .address_space_mib = 128, .file_size_mib = 8});
    avoid_forbidden_cma();
    // Release: libsystole-mpi reads it from any thread, and must never see MPI running without it.
    __atomic_store_n(&ledger().systole_started, 1, __ATOMIC_RELEASE);
    const bool is_ours_alone = program_symbol("PMPI_Init") == nullptr;
    int provided = 0;
    if (PMPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided) != MPI_SUCCESS) {
      fatal("MPI_Init_thread failed");
    }
    // Open MPI takes the failure of any nonblocking collective to this communicator's handler.
    if (is_ours_alone) PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  }
  ledger().systole_uses = 1;
  if (std::exchange(owner, getpid()) != 0) return;
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr), "make a key");
  check(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "set an attribute");
  on_exit(at_exit, nullptr);
}

void release() {
  ledger().systole_uses = 0;
  // The runtime's exit handler comes after ours if an earlier shmem_init did without MPI.
  finalize_if_due();
}

}  // namespace mpi::lifetime
