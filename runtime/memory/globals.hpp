// The program's global and static variables, moved onto a memory file so that peers can map them.
#pragma once

#include <link.h>
#include <systole/mca/mca.h>

#include <array>
#include <span>

#include "runtime/memory/memory_file.hpp"

namespace systole {

// Where the program's own segments are loaded.
dl_phdr_info executable();

// Trivially destructible: the variables outlive every destructor.
class Globals {
 public:
  // Moves the variables, unless that is done. Throws with the cause.
  void share();

  // After share(). The largest writable one is first.
  std::span<const systole_mca_segment_t> segments() const { return {segments_.data(), count_}; }
  // Whether this lies in the executable's read-only data, which is the same on every PE.
  bool is_constant(const void* address, size_t bytes) const;

  const MemoryFile& file() const { return file_; }
  // Safe in a signal handler.
  void omit_untouched_from_core() const;

  // A child gets a private copy of the variables as they were at the fork.
  void before_fork() const;
  void after_fork_in_parent() const;
  void after_fork_in_child();

 private:
  static constexpr size_t kMost = 16;

  struct Detail {
    size_t initialised;  // bytes from the executable file; the rest is .bss
    int protection;
  };

  void survey();
  void add(uintptr_t start, uintptr_t end, uintptr_t initialised_end, int protection);
  void move(size_t index);
  void copy_out(const systole_mca_segment_t& segment, char* copy) const;

  std::array<systole_mca_segment_t, kMost> segments_{};
  std::array<Detail, kMost> details_{};
  size_t count_ = 0;
  std::array<std::span<const char>, kMost> constants_{};
  size_t file_size_ = 0;
  MemoryFile file_;
  size_t moved_ = 0;  // how many of the segments are in the file
};

}  // namespace systole
