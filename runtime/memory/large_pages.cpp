#include "runtime/memory/large_pages.hpp"

#include <algorithm>
#include <ctime>
#include <systole/mca/support/mapping.hpp>

namespace systole {
namespace {

using support::kLargePage;

constexpr int kCollapse = 25;  // MADV_COLLAPSE of Linux 6.1, which older headers lack
// It fails while a peer faults on the range, and for good if a network card has pinned it.
constexpr uint8_t kTries = 3;
// Nanoseconds after a scan, so that a heap that fills slowly is not scanned all the time.
constexpr int64_t kPauseForPage = 8000;

// Several times cheaper than the precise clock.
int64_t coarse_time() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

void LargePages::watch(const MemoryFile& file, char* base, size_t bytes) {
  if (bytes < kLeastBytes || !is_possible_) return;
  auto area = std::ranges::find(areas_, base, &Area::base);
  if (area == areas_.end()) {
    const auto start = reinterpret_cast<uintptr_t>(base);
    area = areas_.insert(area, {&file, base, base + (round_up(start, kLargePage) - start)});
  }
  area->tries.resize(static_cast<size_t>(base + bytes - area->first) / kLargePage, kTries);
  is_watching_ = true;
}

void LargePages::release(char* start, size_t bytes) {
  for (Area& area : areas_) {
    if (start < area.first) continue;
    const auto offset = static_cast<size_t>(start - area.first);
    for (size_t i = offset / kLargePage; i < area.tries.size() && i * kLargePage < offset + bytes;
         ++i) {
      area.tries[i] = kTries;
      area.resident = 0;
      is_watching_ = is_possible_;
    }
  }
}

void LargePages::look() {
  const int64_t now = coarse_time();
  if (now < next_look_) return;
  is_watching_ = false;
  int64_t pause = 1;
  for (Area& area : areas_) {
    if (std::ranges::all_of(area.tries, [](uint8_t left) { return left == 0; })) continue;
    is_watching_ = true;
    const size_t resident = area.file->resident_bytes();
    if (resident < area.resident + kLargePage / 2) continue;
    area.resident = scan(area) ? resident : 0;
    pause += static_cast<int64_t>(area.tries.size()) * kPauseForPage;
  }
  is_watching_ = is_watching_ && is_possible_;
  next_look_ = coarse_time() + pause;
}

// False if something should be tried again.
bool LargePages::scan(Area& area) {
  std::vector<unsigned char> present(kLargePage / page_size());
  bool is_done = true;
  for (size_t i = 0; i < area.tries.size() && is_possible_; ++i) {
    char* page = area.first + i * kLargePage;
    // One small page first, as most ranges are full or empty.
    if (area.tries[i] == 0 || mincore(page + kLargePage / 2, 1, present.data()) != 0 ||
        (present[0] & 1U) == 0 || mincore(page, kLargePage, present.data()) != 0 ||
        !std::ranges::all_of(present, [](unsigned char state) { return (state & 1U) != 0; }))
      continue;
    if (madvise(page, kLargePage, kCollapse) == 0) {
      area.tries[i] = 0;
    } else if (errno == EAGAIN || errno == EBUSY) {
      is_done = --area.tries[i] == 0 && is_done;
    } else if (errno == ENOMEM) {
      break;  // each further try would have the kernel compact memory in vain
    } else {
      is_possible_ = false;
    }
  }
  return is_done;
}

}  // namespace systole
