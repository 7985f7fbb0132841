#include "runtime/tools/oshrun/control.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>

namespace systole::oshrun {

ControlBlock::ControlBlock(int n_pes)
    : file_(checked(memfd_create("systole-job", MFD_CLOEXEC), "create the job's memory")),
      path_("/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_.get())),
      job_(nullptr, Unmap{systole_launch_bytes(static_cast<size_t>(n_pes))}) {
  const size_t bytes = job_.get_deleter().bytes;
  checked(fchmod(file_.get(), S_IRUSR | S_IWUSR), "make the job's memory private");
  checked(ftruncate(file_.get(), static_cast<off_t>(bytes)), "size the job's memory");
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  checked(memory == MAP_FAILED ? -1 : 0, "map the job's memory");
  job_.reset(static_cast<systole_launch_job_t*>(memory));
  job_->magic = SYSTOLE_LAUNCH_MAGIC;
  job_->n_pes = static_cast<uint32_t>(n_pes);

  // Another PID namespace's /proc would mislead both the PEs and the search for their processes.
  struct stat own{};
  struct stat named{};
  if (fstat(file_.get(), &own) != 0 || stat(path_.c_str(), &named) != 0 ||
      own.st_dev != named.st_dev || own.st_ino != named.st_ino) {
    throw Error(path_ + " does not lead to the job's memory; mount /proc for this PID namespace");
  }
}

void ControlBlock::Unmap::operator()(systole_launch_job_t* job) const { munmap(job, bytes); }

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
