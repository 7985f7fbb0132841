// A list of objects with unfinished work, for a module's `progress` to advance.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

namespace systole::support {

// T has a `lock`, a bool `listed` that this class owns, advance() and busy().
template <class T>
class Background {
 public:
  // Call once for each new object, so that add never allocates.
  void expect() {
    const std::scoped_lock guard(lock_);
    if (++expected_ > list_.capacity()) list_.reserve(2 * expected_);
  }

  // Call when the object has work, without holding its lock.
  void add(T& object) {
    const std::scoped_lock guard(lock_);
    if (object.listed) return;
    object.listed = true;
    list_.push_back(&object);
    any_.store(true, std::memory_order_relaxed);
  }

  // Afterwards no other thread is inside the object, even one that has just completed its work.
  void forget(T& object) {
    const std::scoped_lock guard(lock_);
    const std::scoped_lock inside(object.lock);
    if (object.listed) std::erase(list_, &object);
    --expected_;
  }

  bool advance() {
    // Relaxed: only a hint; the lock orders the rest.
    if (!any_.load(std::memory_order_relaxed) || !lock_.try_lock()) return false;
    const std::scoped_lock guard(std::adopt_lock, lock_);
    bool moved = false;
    std::erase_if(list_, [&](T* object) {
      if (!object->lock.try_lock()) return false;
      const std::scoped_lock inside(std::adopt_lock, object->lock);
      moved |= object->advance();
      object->listed = object->busy();
      return !object->listed;
    });
    any_.store(!list_.empty(), std::memory_order_relaxed);
    return moved;
  }

 private:
  decltype(T::lock) lock_;
  std::atomic<bool> any_ = false;
  std::vector<T*> list_;
  size_t expected_ = 0;
};

}  // namespace systole::support
