// Hands out ranges of an arena that it never touches. The same calls give the same offsets, which
// is what makes the heap symmetric, and a stray put cannot damage its records.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>

namespace systole {

constexpr size_t round_up(size_t value, size_t power_of_two) {
  return (value + power_of_two - 1) & ~(power_of_two - 1);
}

class Allocator {
 public:
  static constexpr size_t kGrain = 16;

  explicit Allocator(size_t size) { give(0, size); }

  // The smallest free range that fits. `alignment` is a power of two.
  std::optional<size_t> allocate(size_t bytes, size_t alignment);
  // The size of the block that starts at an offset, if one does.
  std::optional<size_t> size_of(size_t offset) const;
  // These two take the start of a block. resize never moves it.
  void free(size_t offset);
  bool resize(size_t offset, size_t bytes);

  size_t used() const { return used_; }
  // Nothing from here on was ever handed out.
  size_t high_water() const { return high_water_; }

 private:
  void give(size_t offset, size_t bytes);
  void take(size_t free_offset, size_t offset, size_t bytes);
  void unlist(size_t offset);

  std::map<size_t, size_t> blocks_;  // offset to size
  std::map<size_t, size_t> free_;
  std::set<std::pair<size_t, size_t>> free_by_size_;
  size_t used_ = 0;
  size_t high_water_ = 0;
};

}  // namespace systole
