#include "runtime/memory/globals.hpp"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <systole/mca/support/mapping.hpp>

#include "framework/diag/messages.hpp"
#include "runtime/memory/large_pages.hpp"
#include "runtime/memory/pages.hpp"
#include "runtime/memory/write_guard.hpp"

namespace systole {
namespace {

// The copies made for a fork. Per thread, because two may fork at once.
thread_local char* fork_copy = nullptr;

// pread or pwrite, whole. Raw, because a sanitizer's wrapper would object to its red zones.
bool transfer(long call, int fd, char* memory, size_t bytes, size_t offset) {
  while (bytes > 0) {
    const long done = syscall(call, fd, memory, bytes, offset);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return false;
    memory += done;
    offset += static_cast<size_t>(done);
    bytes -= static_cast<size_t>(done);
  }
  return true;
}

}  // namespace

dl_phdr_info executable() {
  dl_phdr_info first{};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<dl_phdr_info*>(result) = *info;
        return 1;
      },
      &first);
  return first;
}

void Globals::survey() {
  const dl_phdr_info program = executable();
  const std::span headers(program.dlpi_phdr, program.dlpi_phnum);
  const auto page_of = [](uintptr_t address) { return address & ~(page_size() - 1); };

  // The dynamic linker has made these pages read-only.
  uintptr_t relro_start = 0;
  uintptr_t relro_end = 0;
  for (const auto& header : headers) {
    if (header.p_type != PT_GNU_RELRO) continue;
    relro_start = page_of(program.dlpi_addr + header.p_vaddr);
    relro_end = page_of(program.dlpi_addr + header.p_vaddr + header.p_memsz);
  }

  size_t constants = 0;
  for (const auto& header : headers) {
    if (header.p_type != PT_LOAD) continue;
    const uintptr_t address = program.dlpi_addr + header.p_vaddr;
    if ((header.p_flags & PF_W) == 0) {
      if (constants == kMost) throw Error("the executable has too many segments");
      constants_.at(constants++) = {reinterpret_cast<const char*>(address), header.p_memsz};
      continue;
    }
    const uintptr_t start = page_of(address);
    const uintptr_t end = round_up(address + header.p_memsz, page_size());
    const uintptr_t initialised = round_up(address + header.p_filesz, page_size());
    const int protection = PROT_READ | PROT_WRITE | ((header.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    const uintptr_t low = std::clamp(relro_start, start, end);
    const uintptr_t high = std::clamp(relro_end, start, end);
    add(start, low, initialised, protection);
    // Constants that hold addresses differ between PEs, so peers get a copy of them.
    add(low, high, high, PROT_READ);
    add(high, end, initialised, protection);
  }

  size_t largest = 0;
  const auto weight = [&](size_t i) {
    return segments_.at(i).writable != 0 ? segments_.at(i).size : 0;
  };
  for (size_t i = 1; i < count_; ++i) {
    if (weight(i) > weight(largest)) largest = i;
  }
  std::swap(segments_[0], segments_.at(largest));
  std::swap(details_[0], details_.at(largest));
}

void Globals::add(uintptr_t start, uintptr_t end, uintptr_t initialised_end, int protection) {
  if (start == end) return;
  if (count_ == kMost) throw Error("the executable has too many segments");
  // A large page needs an address that is congruent to its offset in the file.
  if (end - start >= LargePages::kLeastBytes)
    file_size_ += (start - file_size_) % support::kLargePage;
  segments_.at(count_) = {.base = reinterpret_cast<void*>(start),
                          .size = end - start,
                          .writable = (protection & PROT_WRITE) != 0 ? 1 : 0,
                          .fd_offset = file_size_};
  details_.at(count_++) = {std::clamp(initialised_end, start, end) - start, protection};
  file_size_ += end - start;
}

void Globals::share() {
  if (file_.fd() < 0) {
    if (count_ == 0) survey();
    file_ = MemoryFile("systole-globals", file_size_);
  } else if (!file_.is_open()) {
    throw Error(cat("the program has closed descriptor ", file_.fd(), ", which holds them"));
  }
  for (; moved_ < count_; ++moved_) move(moved_);
}

void Globals::move(size_t index) {
  systole_mca_segment_t& segment = segments_.at(index);
  const Detail& detail = details_.at(index);
  char* base = static_cast<char*>(segment.base);
  segment.fd = file_.fd();

  // Pages of zeros stay holes in the file, and so take no memory.
  const auto copy_in = [&](char* first, size_t bytes) {
    for (char *end = first + bytes, *run = first; run < end;) {
      char* stop = run;
      while (stop < end && !page_is_zero(stop)) stop += page_size();
      if (!transfer(SYS_pwrite64, segment.fd, run, static_cast<size_t>(stop - run),
                    segment.fd_offset + static_cast<size_t>(run - base))) {
        throw Error(cat("cannot copy them: ", std::strerror(errno)));
      }
      run = stop + page_size();
    }
  };
  if (segment.writable == 0) {
    copy_in(base, segment.size);
    return;
  }

  const std::function visit = copy_in;  // it may allocate, and malloc may live in these pages
  const WriteGuard guard(base, segment.size, detail.protection);
  copy_in(base, detail.initialised);
  each_touched_run(base + detail.initialised, segment.size - detail.initialised, visit);
  // Raw, because a sanitizer's wrapper would forget its red zones, or write to the guarded pages.
  if (syscall(SYS_mmap, base, segment.size, detail.protection, MAP_SHARED | MAP_FIXED, segment.fd,
              segment.fd_offset) == -1) {
    throw Error(cat("cannot map them: ", std::strerror(errno)));
  }
}

bool Globals::is_constant(const void* address, size_t bytes) const {
  return std::ranges::any_of(constants_, [&](std::span<const char> range) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(range.data());
    return offset < range.size() && bytes <= range.size() - offset;
  });
}

void Globals::omit_untouched_from_core() const {
  for (const auto& segment : segments().first(moved_)) {
    if (segment.writable != 0)
      file_.omit_holes_from_core(segment.base, segment.fd_offset, segment.size);
  }
}

void Globals::copy_out(const systole_mca_segment_t& segment, char* copy) const {
  if (!file_.is_open()) {
    std::memcpy(copy + segment.fd_offset, segment.base, segment.size);
    return;
  }
  file_.each_data_run(segment.fd_offset, segment.size, [this, copy](size_t offset, size_t bytes) {
    transfer(SYS_pread64, file_.fd(), copy + offset, bytes, offset);
  });
}

// The copy is made in the parent: by the time the child runs, the parent has moved on.
void Globals::before_fork() const {
  if (moved_ == 0) return;
  fork_copy = static_cast<char*>(mmap(nullptr, file_size_, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (fork_copy == MAP_FAILED) return;
  for (const auto& segment : segments().first(moved_)) {
    if (segment.writable != 0) copy_out(segment, fork_copy);
  }
}

void Globals::after_fork_in_parent() const {
  if (moved_ != 0 && fork_copy != MAP_FAILED) munmap(fork_copy, file_size_);
}

void Globals::after_fork_in_child() {
  for (size_t i = 0; i < moved_; ++i) {
    const systole_mca_segment_t& segment = segments_.at(i);
    if (fork_copy != MAP_FAILED && segment.writable == 0) {
      munmap(fork_copy + segment.fd_offset, segment.size);
    } else if (fork_copy == MAP_FAILED ||
               // Raw, because UCX 1.13 replaces mremap with a form that drops the last argument.
               syscall(SYS_mremap, fork_copy + segment.fd_offset, segment.size, segment.size,
                       MREMAP_MAYMOVE | MREMAP_FIXED, segment.base) == -1) {
      say("error: there is no memory for a forked child's copy of the global variables");
      _exit(127);
    } else {
      mprotect(segment.base, segment.size, details_.at(i).protection);
    }
  }
  file_.close();
  moved_ = 0;
}

}  // namespace systole
