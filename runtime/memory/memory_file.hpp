// Memory that other processes of this user can map, and that vanishes with the last of them.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <mutex>
#include <vector>

#include "framework/util/allocator.hpp"

namespace systole {

size_t page_size();

// A sparse memfd. The program may close the descriptor and get its number for a file of its own,
// so each member here first checks that the number still names the memfd.
class MemoryFile {
 public:
  constexpr MemoryFile() = default;
  // Throws with the cause.
  MemoryFile(const char* name, size_t size, unsigned flags = 0);

  int fd() const { return fd_; }
  bool is_open() const;
  void close();
  size_t resident_bytes() const;

  // Calls visit(offset, bytes) on runs that cover all of a range but its holes.
  void each_data_run(size_t offset, size_t bytes,
                     const std::function<void(size_t, size_t)>& visit) const;
  // Keeps the large holes of a range that is mapped at `base` out of a core dump, which would fill
  // them. Safe in a signal handler.
  void omit_holes_from_core(void* base, size_t offset, size_t bytes) const;

 private:
  int fd_ = -1;
  ino_t inode_ = 0;
  dev_t device_ = 0;
};

// A memory file with its mapping.
class SharedMemory {
 public:
  // If the host's pool of reserved large pages has room for `copies` of it, it comes from there.
  SharedMemory(const char* name, size_t size, size_t alignment, int copies = 0);
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  char* base() const { return base_; }
  size_t size() const { return size_; }
  const MemoryFile& file() const { return file_; }
  bool is_from_pool() const { return is_from_pool_; }

  // Sets a range to zero by giving its pages back to the kernel.
  void discard(size_t offset, size_t bytes);
  // The same for a range whose contents no longer matter.
  void release(size_t offset, size_t bytes);
  // From now on, discard writes zeros and release does nothing.
  void keep_pages() { keeps_pages_ = true; }
  // Where this process maps another PE's memory, which that PE discards in step with this one's.
  void add_twin(char* base);
  // A core dump would touch every page, so it takes only this much from the start.
  void dump_up_to(size_t bytes);

 private:
  bool take_from_pool(const char* name, size_t alignment, int copies);
  // Of whole pages. False if they stay.
  bool give_back(size_t start, size_t end);

  size_t size_;
  MemoryFile file_;
  char* base_ = nullptr;
  bool is_from_pool_ = false;
  bool keeps_pages_ = false;
  std::mutex twins_mutex_;
  std::vector<char*> twins_;
};

}  // namespace systole
