#include "runtime/tools/oshrun/control.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>

namespace systole::oshrun {
namespace {

std::unique_ptr<passing::Server> open_server() {
  std::unique_ptr<passing::Server> server = passing::Server::open(passing::new_socket());
  checked(server ? 0 : -1, "create a Unix socket");
  server->ignore_strangers();
  return server;
}

}  // namespace

ControlBlock::ControlBlock(int n_pes)
    : file_(checked(memfd_create("systole-job", MFD_CLOEXEC), "create the job's memory")),
      path_("/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_.get())),
      job_(nullptr, Unmap{systole_launch_bytes(static_cast<size_t>(n_pes))}),
      server_(open_server()),
      inherited_(checked(::socket(AF_UNIX, SOCK_DGRAM, 0), "create a Unix socket")) {
  const size_t bytes = job_.get_deleter().bytes;
  checked(fchmod(file_.get(), S_IRUSR | S_IWUSR), "make the job's memory private");
  checked(ftruncate(file_.get(), static_cast<off_t>(bytes)), "size the job's memory");
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  checked(memory == MAP_FAILED ? -1 : 0, "map the job's memory");
  job_.reset(static_cast<systole_launch_job_t*>(memory));
  job_->magic = SYSTOLE_LAUNCH_MAGIC;
  job_->n_pes = static_cast<uint32_t>(n_pes);

  // Another PID namespace's /proc would mislead both the PEs and the search for their processes.
  if (FileId::of(path_.c_str()) != FileId::of(file_.get())) {
    throw Error(path_ + " does not lead to the job's memory; mount /proc for this PID namespace");
  }
}

void ControlBlock::Unmap::operator()(systole_launch_job_t* job) const { munmap(job, bytes); }

LaunchSocket ControlBlock::socket() const {
  return {.inherited = inherited_.get(),
          .inherited_id = FileId::of(inherited_.get()),
          .block = FileId::of(file_.get()),
          .network = FileId::own_network(),
          .address = server_->address()};
}

void ControlBlock::serve() {
  server_->serve([&](const passing::Request& request) {
    const auto pe = static_cast<size_t>(request.question().pe);
    if (pe >= job_->n_pes) return request.refuse(EINVAL);
    switch (request.question().what) {
      case LaunchSocket::kJoin:
        std::atomic_ref(systole_launch_pe_at(job(), pe)->pid)
            .store(request.process(), std::memory_order_relaxed);
        request.answer(0, {file_.get()});
        break;
      case LaunchSocket::kSocket:
        if (const Fd made = passing::new_socket()) request.answer(0, {made.get()});
        break;
      case LaunchSocket::kActivity: request.answer(systole_launch_pe_activity(job(), pe)); break;
      default: request.refuse(EINVAL);
    }
  });
}

std::optional<ControlBlock::Ending> ControlBlock::ending() const {
  // Relaxed, here and below: the word is the whole message.
  const uint64_t word = std::atomic_ref(job_->ending).load(std::memory_order_relaxed);
  if (word == 0) return std::nullopt;
  return Ending{.pe = systole_launch_ending_pe(word), .status = systole_launch_ending_status(word)};
}

bool ControlBlock::try_to_end(int status) {
  uint64_t running = 0;
  return std::atomic_ref(job_->ending)
      .compare_exchange_strong(running, systole_launch_ending(-1, status),
                               std::memory_order_relaxed);
}

pid_t ControlBlock::pid_of(int pe) const {
  return std::atomic_ref(systole_launch_pe_at(job_.get(), static_cast<size_t>(pe))->pid)
      .load(std::memory_order_relaxed);
}

void ControlBlock::mark_exited(int pe) {
  // Release: a PE that sees `exited` also sees the departed PE's last writes, and one that sees
  // `departures` rise finds `exited` set.
  std::atomic_ref(systole_launch_pe_at(job_.get(), static_cast<size_t>(pe))->exited)
      .store(1, std::memory_order_release);
  std::atomic_ref(job_->departures).fetch_add(1, std::memory_order_release);
}

}  // namespace systole::oshrun
