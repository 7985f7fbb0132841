// The mailboxes of mailbox.h for C++20: typed items, and a lambda as the handler.
//
//   systole::Mailbox<long> counts(SHMEM_TEAM_WORLD, [&](long key) { ++table[key]; });
//   for (long key : keys) counts.send(owner(key), key);
//   counts.drain();
#ifndef SYSTOLE_MAILBOX_HPP
#define SYSTOLE_MAILBOX_HPP

// Unlike #error, a missing file stops the compiler, so that no other error follows.
#if __cplusplus <= 201703L
#include "systole/mailbox.hpp needs C++20: compile with -std=c++20"
#endif

#include <shmem.h>
#include <systole/mailbox.h>

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <utility>

namespace systole {

// Items travel as bytes, and an address means nothing on another PE. A std::string_view stands for
// its characters.
template <class T>
concept MailboxItem = std::same_as<T, std::string_view> ||
                      (std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
                       !std::ranges::view<T> && alignof(T) <= alignof(std::max_align_t));

namespace detail {

// One for all mailboxes, since the drain of one runs the handlers of all.
class HandlerException {
 public:
  static void keep() {
    const std::scoped_lock lock(mutex_);
    if (!first_) first_ = std::current_exception();
  }
  static void rethrow() {
    const std::scoped_lock lock(mutex_);
    if (first_) std::rethrow_exception(std::exchange(first_, {}));
  }

 private:
  static inline std::mutex mutex_;
  static inline std::exception_ptr first_;
};

}  // namespace detail

template <MailboxItem T>
class Mailbox {
 public:
  // Collective. The handler may use this object, to send.
  template <std::invocable<const T&> F>
  Mailbox(shmem_team_t team, F handler)
      : handler_(new F(std::move(handler)), [](void* it) { delete static_cast<F*>(it); }),
        handle_(systole_mailbox_create(team, kIsText ? 0 : sizeof(T), deliver<F>, this)) {}
  ~Mailbox() { systole_mailbox_free(&handle_); }
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;

  void send(int pe, const T& item) {
    if constexpr (kIsText) {
      systole_mailbox_send(handle_, pe, item.data(), item.size());
    } else {
      systole_mailbox_send(handle_, pe, std::addressof(item), sizeof item);
    }
  }

  // Collective. Throws the first exception that any handler has thrown on this PE since the last
  // drain. The other items have been handled all the same.
  void drain() {
    systole_mailbox_drain(handle_);
    detail::HandlerException::rethrow();
  }

  systole_mailbox_t handle() const { return handle_; }

 private:
  static constexpr bool kIsText = std::same_as<T, std::string_view>;

  template <class F>
  static void deliver(const void* items, size_t count, void* user) {
    Mailbox& self = *static_cast<Mailbox*>(user);
    F& handler = *static_cast<F*>(self.handler_.get());
    for (size_t i = 0; i < (kIsText ? 1 : count); ++i) {
      try {
        if constexpr (kIsText) {
          handler(std::string_view(static_cast<const char*>(items), count));
        } else {
          handler(static_cast<const T*>(items)[i]);
        }
      } catch (...) {
        detail::HandlerException::keep();
      }
    }
  }

  std::unique_ptr<void, void (*)(void*)> handler_;
  systole_mailbox_t handle_;
};

}  // namespace systole

#endif
