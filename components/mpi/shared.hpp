// State that several of the modules use: the first to need it makes it, and the last ends it.
#pragma once

namespace mpi {

// Making and ending are collective, so all PEs take and drop their shares in the same order.
template <class T>
class Shared {
 public:
  Shared() {
    if (shares_++ == 0) object_ = new T;
  }
  ~Shared() {
    if (--shares_ != 0) return;
    delete object_;
    object_ = nullptr;
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;

  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

  // Null while nobody has a share.
  static T* peek() { return object_; }

 private:
  // Not destroyed at exit, where a PE that fails must not wait for the others.
  static inline T* object_ = nullptr;
  static inline int shares_ = 0;
};

}  // namespace mpi
