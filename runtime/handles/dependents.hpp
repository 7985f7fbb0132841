// Users' objects that hold a module's resources, and may outlive the runtime.
#pragma once

#include <mutex>
#include <unordered_set>

namespace systole {

class Dependent {
 public:
  // Gives up whatever belongs to this runtime, while its modules still work.
  virtual void detach() = 0;

 protected:
  ~Dependent() = default;
};

class Dependents {
 public:
  void add(Dependent& dependent) {
    const std::scoped_lock lock(mutex_);
    all_.insert(&dependent);
  }
  void remove(Dependent& dependent) {
    const std::scoped_lock lock(mutex_);
    all_.erase(&dependent);
  }

  // Only while no other thread calls the library.
  void detach_all() {
    for (Dependent* dependent : all_) dependent->detach();
    all_.clear();
  }

 private:
  std::mutex mutex_;
  std::unordered_set<Dependent*> all_;
};

}  // namespace systole
