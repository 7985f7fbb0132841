// The schedules of schedule.h for C++20: hooks are any callables, and a schedule frees itself.
//
//   using Item = systole::Schedule::Item;
//   systole::Schedule schedule(SHMEM_TEAM_WORLD);
//   schedule.append(Item::recv(left, in).after([&] { use(in); }));
//   schedule.append(Item::send(right, out).before([&] { fill(out); }));
//   schedule.commit();
//   schedule.execute(1);
//
// If a hook throws, the run goes on, since peers depend on it. The call that ends the run then
// throws the first such exception.
#ifndef SYSTOLE_SCHEDULE_HPP
#define SYSTOLE_SCHEDULE_HPP

// Unlike #error, a missing file stops the compiler, so that no other error follows.
#if __cplusplus <= 201703L
#include "systole/schedule.hpp needs C++20: compile with -std=c++20"
#endif

#include <shmem.h>
#include <systole/schedule.h>

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace systole {

// `count` runs of `length` elements, whose starts are `stride` elements apart.
template <class T>
systole_layout_t strided(size_t count, size_t length, ptrdiff_t stride) {
  return systole_layout_strided(count, length * sizeof(T),
                                stride * static_cast<ptrdiff_t>(sizeof(T)));
}

// As systole_layout_subblock: subblock<double>({8, 8}, {6, 1}, {1, 0}) is part of a column.
template <class T, size_t kDimensions>
  requires(kDimensions <= SYSTOLE_LAYOUT_LOOPS + 1)
systole_layout_t subblock(const size_t (&sizes)[kDimensions], const size_t (&subsizes)[kDimensions],
                          const size_t (&starts)[kDimensions]) {
  return systole_layout_subblock(kDimensions, sizes, subsizes, starts, sizeof(T));
}

// The elements of type T at these indices. The range has to last until its item has been added.
template <class T, std::ranges::contiguous_range R>
  requires std::integral<std::ranges::range_value_t<R>>
systole_layout_t indexed(const R& indices) {
  return systole_layout_indexed(std::ranges::size(indices), std::ranges::data(indices),
                                sizeof(std::ranges::range_value_t<R>), sizeof(T));
}

class Schedule {
  struct State;

  struct Hook {
    virtual ~Hook() = default;
    virtual void call() = 0;
    State* owner = nullptr;
  };

  template <class F>
  struct HookOf final : Hook {
    explicit HookOf(F f) : function(std::move(f)) {}
    void call() override { function(); }
    F function;
  };

  // Elements travel as bytes, and a temporary container would be gone before the first run.
  template <class R>
  static constexpr bool kIsBuffer = requires {
    requires std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
                 std::ranges::borrowed_range<R> &&
                 std::is_trivially_copyable_v<std::ranges::range_value_t<R>>;
  };

 public:
  // A send or a receive, on its way into a schedule.
  class Item {
   public:
    static Item send(int peer, const void* buffer, const systole_layout_t& layout) {
      return {SYSTOLE_SCHEDULE_SEND, peer, buffer, layout};
    }
    static Item recv(int peer, void* buffer, const systole_layout_t& layout) {
      return {SYSTOLE_SCHEDULE_RECV, peer, buffer, layout};
    }

    // All of a contiguous range, which has to stay where it is.
    template <class R>
      requires kIsBuffer<R>
    static Item send(int peer, R&& range) {
      return send(peer, std::ranges::data(range), whole(range));
    }
    template <class R>
      requires kIsBuffer<R> && std::ranges::output_range<R, std::ranges::range_value_t<R>>
    static Item recv(int peer, R&& range) {
      return recv(peer, std::ranges::data(range), whole(range));
    }

    // The pre hook and the post hook. The schedule keeps them.
    template <std::invocable F>
    Item before(F hook) && {
      pre_ = std::make_unique<HookOf<F>>(std::move(hook));
      return std::move(*this);
    }
    template <std::invocable F>
    Item after(F hook) && {
      post_ = std::make_unique<HookOf<F>>(std::move(hook));
      return std::move(*this);
    }

   private:
    friend class Schedule;

    Item(systole_schedule_direction_t direction, int peer, const void* buffer,
         const systole_layout_t& layout)
        : direction_(direction), peer_(peer), buffer_(buffer), layout_(layout) {}

    template <class R>
    static systole_layout_t whole(R& range) {
      return systole_layout_contiguous(std::ranges::size(range) *
                                       sizeof(std::ranges::range_value_t<R>));
    }

    systole_schedule_direction_t direction_;
    int peer_;
    const void* buffer_;
    systole_layout_t layout_;
    std::unique_ptr<Hook> pre_, post_;
  };

  enum class Order : unsigned { kList = 0, kAsCompleted = SYSTOLE_SCHEDULE_AS_COMPLETED };

  // Collective over the team, as are commit and check. `order` is that of the post hooks.
  explicit Schedule(shmem_team_t team, Order order = Order::kList)
      : state_(std::make_unique<State>()) {
    state_->handle = systole_schedule_create(team, static_cast<unsigned>(order));
  }

  void append(Item item) { add(systole_schedule_append, item); }
  void prepend(Item item) { add(systole_schedule_prepend, item); }
  void commit() { systole_schedule_commit(handle()); }

  // What is wrong, if anything.
  [[nodiscard]] std::optional<std::string> check(int depth) {
    const char* problem = systole_schedule_check(handle(), depth);
    return problem != nullptr ? std::optional<std::string>(problem) : std::nullopt;
  }

  void start() { systole_schedule_start(handle()); }
  // Whether all is complete.
  bool progress() {
    const bool complete = systole_schedule_progress(handle()) != 0;
    if (complete) rethrow();
    return complete;
  }
  void wait() {
    systole_schedule_wait(handle());
    rethrow();
  }
  void execute(int depth) {
    systole_schedule_execute(handle(), depth);
    rethrow();
  }

  void run_on(systole_stream_t stream) {
    systole_schedule_run_on_stream(handle(), stream);
    rethrow();
  }

  // NULL once it has been moved from.
  systole_schedule_t handle() const { return state_ ? state_->handle : nullptr; }

 private:
  // Apart from the object, so that a move leaves the hooks' pointers good.
  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { systole_schedule_free(&handle); }

    systole_schedule_t handle = nullptr;
    std::vector<std::unique_ptr<Hook>> hooks;
    std::exception_ptr thrown;
  };

  static void run_hook(void* argument) {
    Hook& hook = *static_cast<Hook*>(argument);
    try {
      hook.call();
    } catch (...) {
      if (!hook.owner->thrown) hook.owner->thrown = std::current_exception();
    }
  }

  void add(decltype(&systole_schedule_append) insert, Item& item) {
    // First, so that the schedule never points at a hook that could not be kept.
    Hook* const pre = keep(std::move(item.pre_));
    Hook* const post = keep(std::move(item.post_));
    insert(handle(), item.direction_, item.peer_, item.buffer_, item.layout_,
           pre != nullptr ? run_hook : nullptr, pre, post != nullptr ? run_hook : nullptr, post);
  }

  Hook* keep(std::unique_ptr<Hook> hook) {
    if (!hook || !state_) return nullptr;
    hook->owner = state_.get();
    return state_->hooks.emplace_back(std::move(hook)).get();
  }

  void rethrow() {
    if (state_->thrown) std::rethrow_exception(std::exchange(state_->thrown, {}));
  }

  std::unique_ptr<State> state_;
};

}  // namespace systole

#endif
