// Copies between the simplified layouts of a sched list, which may have any two shapes.
#pragma once

#include <systole/mca/sched.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

namespace systole::support::layout {

constexpr systole_layout_t contiguous(size_t bytes) {
  return {.offset = 0, .bytes = bytes, .count = {1, 1, 1}, .pitch = {}};
}
constexpr bool is_contiguous(const systole_layout_t& layout) { return layout.count[0] == 1; }

// The smallest range of addresses that holds all of a layout.
struct Extent {
  explicit Extent(const systole_sched_item_t& item) : bytes(item.layout.bytes) {
    const systole_layout_t& layout = item.layout;
    if (item.offsets != nullptr) {
      bytes += *std::max_element(item.offsets, item.offsets + layout.count[0]);
      return;
    }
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
  // Blocks of one size from the cursor on, which lie evenly unless they have offsets.
  struct Blocks {
    char* at(size_t i) const {
      return offsets != nullptr ? base + offsets[i] : base + static_cast<ptrdiff_t>(i) * pitch;
    }

    char* base;
    size_t count;
    ptrdiff_t pitch;
    const size_t* offsets = nullptr;
  };

  Cursor(const void* buffer, const systole_layout_t& layout, const size_t* offsets = nullptr,
         size_t position = 0)
      : buffer_(static_cast<char*>(const_cast<void*>(buffer))), layout_(layout), offsets_(offsets) {
    if (position == 0) return;
    in_run_ = position % layout.bytes;
    const size_t run = position / layout.bytes;
    i_ = run % layout.count[0];
    j_ = run / layout.count[0] % layout.count[1];
    k_ = run / layout.count[0] / layout.count[1];
  }

  char* address() const {
    if (offsets_ != nullptr) return buffer_ + offsets_[i_] + in_run_;
    const auto along = [&](size_t index, int loop) {
      return static_cast<ptrdiff_t>(index) * layout_.pitch[loop];
    };
    return buffer_ + (along(i_, 0) + along(j_, 1) + along(k_, 2)) + in_run_;
  }
  size_t left_in_run() const { return layout_.bytes - in_run_; }

  // `bytes` is at most what is left in the run.
  Blocks blocks_of(size_t bytes) const {
    if (bytes != layout_.bytes)
      return {address(), left_in_run() / bytes, static_cast<ptrdiff_t>(bytes)};
    if (offsets_ != nullptr) return {buffer_, layout_.count[0] - i_, 0, offsets_ + i_};
    return {address(), layout_.count[0] - i_, layout_.pitch[0]};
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
  const size_t* offsets_;
  size_t in_run_ = 0;
  size_t i_ = 0, j_ = 0, k_ = 0;
};

template <size_t kBytes>
void copy_each(Cursor::Blocks dest, Cursor::Blocks source, size_t count, size_t bytes = kBytes) {
  for (size_t i = 0; i < count; ++i)
    std::memmove(dest.at(i), source.at(i), kBytes != 0 ? kBytes : bytes);
}

// Divides a copy into evenly spaced blocks, and calls copy(dest, source, systole_rma_blocks_t).
// `on_host` lets it copy those of an index list itself.
template <class Copy>
void for_each_stretch(Cursor to, Cursor from, size_t bytes, const Copy& copy, bool on_host = true) {
  while (bytes != 0) {
    const size_t block = std::min({to.left_in_run(), from.left_in_run(), bytes});
    const Cursor::Blocks dest = to.blocks_of(block);
    const Cursor::Blocks source = from.blocks_of(block);
    size_t count = std::min(dest.count, source.count);
    if (count * block > bytes) count = bytes / block;
    const bool is_indexed = dest.offsets != nullptr || source.offsets != nullptr;
    if (!is_indexed || !on_host) {
      if (is_indexed) count = 1;
      copy(dest.at(0), source.at(0), systole_rma_blocks_t{block, count, dest.pitch, source.pitch});
    } else if (block == 4) {
      copy_each<4>(dest, source, count);
    } else if (block == 8) {
      copy_each<8>(dest, source, count);
    } else if (block == 16) {
      copy_each<16>(dest, source, count);
    } else {
      copy_each<0>(dest, source, count, block);
    }
    to.pass(block, count);
    from.pass(block, count);
    bytes -= count * block;
  }
}

// The same for a device, which copies many blocks at once only if they go upwards.
template <class Copy>
void for_each_device_copy(const Cursor& to, const Cursor& from, size_t bytes, const Copy& copy) {
  const auto divide = [&](char* dest, const char* source, systole_rma_blocks_t blocks) {
    const bool rises =
        std::min(blocks.dest_pitch, blocks.source_pitch) >= static_cast<ptrdiff_t>(blocks.bytes);
    const auto calls = static_cast<ptrdiff_t>(rises ? 1 : std::exchange(blocks.count, 1));
    for (ptrdiff_t i = 0; i < calls; ++i)
      copy(dest + i * blocks.dest_pitch, source + i * blocks.source_pitch, blocks);
  };
  for_each_stretch(to, from, bytes, divide, false);
}

}  // namespace systole::support::layout
