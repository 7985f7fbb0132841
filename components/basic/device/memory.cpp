#include "memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

#include "../common.hpp"

namespace basic {
namespace {

struct SharedRegion {
  int64_t pid, fd, offset, size;
  systole::FileId file;
};
static_assert(sizeof(SharedRegion) <= sizeof(systole_device_handle_t::module));

size_t whole_pages(size_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  return (bytes + page - 1) / page * page;
}

char* map_or_null(size_t size, int protection, int flags, int fd = -1, off_t offset = 0) {
  void* address = mmap(nullptr, size, protection, flags, fd, offset);
  return address == MAP_FAILED ? nullptr : static_cast<char*>(address);
}

}  // namespace

DeviceMemory::~DeviceMemory() {
  // Unless the program has put a handler of its own on top since.
  if (struct sigaction now{}; handler_ != nullptr && sigaction(SIGSEGV, nullptr, &now) == 0 &&
                              now.sa_sigaction == handler_) {
    sigaction(SIGSEGV, &displaced_, nullptr);
  }
  while (!regions_.empty()) release(regions_.begin()->second.shown);
  if (has_file()) close(fd_);
}

// The program may have closed the descriptor, and got its number for a file of its own.
bool DeviceMemory::has_file() const { return file_ && systole::FileId::of(fd_) == file_; }

void DeviceMemory::catch_faults(void (*handler)(int, siginfo_t*, void*)) {
  handler_ = handler;
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &displaced_);
}

void DeviceMemory::on_fault(int number, siginfo_t* info, void* context) const {
  // A thread that touches device memory is not inside malloc or this class, so both can be used.
  if (const int device = info->si_code == SEGV_ACCERR ? locate(info->si_addr) : -1; device >= 0) {
    fatal(
        "the CPU touched ", info->si_addr, ", which is memory of device ", device,
        " of the component basic: copy it on a stream, or use systole_kernel_pointer in a kernel");
  }
  if (displaced_.sa_handler == SIG_DFL || displaced_.sa_handler == SIG_IGN) {
    sigaction(SIGSEGV, &displaced_, nullptr);
    // A real fault comes again when this returns.
    if (info->si_code <= 0) raise(number);
  } else if ((displaced_.sa_flags & SA_SIGINFO) != 0) {
    displaced_.sa_sigaction(number, info, context);
  } else {
    displaced_.sa_handler(number);
  }
}

const DeviceMemory::Region* DeviceMemory::find(const void* address) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const Region& region = std::prev(after)->second;
  return std::less<const void*>()(address, region.shown + region.size) ? &region : nullptr;
}

void* DeviceMemory::add(int device, int fd, off_t offset, size_t size, bool owned) {
  constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  char* real =
      map_or_null(size, PROT_READ | PROT_WRITE, fd < 0 ? kPrivate : MAP_SHARED, fd, offset);
  if (real == nullptr) return nullptr;
  char* shown = fd < 0 ? real : map_or_null(size, PROT_NONE, kPrivate | MAP_NORESERVE);
  if (shown == nullptr) {
    munmap(real, size);
    return nullptr;
  }
  regions_.emplace(shown, Region{shown, real, size, device, owned, offset});
  return shown;
}

void* DeviceMemory::allocate(int device, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (device == SYSTOLE_DEVICE_PINNED) return add(device, -1, 0, bytes, false);
  size_t& used = used_[static_cast<size_t>(device)];
  if (bytes > limit_ - used) return nullptr;
  if (!has_file()) {
    fd_ = memfd_create("systole-device", MFD_CLOEXEC);
    file_ = systole::FileId::of(fd_);
    first_offset_ = end_;
  }
  const off_t end = end_ + static_cast<off_t>(whole_pages(bytes));
  if (fd_ < 0 || ftruncate(fd_, end) != 0) return nullptr;
  void* address = add(device, fd_, end_, bytes, true);
  if (address == nullptr) return nullptr;
  end_ = end;
  used += bytes;
  return address;
}

void DeviceMemory::release(void* address) {
  const std::scoped_lock lock(mutex_);
  const Region region = regions_.at(address);
  regions_.erase(address);
  if (region.owned) {
    used_[static_cast<size_t>(region.device)] -= region.size;
    madvise(region.real, whole_pages(region.size), MADV_REMOVE);
  }
  munmap(region.real, region.size);
  if (region.shown != region.real) munmap(region.shown, region.size);
}

int DeviceMemory::locate(const void* address) const {
  const std::shared_lock lock(mutex_);
  const Region* region = find(address);
  return region != nullptr ? region->device : SYSTOLE_DEVICE_PAGEABLE;
}

size_t DeviceMemory::available(int device) const {
  const std::shared_lock lock(mutex_);
  return limit_ - used_[static_cast<size_t>(device)];
}

char* DeviceMemory::reach(const void* address, size_t bytes) const {
  std::shared_lock lock(mutex_);
  const Region* region = find(address);
  if (region == nullptr) return static_cast<char*>(const_cast<void*>(address));
  const auto offset = static_cast<size_t>(static_cast<const char*>(address) - region->shown);
  if (bytes <= region->size - offset) return region->real + offset;
  lock.unlock();
  fatal("the ", bytes, " bytes at ", address,
        " run past the end of the device or pinned memory there");
}

void DeviceMemory::share(const void* address, systole_device_handle_t& handle) const {
  const std::shared_lock lock(mutex_);
  const Region& region = regions_.at(address);
  const int fd = has_file() && region.offset >= first_offset_ ? fd_ : -1;
  const SharedRegion shared{getpid(), fd, region.offset, static_cast<int64_t>(region.size), file_};
  std::memset(handle.module, 0, sizeof handle.module);
  std::memcpy(handle.module, &shared, sizeof shared);
}

void* DeviceMemory::map(int device, const systole_device_handle_t& handle) {
  SharedRegion shared{};
  std::memcpy(&shared, handle.module, sizeof shared);
  const std::string path = cat("/proc/", shared.pid, "/fd/", shared.fd);
  // In another PID namespace the path may name any file, which must not even be opened.
  if (systole::FileId::of(path.c_str()) != shared.file) return nullptr;
  const systole::Fd fd(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!fd || systole::FileId::of(fd.get()) != shared.file) return nullptr;
  const std::scoped_lock lock(mutex_);
  return add(device, fd.get(), shared.offset, static_cast<size_t>(shared.size), false);
}

}  // namespace basic
