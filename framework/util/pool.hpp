// Storage for the objects behind users' handles.
#pragma once

#include <systole/shmem/direct.h>

#include <cstdint>
#include <deque>
#include <mutex>

namespace systole {

// Predefined handles are numbers below this.
constexpr uintptr_t kFirstObjectHandle = SYSTOLE_FIRST_OBJECT_HANDLE;

// Objects stay in place until the pool goes, and the longest unused is reused first, so that a
// stale handle usually points at an object that says it is dead.
template <class T>
class Pool {
 public:
  T& take() {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) return all_.emplace_back();
    T* object = free_.front();
    free_.pop_front();
    return *object;
  }

  void give(T& object) {
    const std::scoped_lock lock(mutex_);
    free_.push_back(&object);
  }

  // Live and dead alike. Only while no other thread uses the pool.
  std::deque<T>& all() { return all_; }

 private:
  std::mutex mutex_;
  std::deque<T> all_;
  std::deque<T*> free_;
};

}  // namespace systole
