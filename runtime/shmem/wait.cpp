// Every wait and test on the user's own memory.
#include "runtime/shmem/define.hpp"

#include <functional>
#include <optional>

#include "runtime/shmem/access.hpp"

namespace systole::api {
namespace {

// A comparison as the outcomes that satisfy it, so that a poll has no switch.
class Comparison {
 public:
  Comparison(const char* function, int cmp) {
    switch (cmp) {
      case SHMEM_CMP_EQ: outcomes_ = kEqual; break;
      case SHMEM_CMP_NE: outcomes_ = kLess | kGreater; break;
      case SHMEM_CMP_GT: outcomes_ = kGreater; break;
      case SHMEM_CMP_GE: outcomes_ = kGreater | kEqual; break;
      case SHMEM_CMP_LT: outcomes_ = kLess; break;
      case SHMEM_CMP_LE: outcomes_ = kLess | kEqual; break;
      default: fail(function, "cmp is ", cmp, ", not one of the SHMEM_CMP_ constants");
    }
  }

  template <class T>
  bool operator()(T seen, T value) const {
    return (outcomes_ >> (unsigned{seen >= value} + unsigned{seen > value}) & 1U) != 0;
  }

  // "flag >= 5; it is 0"
  template <class T>
  std::string text(const Memory& memory, const T* ivar, T value, T seen) const {
    return text(memory.place_text(ivar), cat(value), cat(seen));
  }

 private:
  std::string text(const std::string& name, const std::string& value,
                   const std::string& seen) const {
    constexpr std::array kSigns = {"", " < ", " == ", " <= ", " > ", " != ", " >= "};
    return cat(name, kSigns.at(outcomes_), value, "; it is ", seen);
  }

  static constexpr unsigned kLess = 1;
  static constexpr unsigned kEqual = 2;
  static constexpr unsigned kGreater = 4;

  unsigned outcomes_;
};

// Acquire: what the writer put before its fence is then visible.
template <class T>
T load(const T* ivar) {
  return __atomic_load_n(ivar, __ATOMIC_ACQUIRE);
}

template <class T>
const Runtime& prepare(const char* function, const T* ivars, size_t nelems) {
  const Runtime& runtime = running(function);
  require_symmetric(function, "ivar", ivars, saturated(nelems, sizeof(T)), Use::kRead);
  return runtime;
}

template <class T>
[[gnu::noinline]] T checked_wait(const T* ivar, int cmp, T value, const char* function) {
  const Runtime& runtime = prepare(function, ivar, 1);
  const Comparison holds(function, cmp);
  struct Condition {
    const Memory& memory;
    const T* ivar;
    Comparison holds;
    T value;

    static Description describe(void* self) {
      const Condition& it = *static_cast<Condition*>(self);
      return "until " + it.holds.text(it.memory, it.ivar, it.value, load(it.ivar));
    }
  } condition{runtime.memory(), ivar, holds, value};
  const TraceSpan span(runtime.trace(Layer::kRma), function);
  Waiter waiter(runtime.progress(), {function, &condition, nullptr, Condition::describe});
  T seen;
  while (!holds(seen = load(ivar), value)) waiter.pause();
  return seen;
}

// The first polls are in registers and need no stack frame: each instruction between seeing the
// value and returning adds to the latency of a reply.
template <class T>
[[gnu::always_inline]] inline T wait_until(const char* function, const T* ivar, int cmp, T value) {
  if (process.rma.heap.surely_holds(ivar, sizeof(T)) ||
      process.rma.globals.surely_holds(ivar, sizeof(T))) {
    T seen{};
    const auto soon = [&](auto holds) {
      for (int polls = process.runtime->progress().crowded ? 1 : Waiter::kSpins; polls > 0;
           --polls) {
        seen = load(ivar);
        if (holds(seen, value)) return true;
      }
      return false;
    };
    if ((cmp == SHMEM_CMP_GE && soon(std::greater_equal())) ||
        (cmp == SHMEM_CMP_EQ && soon(std::equal_to())) ||
        (cmp == SHMEM_CMP_NE && soon(std::not_equal_to())) ||
        (cmp == SHMEM_CMP_GT && soon(std::greater())) ||
        (cmp == SHMEM_CMP_LE && soon(std::less_equal())) ||
        (cmp == SHMEM_CMP_LT && soon(std::less()))) {
      return seen;
    }
  }
  return checked_wait(ivar, cmp, value, function);
}

// Each look is an atomic on the device.
std::optional<uint64_t> fetch_from_device(const char* function, const uint64_t* signal) {
  Runtime& runtime = running(function);
  if (systole_mca_remote_t place{};
      !runtime.devices().in_use() || !runtime.memory().device_heap().locate(signal, 1, place))
    return std::nullopt;
  const Access access(function, SHMEM_CTX_DEFAULT, runtime.job().pe);
  const auto word =
      access.at_peer(check_word(function, "sig_addr", signal, 8, Use::kRead, Heaps::kAll));
  return access.atomic(function, word).fetch(&access.context.view, word, sizeof *signal);
}

template <class T>
[[gnu::always_inline]] inline T wait_for_signal(const char* function, const T* signal, int cmp,
                                                T value) {
  if (!process.rma.heap.surely_holds(signal, sizeof(T)) &&
      !process.rma.globals.surely_holds(signal, sizeof(T))) [[unlikely]] {
    const Comparison holds(function, cmp);
    Waiter waiter(running(function).progress(), {function});
    for (; const std::optional seen = fetch_from_device(function, signal); waiter.pause()) {
      if (holds(*seen, value)) return *seen;
    }
  }
  return wait_until(function, signal, cmp, value);
}

template <class T>
void wait(const char* function, const T* ivar, T value) {
  wait_until(function, ivar, SHMEM_CMP_NE, value);
}

template <class T>
bool test(const char* function, const T* ivar, int cmp, T value) {
  const Runtime& runtime = prepare(function, ivar, 1);
  if (Comparison(function, cmp)(load(ivar), value)) return true;
  runtime.progress().poll();
  return false;
}

std::string set_text(size_t unmet, size_t nelems) {
  return cat("with ", unmet, " of ", nelems, " conditions not met:");
}

// The variables that a status array leaves in, each with the value that it is compared to.
template <class T>
class Set {
 public:
  // With a step of 0, all are compared to the same value.
  Set(const char* function, const T* ivars, size_t nelems, const int* status, int cmp,
      const T* values, size_t step)
      : function_(function),
        runtime_(prepare(function, ivars, nelems)),
        ivars_(ivars),
        nelems_(nelems),
        status_(status),
        holds_(function, cmp),
        values_(values),
        step_(step) {
    if (nelems != 0) check_not_null(function, "cmp_values", values);
  }

  void wait_until_all() const {
    const TraceSpan span(runtime_.trace(Layer::kRma), function_);
    Waiter waiter(runtime_.progress(), awaited());
    for (size_t i = 0; i < nelems_; ++i) {
      while (includes(i) && !satisfied(i)) waiter.pause();
    }
  }

  bool test_all() const {
    for (size_t i = 0; i < nelems_; ++i) {
      if (includes(i) && !satisfied(i)) return tested(false, false);
    }
    return true;
  }

  size_t wait_until_any() const {
    return until(SIZE_MAX, [&] { return find_any(); });
  }
  size_t test_any() const { return tested(find_any(), SIZE_MAX); }

  size_t wait_until_some(size_t* indices) const {
    return until(0, [&] { return find_some(indices); });
  }
  size_t test_some(size_t* indices) const { return tested(find_some(indices), size_t{0}); }

 private:
  bool includes(size_t i) const { return status_ == nullptr || status_[i] == 0; }
  bool satisfied(size_t i) const { return holds_(load(ivars_ + i), values_[i * step_]); }

  Awaited awaited() const { return {function_, const_cast<Set*>(this), nullptr, describe}; }

  [[gnu::cold]] static Description describe(void* self) {
    constexpr size_t kMostShown = 4;
    const Set& it = *static_cast<const Set*>(self);
    std::string lines;
    size_t unmet = 0;
    for (size_t i = 0; i < it.nelems_; ++i) {
      if (!it.includes(i) || it.satisfied(i) || ++unmet > kMostShown) continue;
      lines += "\nuntil " + it.holds_.text(it.runtime_.memory(), it.ivars_ + i,
                                           it.values_[i * it.step_], load(it.ivars_ + i));
    }
    return set_text(unmet, it.nelems_) + lines + (unmet > kMostShown ? "\n..." : "");
  }

  bool empty() const {
    for (size_t i = 0; i < nelems_; ++i) {
      if (includes(i)) return false;
    }
    return true;
  }

  // Every satisfied variable must get its turn. So a series of calls on one array goes round it,
  // and a call on another array than the last starts at a random place.
  size_t find_any() const {
    thread_local struct {
      const void* ivars;
      size_t next;
      uint64_t random;
    } last{};
    if (nelems_ == 0) return SIZE_MAX;
    if (last.ivars != ivars_) {
      last.random = last.random * 6364136223846793005U + 1442695040888963407U;
      last = {ivars_, last.ivars == nullptr ? 0 : last.random >> 32U, last.random};
    }
    for (size_t n = 0, i = last.next % nelems_; n < nelems_;
         ++n, i = i + 1 == nelems_ ? 0 : i + 1) {
      if (includes(i) && satisfied(i)) {
        last.next = i + 1;
        return i;
      }
    }
    return SIZE_MAX;
  }

  size_t find_some(size_t* indices) const {
    if (nelems_ != 0) check_not_null(function_, "indices", indices);
    size_t found = 0;
    for (size_t i = 0; i < nelems_; ++i) {
      if (includes(i) && satisfied(i)) indices[found++] = i;
    }
    return found;
  }

  size_t until(size_t nothing, const auto& find) const {
    if (empty()) return nothing;
    const TraceSpan span(runtime_.trace(Layer::kRma), function_);
    Waiter waiter(runtime_.progress(), awaited());
    size_t found = nothing;
    while ((found = find()) == nothing) waiter.pause();
    return found;
  }

  template <class R>
  R tested(R result, R nothing) const {
    if (result == nothing) runtime_.progress().poll();
    return result;
  }

  const char* function_;
  const Runtime& runtime_;
  const T* ivars_;
  size_t nelems_;
  const int* status_;
  Comparison holds_;
  const T* values_;
  size_t step_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#define ON_SET(NAME, INDICES_PARAMETER, INDICES)                                     \
  template <class T>                                                                 \
  auto NAME##_vector(const char* function, const T* ivars, size_t nelems,            \
                     SYSTOLE_UNPAREN INDICES_PARAMETER const int* status, int cmp,   \
                     const T* values) {                                              \
    return Set<T>(function, ivars, nelems, status, cmp, values, 1).NAME(INDICES);    \
  }                                                                                  \
  template <class T>                                                                 \
  auto NAME(const char* function, const T* ivars, size_t nelems,                     \
            SYSTOLE_UNPAREN INDICES_PARAMETER const int* status, int cmp, T value) { \
    return Set<T>(function, ivars, nelems, status, cmp, &value, 0).NAME(INDICES);    \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
ON_SET(wait_until_all, (), )
ON_SET(wait_until_any, (), )
ON_SET(wait_until_some, (size_t* indices,), indices)
ON_SET(test_all, (), )
ON_SET(test_any, (), )
ON_SET(test_some, (size_t* indices,), indices)
// clang-format on

}  // namespace
}  // namespace systole::api

SYSTOLE_ALL_WAIT(SYSTOLE_DEFINE)
SYSTOLE_DEFINE(void, wait, wait, long, (long* ivar, long cmp_value), (ivar, cmp_value))
SYSTOLE_DEFINE(void, wait_until, wait_until, long, (long* ivar, int cmp, long cmp_value),
               (ivar, cmp, cmp_value))
SYSTOLE_DEFINE(uint64_t, signal_wait_until, wait_for_signal, uint64_t,
               (uint64_t* sig_addr, int cmp, uint64_t cmp_value), (sig_addr, cmp, cmp_value))

SYSTOLE_ROUTINE(uint64_t, shmem_signal_fetch, (const uint64_t* sig_addr)) {
  if (const auto seen = systole::api::fetch_from_device("shmem_signal_fetch", sig_addr))
    return *seen;
  // Programs poll with it.
  systole::api::prepare("shmem_signal_fetch", sig_addr, 1).progress().run();
  return systole::api::load(sig_addr);
}
