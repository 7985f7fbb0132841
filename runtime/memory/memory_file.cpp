#include "runtime/memory/memory_file.hpp"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <systole/mca/support/mapping.hpp>

#include "framework/util/text.hpp"
#include "framework/util/values.hpp"

namespace systole {

size_t page_size() { return static_cast<size_t>(getpagesize()); }

MemoryFile::MemoryFile(const char* name, size_t size, unsigned flags) {
  // Past this limit ftruncate would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    throw Error(cat(size_text(size), " is over the file size limit (ulimit -f)"));
  }
  fd_ = memfd_create(name, MFD_CLOEXEC | flags);
  // With a standard stream closed, the program's output would land in this memory.
  if (fd_ >= 0 && fd_ <= STDERR_FILENO) {
    const int low = fd_;
    fd_ = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(low);
  }
  if (struct stat file{}; fd_ >= 0 && fchmod(fd_, S_IRUSR | S_IWUSR) == 0 &&
                          ftruncate(fd_, static_cast<off_t>(size)) == 0 && fstat(fd_, &file) == 0) {
    inode_ = file.st_ino;
    device_ = file.st_dev;
    return;
  }
  const int cause = errno;
  if (fd_ >= 0) ::close(fd_);
  throw Error(cat("memfd: ", std::strerror(cause), cause == EMFILE ? " (raise ulimit -n)" : ""));
}

bool MemoryFile::is_open() const {
  struct stat file{};
  return fstat(fd_, &file) == 0 && file.st_ino == inode_ && file.st_dev == device_;
}

size_t MemoryFile::resident_bytes() const {
  struct stat file{};
  return fstat(fd_, &file) == 0 ? static_cast<size_t>(file.st_blocks) * 512 : 0;
}

void MemoryFile::close() {
  if (is_open()) ::close(fd_);
  fd_ = -1;
}

void MemoryFile::each_data_run(size_t offset, size_t bytes,
                               const std::function<void(size_t, size_t)>& visit) const {
  if (!is_open()) {
    visit(offset, bytes);
    return;
  }
  const auto end = static_cast<off_t>(offset + bytes);
  for (auto at = static_cast<off_t>(offset); at < end;) {
    const off_t data = lseek(fd_, at, SEEK_DATA);
    if (data < 0 && errno != ENXIO) {
      visit(static_cast<size_t>(at), static_cast<size_t>(end - at));
    }
    if (data < 0 || data >= end) break;
    at = std::min(lseek(fd_, data, SEEK_HOLE), end);
    visit(static_cast<size_t>(data), static_cast<size_t>(at - data));
  }
}

void MemoryFile::omit_holes_from_core(void* base, size_t offset, size_t bytes) const {
  // Smaller holes stay, so that a debugger can still show a variable that was never written.
  constexpr size_t kLeastHole = size_t{64} << 10U;
  size_t hole = offset;
  const auto skip_data = [&](size_t data, size_t length) {
    if (data - hole >= kLeastHole)
      madvise(static_cast<char*>(base) + (hole - offset), data - hole, MADV_DONTDUMP);
    hole = data + length;
  };
  each_data_run(offset, bytes, std::cref(skip_data));  // a reference, which allocates nothing
  skip_data(offset + bytes, 0);
}

SharedMemory::SharedMemory(const char* name, size_t size, size_t alignment, int copies)
    : size_(round_up(std::max<size_t>(size, 1), page_size())) {
  is_from_pool_ = keeps_pages_ = copies != 0 && take_from_pool(name, alignment, copies);
  if (is_from_pool_) return;
  file_ = MemoryFile(name, size_);
  base_ = support::map_aligned(file_.fd(), 0, size_, PROT_READ | PROT_WRITE, alignment);
  if (base_ == nullptr) {
    const int cause = errno;
    file_.close();
    throw Error(cat("cannot map ", size_text(size_), ": ", std::strerror(cause)));
  }
}

// Mapping the file reserves its pages. A control group may still forbid them, which a touch would
// reveal by SIGBUS, and fallocate by an error.
bool SharedMemory::take_from_pool(const char* name, size_t alignment, int copies) try {
  const size_t bytes = support::mapped_bytes(size_);
  size_t pages = 0;
  std::ifstream("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages") >> pages;
  if (size_ < support::kLargePage ||
      pages / static_cast<size_t>(copies) < bytes / support::kLargePage)
    return false;
  file_ = MemoryFile(name, bytes, MFD_HUGETLB | MFD_HUGE_2MB);
  if (fallocate(file_.fd(), 0, 0, support::kLargePage) == 0)
    base_ = support::map_aligned(file_.fd(), 0, size_, PROT_READ | PROT_WRITE, alignment);
  if (base_ == nullptr) file_.close();
  return base_ != nullptr;
} catch (const Error&) {  // then the ordinary way works, or explains why not
  return false;
}

SharedMemory::~SharedMemory() {
  munmap(base_, support::mapped_bytes(size_));
  file_.close();
}

void SharedMemory::add_twin(char* base) {
  const std::scoped_lock guard(twins_mutex_);
  twins_.push_back(base);
}

// The registration caches of UCX, Open MPI and libfabric must forget the old pages, or a card goes
// on reading them. They hook libc's madvise, but not fallocate, nor another process's calls.
bool SharedMemory::give_back(size_t start, size_t end) {
  if (keeps_pages_ || start >= end) return false;
  const std::scoped_lock guard(twins_mutex_);
  for (char* twin : twins_) madvise(twin + start, end - start, MADV_DONTNEED);
  return madvise(base_ + start, end - start, MADV_REMOVE) == 0;
}

void SharedMemory::release(size_t offset, size_t bytes) {
  give_back(round_up(offset, page_size()), (offset + bytes) / page_size() * page_size());
}

void SharedMemory::discard(size_t offset, size_t bytes) {
  const size_t start = round_up(offset, page_size());
  const size_t end = (offset + bytes) / page_size() * page_size();
  if (give_back(start, end)) {
    std::memset(base_ + offset, 0, start - offset);
    std::memset(base_ + end, 0, offset + bytes - end);
  } else {
    std::memset(base_ + offset, 0, bytes);
  }
}

void SharedMemory::dump_up_to(size_t bytes) {
  // The kernel splits the mapping there, which it cannot do inside a page of the pool.
  madvise(base_,
          std::min(round_up(bytes, is_from_pool_ ? support::kLargePage : page_size()),
                   support::mapped_bytes(size_)),
          MADV_DODUMP);
}

}  // namespace systole
