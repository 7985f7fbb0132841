#include "runtime/schedule/layout.hpp"

#include <systole/schedule.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "framework/diag/messages.hpp"

namespace systole {
namespace {

constexpr systole_layout_t kEmptyLayout = {.count = {1, 1, 1}};

size_t magnitude(ptrdiff_t pitch) {
  return pitch < 0 ? -static_cast<size_t>(pitch) : static_cast<size_t>(pitch);
}

// Whether its size, and the distance between any two of its bytes, fit in a ptrdiff_t.
bool fits_in_memory(const systole_layout_t& layout) {
  size_t size = layout.bytes;
  size_t extent = layout.bytes;
  for (int loop = 0; loop < SYSTOLE_LAYOUT_LOOPS; ++loop) {
    size_t reach = 0;
    if (__builtin_mul_overflow(size, layout.count[loop], &size) ||
        __builtin_mul_overflow(layout.count[loop] - 1, magnitude(layout.pitch[loop]), &reach) ||
        __builtin_add_overflow(extent, reach, &extent)) {
      return false;
    }
  }
  return std::max(size, extent) <= PTRDIFF_MAX;
}

systole_layout_t simplified(const systole_layout_t& layout) {
  systole_layout_t simple = kEmptyLayout;
  simple.bytes = layout.bytes;
  int loops = 0;
  for (int loop = 0; loop < SYSTOLE_LAYOUT_LOOPS; ++loop) {
    const size_t count = layout.count[loop];
    const ptrdiff_t pitch = layout.pitch[loop];
    if (count == 1) continue;
    if (loops == 0 && pitch == static_cast<ptrdiff_t>(simple.bytes)) {
      simple.bytes *= count;
    } else if (loops != 0 &&
               static_cast<size_t>(pitch) ==
                   simple.count[loops - 1] * static_cast<size_t>(simple.pitch[loops - 1])) {
      simple.count[loops - 1] *= count;
    } else {
      simple.count[loops] = count;
      simple.pitch[loops++] = pitch;
    }
  }
  return simple;
}

// A layout cannot grow, so an index list has this first pitch, which no other may have. Its second
// is the address of the indices, and its third their size.
constexpr ptrdiff_t kIndexed = PTRDIFF_MIN;

bool is_indexed(const systole_layout_t& layout) {
  return layout.pitch[0] == kIndexed && layout.count[1] == 1 && layout.count[2] == 1 &&
         (layout.pitch[2] == sizeof(int32_t) || layout.pitch[2] == sizeof(int64_t));
}

std::vector<size_t> read_offsets(const char* function, const systole_layout_t& layout) {
  const auto* indices = reinterpret_cast<const void*>(layout.pitch[1]);
  std::vector<size_t> offsets(layout.count[0]);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const int64_t index = layout.pitch[2] == sizeof(int32_t)
                              ? static_cast<const int32_t*>(indices)[i]
                              : static_cast<const int64_t*>(indices)[i];
    if (index < 0 || static_cast<size_t>(index) >= PTRDIFF_MAX / layout.bytes)
      fail(function, "entry ", i, " of the index list is ", index, ", which is out of range");
    offsets[i] = static_cast<size_t>(index) * layout.bytes;
  }
  return offsets;
}

// The layout with the longest runs that describes an index list. It leaves `offsets` empty if the
// runs lie evenly, and otherwise with their starts.
systole_layout_t plan_indices(const char* function, systole_sched_kind_t kind,
                              const systole_layout_t& layout, std::vector<size_t>& offsets) {
  offsets = read_offsets(function, layout);
  if (kind == SYSTOLE_SCHED_RECV) {
    std::vector<size_t> sorted = offsets;
    std::ranges::sort(sorted);
    if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
      fail(function, "the index list of a receive has ", *twice / layout.bytes, " twice");
  }
  size_t length = offsets.size();
  for (size_t i = 1; i < offsets.size(); ++i) {
    if (offsets[i] != offsets[i - 1] + layout.bytes) length = std::gcd(length, i);
  }
  const size_t runs = offsets.size() / length;
  const size_t lowest = std::ranges::min(offsets);
  for (size_t run = 0; run < runs; ++run) offsets[run] = offsets[run * length] - lowest;
  offsets.resize(runs);

  systole_layout_t planned = systole_layout_strided(runs, length * layout.bytes, 0);
  planned.offset = static_cast<ptrdiff_t>(lowest);
  const size_t pitch = runs > 1 ? offsets[1] - offsets[0] : 0;
  if (std::ranges::adjacent_find(offsets, [&](size_t a, size_t b) { return b - a != pitch; }) ==
      offsets.end()) {
    planned.offset += static_cast<ptrdiff_t>(offsets[0]);
    planned.pitch[0] = static_cast<ptrdiff_t>(pitch);
    offsets.clear();
  }
  return planned;
}

}  // namespace

systole_sched_item_t make_item(const char* function, systole_sched_kind_t kind, int pe,
                               const void* buffer, const systole_layout_t& given,
                               std::vector<size_t>& offsets) {
  if (given.bytes == 0 || std::ranges::count(given.count, 0) != 0) {
    return {.kind = kind, .peer = pe, .layout = kEmptyLayout};
  }
  if (buffer == nullptr) fail(function, "the buffer is NULL");
  systole_layout_t layout =
      is_indexed(given) ? plan_indices(function, kind, given, offsets) : given;
  if (!fits_in_memory(layout)) {
    fail(function, "the layout's size overflows: it has ", layout.count[0], " x ", layout.count[1],
         " x ", layout.count[2], " runs of ", layout.bytes, " bytes");
  }
  char* first = static_cast<char*>(const_cast<void*>(buffer)) + std::exchange(layout.offset, 0);
  if (!offsets.empty()) return {kind, pe, first, layout, offsets.data()};
  const systole_layout_t simple = simplified(layout);
  for (int loop = 0; loop < SYSTOLE_LAYOUT_LOOPS && kind == SYSTOLE_SCHED_RECV; ++loop) {
    if (simple.count[loop] == 1 || magnitude(simple.pitch[loop]) >= simple.bytes) continue;
    fail(function, "the runs of a receive overlap: they have ", simple.bytes, " bytes and start ",
         simple.pitch[loop], " bytes apart");
  }
  return {kind, pe, first, simple};
}

}  // namespace systole

systole_layout_t systole_layout_contiguous(size_t bytes) {
  return systole_layout_strided(1, bytes, 0);
}

systole_layout_t systole_layout_strided(size_t count, size_t bytes, ptrdiff_t pitch) {
  return {.bytes = bytes, .count = {count, 1, 1}, .pitch = {pitch}};
}

systole_layout_t systole_layout_indexed(size_t count, const void* indices, size_t index_size,
                                        size_t element_size) {
  using systole::fail;
  if (index_size != sizeof(int32_t) && index_size != sizeof(int64_t))
    fail(__func__, "index_size is ", index_size, ", not 4 or 8");
  if (element_size == 0) fail(__func__, "element_size is 0");
  if (count > PTRDIFF_MAX / sizeof(size_t)) fail(__func__, "a count of ", count, " overflows");
  if (count != 0 && indices == nullptr) fail(__func__, "indices is NULL");
  return {.bytes = element_size,
          .count = {count, 1, 1},
          .pitch = {systole::kIndexed, reinterpret_cast<ptrdiff_t>(indices),
                    static_cast<ptrdiff_t>(index_size)}};
}

systole_layout_t systole_layout_subblock(int dimensions, const size_t* sizes,
                                         const size_t* subsizes, const size_t* starts,
                                         size_t element_size) {
  using systole::fail;
  if (dimensions < 1 || dimensions > SYSTOLE_LAYOUT_LOOPS + 1) {
    fail(__func__, "an array has 1 to ", SYSTOLE_LAYOUT_LOOPS + 1, " dimensions, not ", dimensions);
  }
  if (sizes == nullptr || subsizes == nullptr || starts == nullptr) {
    fail(__func__, sizes == nullptr ? "sizes" : (starts == nullptr ? "starts" : "subsizes"),
         " is NULL");
  }
  if (element_size == 0) fail(__func__, "element_size is 0");

  systole_layout_t layout = systole::kEmptyLayout;
  size_t pitch = element_size;
  for (int d = dimensions - 1; d >= 0; --d) {
    if (starts[d] > sizes[d] || subsizes[d] > sizes[d] - starts[d]) {
      fail(__func__, "in dimension ", d, ", ", subsizes[d], " elements from ", starts[d],
           " on do not fit in ", sizes[d]);
    }
    size_t next_pitch = 0;
    if (__builtin_mul_overflow(pitch, sizes[d], &next_pitch) || next_pitch > PTRDIFF_MAX) {
      fail(__func__, "the array's size overflows, with ", sizes[d], " elements in dimension ", d);
    }
    layout.offset = static_cast<ptrdiff_t>(static_cast<size_t>(layout.offset) + starts[d] * pitch);
    if (const int loop = dimensions - 2 - d; loop < 0) {
      layout.bytes = subsizes[d] * element_size;
    } else {
      layout.count[loop] = subsizes[d];
      layout.pitch[loop] = static_cast<ptrdiff_t>(pitch);
    }
    pitch = next_pitch;
  }
  return layout;
}
