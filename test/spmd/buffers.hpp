// Buffers in each kind of memory that Systole's own interfaces take.
#ifndef SYSTOLE_TEST_BUFFERS_HPP
#define SYSTOLE_TEST_BUFFERS_HPP

#include <systole/coll.h>

#include <vector>

#include "fixture.hpp"

enum class Place { heap, static_data, borrowed, private_memory };

inline const char* name_of(Place place) {
  constexpr const char* kNames[] = {"heap", "static", "borrowed", "private"};
  return kNames[static_cast<int>(place)];
}

// Hands out the same memory again after each release, as fresh pages cost more than the tests.
// Making one is collective, and only one may be in use at a time.
class Buffers {
 public:
  static constexpr size_t kBytes = 16 << 20;

  Buffers() : symmetric_(symmetric_memories<kBytes>()), private_(new Byte[kBytes]) {}
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  ~Buffers() { delete[] private_; }

  // The buffer starts `skew` bytes after an aligned address.
  Byte* take(Place place, size_t bytes, size_t skew, shmem_team_t team) {
    if (place == Place::borrowed) {
      loans_.push_back({team, systole_borrow_buffer(team, skew + bytes)});
      CHECK_THAT(loans_.back().buffer != nullptr, "borrowing %zu bytes", skew + bytes);
      return static_cast<Byte*>(loans_.back().buffer) + skew;
    }
    const int index = static_cast<int>(place);
    Byte* base = place == Place::private_memory ? private_ : symmetric_[index].base;
    const size_t start = used_[index];
    used_[index] += (skew + bytes + 63) / 64 * 64;
    CHECK(used_[index] <= kBytes);
    return base + start + skew;
  }

  void release_all() {
    for (const Loan& loan : loans_) systole_return_buffer(loan.team, loan.buffer);
    loans_.clear();
    used_ = {};
  }

 private:
  struct Loan {
    shmem_team_t team;
    void* buffer;
  };

  std::array<Memory, 2> symmetric_;
  Byte* private_;
  std::array<size_t, 4> used_{};
  std::vector<Loan> loans_;
};

#endif
