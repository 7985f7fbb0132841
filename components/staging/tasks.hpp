// Work that waits for streams and packets in turn, written as coroutines that progress calls move
// on. No thread blocks, and each protocol reads from top to bottom.
#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

namespace staging {

// It does nothing until it is polled. A task can co_await anything with `bool ready(bool& moved)`,
// another task for one.
class [[nodiscard]] Task {
 public:
  // NOLINTBEGIN(readability-identifier-naming, readability-convert-member-functions-to-static)
  struct promise_type {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }

    // A temporary lasts until the task goes on.
    template <class Condition>
    std::suspend_always await_transform(Condition&& given) {
      condition = &given;
      holds = [](void* it, bool& moved) {
        return static_cast<std::remove_reference_t<Condition>*>(it)->ready(moved);
      };
      return {};
    }

    void* condition = nullptr;
    bool (*holds)(void* condition, bool& moved) = nullptr;
  };
  // NOLINTEND(readability-identifier-naming, readability-convert-member-functions-to-static)

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // Runs it as far as it can go. Whether it has ended.
  bool ready(bool& moved) {
    for (const promise_type& state = handle_.promise(); !handle_.done(); moved = true) {
      if (state.holds != nullptr && !state.holds(state.condition, moved)) return false;
      handle_.resume();
    }
    return true;
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// Tasks that run side by side, and start in the order added.
class Tasks {
 public:
  void add(Task task) { running_.push_back(std::move(task)); }
  bool empty() const { return running_.empty(); }

  bool ready(bool& moved) {
    std::erase_if(running_, [&](Task& task) { return task.ready(moved); });
    return empty();
  }

 private:
  std::vector<Task> running_;
};

// Runs tasks one at a time, so that they share data without locks of their own.
class Engine {
 public:
  // Runs it up to its first wait.
  void start(Task task) {
    const std::scoped_lock lock(mutex_);
    if (bool moved = false; task.ready(moved)) return;
    tasks_.add(std::move(task));
    busy_ = true;
  }

  // For a task or a module's callback: a later advance starts it.
  void post(Task task) {
    const std::scoped_lock lock(posted_mutex_);
    posted_.push_back(std::move(task));
    busy_ = true;
  }

  // Relaxed: only a hint; the locks order the rest.
  bool busy() const { return busy_.load(std::memory_order_relaxed); }

  // Whether anything moved.
  bool advance() { return busy() && run(); }

 private:
  [[gnu::noinline]] bool run() {
    if (!mutex_.try_lock()) return false;
    const std::scoped_lock lock(std::adopt_lock, mutex_);
    bool moved = false;
    tasks_.ready(moved);
    const std::scoped_lock posting(posted_mutex_);
    for (Task& task : posted_) tasks_.add(std::move(task));
    moved |= !posted_.empty();
    posted_.clear();
    busy_ = !tasks_.empty();
    return moved;
  }

  std::atomic<bool> busy_ = false;
  std::mutex mutex_;
  Tasks tasks_;
  std::mutex posted_mutex_;
  std::vector<Task> posted_;
};

}  // namespace staging
