// Copies between the simplified layouts of a sched list, which may have any two shapes.
#pragma once

#include <systole/mca/sched.h>

#include <algorithm>
#include <cstddef>

namespace systole::support::layout {

constexpr systole_layout_t contiguous(size_t bytes) {
  return {.offset = 0, .bytes = bytes, .count = {1, 1, 1}, .pitch = {}};
}
constexpr bool is_contiguous(const systole_layout_t& layout) { return layout.count[0] == 1; }

// The smallest range of addresses that holds all of a layout.
struct Extent {
  explicit Extent(const systole_layout_t& layout) : bytes(layout.bytes) {
    for (int loop = 0; loop < SYSTOLE_LAYOUT_LOOPS; ++loop) {
      const ptrdiff_t reach = static_cast<ptrdiff_t>(layout.count[loop] - 1) * layout.pitch[loop];
      if (reach < 0) below += static_cast<size_t>(-reach);
      bytes += static_cast<size_t>(reach < 0 ? -reach : reach);
    }
  }

  size_t below = 0;  // of those bytes, the ones before the first run
  size_t bytes;
};

// A place among a layout's bytes.
class Cursor {
 public:
  // Blocks of one size that lie evenly from the cursor on.
  struct Blocks {
    size_t count;
    ptrdiff_t pitch;
  };

  Cursor(const void* buffer, const systole_layout_t& layout, size_t position = 0)
      : buffer_(static_cast<char*>(const_cast<void*>(buffer))), layout_(layout) {
    if (position == 0) return;
    in_run_ = position % layout.bytes;
    const size_t run = position / layout.bytes;
    i_ = run % layout.count[0];
    j_ = run / layout.count[0] % layout.count[1];
    k_ = run / layout.count[0] / layout.count[1];
  }

  char* address() const {
    const auto along = [&](size_t index, int loop) {
      return static_cast<ptrdiff_t>(index) * layout_.pitch[loop];
    };
    return buffer_ + (along(i_, 0) + along(j_, 1) + along(k_, 2)) + in_run_;
  }
  size_t left_in_run() const { return layout_.bytes - in_run_; }

  // `bytes` is at most what is left in the run.
  Blocks blocks_of(size_t bytes) const {
    if (bytes == layout_.bytes) return {layout_.count[0] - i_, layout_.pitch[0]};
    return {left_in_run() / bytes, static_cast<ptrdiff_t>(bytes)};
  }
  void pass(size_t bytes, size_t count) {
    if (bytes != layout_.bytes) {
      in_run_ += bytes * count;
      if (in_run_ != layout_.bytes) return;
      in_run_ = 0;
      count = 1;
    }
    i_ += count;
    if (i_ != layout_.count[0]) return;
    i_ = 0;
    if (++j_ != layout_.count[1]) return;
    j_ = 0;
    ++k_;
  }

 private:
  char* buffer_;
  const systole_layout_t& layout_;
  size_t in_run_ = 0;
  size_t i_ = 0, j_ = 0, k_ = 0;
};

// Divides a copy into evenly spaced blocks, and calls copy(dest, source, systole_rma_blocks_t).
template <class Copy>
void for_each_stretch(Cursor to, Cursor from, size_t bytes, const Copy& copy) {
  while (bytes != 0) {
    const size_t block = std::min({to.left_in_run(), from.left_in_run(), bytes});
    const Cursor::Blocks dest = to.blocks_of(block);
    const Cursor::Blocks source = from.blocks_of(block);
    size_t count = std::min(dest.count, source.count);
    if (count * block > bytes) count = bytes / block;
    copy(to.address(), from.address(),
         systole_rma_blocks_t{block, count, dest.pitch, source.pitch});
    to.pass(block, count);
    from.pass(block, count);
    bytes -= count * block;
  }
}

}  // namespace systole::support::layout
