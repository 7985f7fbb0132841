#include "runtime/core/memory_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "framework/base/text.hpp"
#include "framework/base/values.hpp"

namespace systole {

size_t page_size() { return static_cast<size_t>(getpagesize()); }

int create_memory_file(const char* name, size_t size) {
  // Past this limit ftruncate would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    throw Error(cat(size_text(size), " is over the file size limit (ulimit -f)"));
  }
  int fd = memfd_create(name, MFD_CLOEXEC);
  // With a standard stream closed, the program's output would land in this memory.
  if (fd >= 0 && fd <= STDERR_FILENO) {
    const int low = fd;
    fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low);
  }
  if (fd >= 0 && fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
      ftruncate(fd, static_cast<off_t>(size)) == 0) {
    return fd;
  }
  const int cause = errno;
  if (fd >= 0) close(fd);
  throw Error(cat("memfd: ", std::strerror(cause), cause == EMFILE ? " (raise ulimit -n)" : ""));
}

void each_data_run(int fd, size_t offset, size_t bytes,
                   const std::function<void(size_t, size_t)>& visit) {
  const auto end = static_cast<off_t>(offset + bytes);
  for (auto at = static_cast<off_t>(offset); at < end;) {
    const off_t data = lseek(fd, at, SEEK_DATA);
    if (data < 0 && errno != ENXIO) {
      visit(static_cast<size_t>(at), static_cast<size_t>(end - at));
    }
    if (data < 0 || data >= end) break;
    at = std::min(lseek(fd, data, SEEK_HOLE), end);
    visit(static_cast<size_t>(data), static_cast<size_t>(at - data));
  }
}

SharedMemory::SharedMemory(const char* name, size_t size, size_t alignment)
    : size_(round_up(std::max<size_t>(size, 1), page_size())),
      fd_(create_memory_file(name, size_)) {
  auto* area = static_cast<char*>(mmap(nullptr, size_ + alignment, PROT_NONE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (area != MAP_FAILED) {
    const auto start = reinterpret_cast<uintptr_t>(area);
    const size_t lead = round_up(start, alignment) - start;
    base_ = area + lead;
    if (lead != 0) munmap(area, lead);
    munmap(base_ + size_, alignment - lead);
  }
  if (area == MAP_FAILED ||
      mmap(base_, size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd_, 0) == MAP_FAILED) {
    const int cause = errno;
    close(fd_);
    throw Error(cat("cannot map ", size_text(size_), ": ", std::strerror(cause)));
  }
  madvise(base_, size_, MADV_DONTDUMP);
}

SharedMemory::~SharedMemory() {
  munmap(base_, size_);
  close(fd_);
}

void SharedMemory::release(size_t offset, size_t bytes) {
  if (!keeps_pages_) discard(offset, bytes);
}

void SharedMemory::discard(size_t offset, size_t bytes) {
  if (keeps_pages_ || fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                static_cast<off_t>(offset), static_cast<off_t>(bytes)) != 0) {
    std::memset(base_ + offset, 0, bytes);
  }
}

void SharedMemory::dump_up_to(size_t bytes) {
  madvise(base_, round_up(bytes, page_size()), MADV_DODUMP);
}

}  // namespace systole
