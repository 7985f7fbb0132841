// Where callbacks, on any thread and under any lock, leave finished work for its owner.
#pragma once

#include <atomic>

namespace systole::support {

// T has a pointer `next`, which is the inbox's while the object is in it.
template <class T>
class Inbox {
 public:
  void push(T& object) {
    object.next = first_.load(std::memory_order_relaxed);
    // Release: the thread that takes it goes on to use the data.
    while (!first_.compare_exchange_weak(object.next, &object, std::memory_order_release,
                                         std::memory_order_relaxed)) {
    }
  }

  // The newest, which leads to the others; null if there is none.
  T* take_all() {
    if (first_.load(std::memory_order_relaxed) == nullptr) return nullptr;
    return first_.exchange(nullptr, std::memory_order_acquire);  // pairs with push
  }

 private:
  std::atomic<T*> first_ = nullptr;
};

}  // namespace systole::support
