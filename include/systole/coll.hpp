// The collectives of coll.h for C++20: buffers are contiguous ranges, which give types and sizes.
//
//   std::vector<double> mine = ..., total(mine.size());
//   systole::Request request = systole::iallreduce(team, total, mine, systole::sum);
//
// A range of the wrong length throws std::length_error. This PE has then started nothing, while
// other members may have. A range that only the root uses may have any length elsewhere.
#ifndef SYSTOLE_COLL_HPP
#define SYSTOLE_COLL_HPP

// Unlike #error, a missing file stops the compiler, so that no other error follows.
#if __cplusplus <= 201703L
#include "systole/coll.hpp needs C++20: compile with -std=c++20"
#endif

#include <shmem.h>
#include <systole/coll.h>

#include <algorithm>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace systole {

// ---- What compiles ----

// Elements travel as bytes.
template <class R>
concept Buffer = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
                 std::is_trivially_copyable_v<std::ranges::range_value_t<R>>;

// A variable or a view, but no temporary container, which would be gone before a request ends.
template <class R>
concept LastingBuffer = Buffer<R> && std::ranges::borrowed_range<R>;

template <class R>
concept Dest = LastingBuffer<R> &&
               !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<R>>>;

template <class R, class D>
concept SourceFor =
    Buffer<R> && std::same_as<std::ranges::range_value_t<R>, std::ranges::range_value_t<D>>;

template <class R, class D>
concept LastingSourceFor = SourceFor<R, D> && LastingBuffer<R>;

template <systole_reduction_t kReduction>
struct Operator {};

inline constexpr Operator<SYSTOLE_SUM> sum;
inline constexpr Operator<SYSTOLE_PROD> prod;
inline constexpr Operator<SYSTOLE_MIN> min;
inline constexpr Operator<SYSTOLE_MAX> max;
inline constexpr Operator<SYSTOLE_AND> bit_and;
inline constexpr Operator<SYSTOLE_OR> bit_or;
inline constexpr Operator<SYSTOLE_XOR> bit_xor;

namespace detail {

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8;
template <class T>
concept Real = OneOf<T, float, double, long double>;
template <class T>
concept Complex = OneOf<T, std::complex<float>, std::complex<double>>;

template <class T, systole_reduction_t kReduction>
concept Reducible = Integer<T> || (Real<T> && kReduction <= SYSTOLE_MAX) ||
                    (Complex<T> && kReduction <= SYSTOLE_PROD);

}  // namespace detail

template <class R, systole_reduction_t kReduction>
concept DestOfReduction = Dest<R> && detail::Reducible<std::ranges::range_value_t<R>, kReduction>;

// ---- Requests and borrowed buffers ----

// Owns a nonblocking operation, and waits for it when destroyed or assigned to.
class [[nodiscard]] Request {
 public:
  Request() = default;
  explicit Request(systole_request_t handle) : handle_(handle) {}
  Request(Request&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Request& operator=(Request&& other) noexcept {
    if (this != &other) {
      wait();
      handle_ = std::exchange(other.handle_, nullptr);
    }
    return *this;
  }
  ~Request() { wait(); }

  // A request that is complete makes no call, so it may outlive shmem_finalize.
  bool test() { return !handle_ || systole_test(&handle_); }
  void wait() {
    if (handle_) systole_wait(&handle_);
  }

  // Gives the operation up. The callable runs as in systole_on_complete, or at once if this request
  // is already known to be complete. An exception from it cannot cross the library, and terminates.
  template <class F>
    requires std::invocable<std::decay_t<F>&>
  void then(F&& callable) {
    using Stored = std::decay_t<F>;
    constexpr auto run = [](void* argument) noexcept {
      const std::unique_ptr<Stored> stored(static_cast<Stored*>(argument));
      (*stored)();
    };
    auto* stored = new Stored(std::forward<F>(callable));
    if (handle_) {
      systole_on_complete(std::exchange(handle_, nullptr), run, stored);
    } else {
      run(stored);
    }
  }

 private:
  systole_request_t handle_ = nullptr;
};

// Uninitialized elements in a buffer from systole_borrow_buffer. Destroy it before its team.
template <class T>
  requires std::is_trivially_copyable_v<T> && (alignof(T) <= alignof(std::max_align_t))
class Borrowed {
 public:
  Borrowed() = default;
  Borrowed(shmem_team_t team, size_t count) : team_(team) {
    if (count == 0) return;
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
    auto* buffer = static_cast<T*>(systole_borrow_buffer(team, count * sizeof(T)));
    if (!buffer) throw std::bad_alloc();
    elements_ = {buffer, count};
  }
  Borrowed(Borrowed&& other) noexcept
      : team_(other.team_), elements_(std::exchange(other.elements_, {})) {}
  Borrowed& operator=(Borrowed other) noexcept {
    std::swap(team_, other.team_);
    std::swap(elements_, other.elements_);
    return *this;
  }
  ~Borrowed() {
    if (data()) systole_return_buffer(team_, data());
  }

  T* data() { return elements_.data(); }
  const T* data() const { return elements_.data(); }
  size_t size() const { return elements_.size(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }
  T& operator[](size_t index) { return elements_[index]; }
  const T& operator[](size_t index) const { return elements_[index]; }

 private:
  shmem_team_t team_ = SHMEM_TEAM_INVALID;
  std::span<T> elements_;
};

// A buffer's unequal parts: a count for each member, and an offset unless they are packed. Both are
// in elements, and are used until the operation is complete.
struct Parts {
  template <LastingSourceFor<std::span<size_t>> Counts>
  Parts(Counts&& the_counts)  // NOLINT(bugprone-forwarding-reference-overload): no Parts is a range
      : counts(the_counts) {}
  template <LastingSourceFor<std::span<size_t>> Counts, LastingSourceFor<std::span<size_t>> Offsets>
  Parts(Counts&& the_counts, Offsets&& the_offsets) : counts(the_counts), offsets(the_offsets) {}

  std::span<const size_t> counts, offsets;
};

// ---- Checks of lengths, each followed by the blocking or the nonblocking routine of coll.h ----

namespace detail {

template <class T>
constexpr systole_type_t type_of() {
  if (Integer<T>) {
    return static_cast<systole_type_t>(2 * std::countr_zero(sizeof(T)) + std::is_unsigned_v<T>);
  }
  if (std::same_as<T, float>) return SYSTOLE_FLOAT;
  if (std::same_as<T, double>) return SYSTOLE_DOUBLE;
  if (std::same_as<T, long double>) return SYSTOLE_LONG_DOUBLE;
  return std::same_as<T, std::complex<float>> ? SYSTOLE_COMPLEX_FLOAT : SYSTOLE_COMPLEX_DOUBLE;
}

// One call, without its types.
struct Call {
  template <class D, class S>
  Call(const char* the_name, shmem_team_t the_team, D& dest_range, S& source_range)
      : name(the_name),
        team(the_team),
        dest(std::ranges::data(dest_range)),
        source(std::ranges::data(source_range)),
        dest_length(std::ranges::size(dest_range)),
        source_length(std::ranges::size(source_range)),
        element_size(sizeof(std::ranges::range_value_t<D>)),
        type(type_of<std::ranges::range_value_t<D>>()) {}

  auto broadcast(auto routine, int root) const {
    if (rank() == root) require("source", source_length, dest_length);
    return routine(team, dest, source, dest_length * element_size, root);
  }

  auto scatter(auto routine, int root) const {
    if (rank() == root) require("source", source_length, dest_length * members());
    return routine(team, dest, source, dest_length * element_size, root);
  }

  auto gather(auto routine, int root) const {
    if (rank() == root) require("dest", dest_length, source_length * members());
    return routine(team, dest, source, source_length * element_size, root);
  }

  auto allgather(auto routine) const {
    require("dest", dest_length, source_length * members());
    return routine(team, dest, source, source_length * element_size);
  }

  auto allgatherv(auto routine, const Parts& parts) const {
    const size_t* offsets = checked_offsets("dest", dest_length, parts);
    require("source", source_length, parts.counts[rank()]);
    return routine(team, dest, parts.counts.data(), offsets, source, element_size);
  }

  auto alltoall(auto routine) const {
    if (source_length % members() != 0) fail("source", source_length, "a multiple of ", members());
    require("dest", dest_length, source_length);
    return routine(team, dest, source, source_length / members() * element_size);
  }

  auto alltoalls(auto routine, size_t dest_stride, size_t source_stride, size_t count) const {
    if (count > 0) {
      const size_t last = times(count, members()) - 1;
      require_at_least("dest", dest_length, plus(times(last, dest_stride), 1));
      require_at_least("source", source_length, plus(times(last, source_stride), 1));
    }
    return routine(team, dest, source, dest_stride, source_stride, count, element_size);
  }

  auto alltoallv(auto routine, const Parts& to, const Parts& from) const {
    const size_t* dest_offsets = checked_offsets("dest", dest_length, to);
    const size_t* source_offsets = checked_offsets("source", source_length, from);
    return routine(team, dest, to.counts.data(), dest_offsets, source, from.counts.data(),
                   source_offsets, element_size);
  }

  auto reduce(auto routine, systole_reduction_t reduction, int root) const {
    if (rank() == root) require("dest", dest_length, source_length);
    return routine(team, dest, source, source_length, type, reduction, root);
  }

  // allreduce and the scans
  auto combine(auto routine, systole_reduction_t reduction) const {
    require("dest", dest_length, source_length);
    return routine(team, dest, source, source_length, type, reduction);
  }

  void reduce_with(systole_operator_t op, int root) const {
    if (rank() == root) require("dest", dest_length, source_length);
    systole_reduce_with(team, dest, source, source_length, op, root);
  }

  void combine_with(auto routine, systole_operator_t op) const {
    require("dest", dest_length, source_length);
    routine(team, dest, source, source_length, op);
  }

 private:
  // These saturate, so that a length too large to count is refused like any other.
  static size_t plus(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }
  static size_t times(size_t a, size_t b) { return b != 0 && a > SIZE_MAX / b ? SIZE_MAX : a * b; }

  std::string prefix() const { return std::string("systole::") + name; }
  int rank() const { return shmem_team_my_pe(team); }

  size_t members() const {
    const int size = shmem_team_n_pes(team);
    if (size < 1) throw std::invalid_argument(prefix() + ": the team is SHMEM_TEAM_INVALID");
    return size;
  }

  [[noreturn]] void fail(const char* what, size_t length, const char* how, size_t needed) const {
    throw std::length_error(prefix() + " on PE " + std::to_string(shmem_my_pe()) + ": " + what +
                            " has " + std::to_string(length) + " elements, but needs " + how +
                            std::to_string(needed));
  }

  void require(const char* what, size_t length, size_t needed) const {
    if (length != needed) fail(what, length, "", needed);
  }

  void require_at_least(const char* what, size_t length, size_t needed) const {
    if (length < needed) fail(what, length, "at least ", needed);
  }

  // Packed parts fill their buffer. Others only have to lie within it.
  const size_t* checked_offsets(const char* what, size_t length, const Parts& parts) const {
    require("counts", parts.counts.size(), members());
    if (parts.offsets.empty()) {
      size_t total = 0;
      for (const size_t count : parts.counts) total = plus(total, count);
      require(what, length, total);
      return nullptr;
    }
    require("offsets", parts.offsets.size(), members());
    for (size_t i = 0; i < parts.counts.size(); i++) {
      if (parts.counts[i] > 0)
        require_at_least(what, length, plus(parts.offsets[i], parts.counts[i]));
    }
    return parts.offsets.data();
  }

  const char* name;
  shmem_team_t team;
  void* dest;
  const void* source;
  size_t dest_length, source_length, element_size;
  systole_type_t type;  // of reductions and scans
};

}  // namespace detail

// ---- The operations, as coll.h describes them. In place, pass overlapping ranges. ----

inline void wait_all(shmem_team_t team, int root) { systole_wait_all(team, root); }
inline Request iwait_all(shmem_team_t team, int root) {
  return Request(systole_iwait_all(team, root));
}

inline void barrier(shmem_team_t team) { systole_barrier(team); }
inline Request ibarrier(shmem_team_t team) { return Request(systole_ibarrier(team)); }

// The root's source is as long as dest.
template <Dest D, SourceFor<D> S>
void broadcast(shmem_team_t team, D&& dest, S&& source, int root) {
  detail::Call(__func__, team, dest, source).broadcast(systole_broadcast, root);
}
template <Dest D, LastingSourceFor<D> S>
Request ibroadcast(shmem_team_t team, D&& dest, S&& source, int root) {
  return Request(detail::Call(__func__, team, dest, source).broadcast(systole_ibroadcast, root));
}

// The root's source has a part as long as dest for each member.
template <Dest D, SourceFor<D> S>
void scatter(shmem_team_t team, D&& dest, S&& source, int root) {
  detail::Call(__func__, team, dest, source).scatter(systole_scatter, root);
}
template <Dest D, LastingSourceFor<D> S>
Request iscatter(shmem_team_t team, D&& dest, S&& source, int root) {
  return Request(detail::Call(__func__, team, dest, source).scatter(systole_iscatter, root));
}

// The root's dest has a part as long as source for each member.
template <Dest D, SourceFor<D> S>
void gather(shmem_team_t team, D&& dest, S&& source, int root) {
  detail::Call(__func__, team, dest, source).gather(systole_gather, root);
}
template <Dest D, LastingSourceFor<D> S>
Request igather(shmem_team_t team, D&& dest, S&& source, int root) {
  return Request(detail::Call(__func__, team, dest, source).gather(systole_igather, root));
}

// dest has a part as long as source for each member.
template <Dest D, SourceFor<D> S>
void allgather(shmem_team_t team, D&& dest, S&& source) {
  detail::Call(__func__, team, dest, source).allgather(systole_allgather);
}
template <Dest D, LastingSourceFor<D> S>
Request iallgather(shmem_team_t team, D&& dest, S&& source) {
  return Request(detail::Call(__func__, team, dest, source).allgather(systole_iallgather));
}

// `parts` is counts, or {counts, offsets}. source is as long as this member's count.
template <Dest D, SourceFor<D> S>
void allgatherv(shmem_team_t team, D&& dest, const Parts& parts, S&& source) {
  detail::Call(__func__, team, dest, source).allgatherv(systole_allgatherv, parts);
}
template <Dest D, LastingSourceFor<D> S>
Request iallgatherv(shmem_team_t team, D&& dest, const Parts& parts, S&& source) {
  return Request(detail::Call(__func__, team, dest, source).allgatherv(systole_iallgatherv, parts));
}

// Both have the same length, which the team's size divides.
template <Dest D, SourceFor<D> S>
void alltoall(shmem_team_t team, D&& dest, S&& source) {
  detail::Call(__func__, team, dest, source).alltoall(systole_alltoall);
}
template <Dest D, LastingSourceFor<D> S>
Request ialltoall(shmem_team_t team, D&& dest, S&& source) {
  return Request(detail::Call(__func__, team, dest, source).alltoall(systole_ialltoall));
}

// Both reach at least to the last element of the last part.
template <Dest D, SourceFor<D> S>
void alltoalls(shmem_team_t team, D&& dest, S&& source, size_t dest_stride, size_t source_stride,
               size_t count) {
  detail::Call(__func__, team, dest, source)
      .alltoalls(systole_alltoalls, dest_stride, source_stride, count);
}
template <Dest D, LastingSourceFor<D> S>
Request ialltoalls(shmem_team_t team, D&& dest, S&& source, size_t dest_stride,
                   size_t source_stride, size_t count) {
  return Request(detail::Call(__func__, team, dest, source)
                     .alltoalls(systole_ialltoalls, dest_stride, source_stride, count));
}

template <Dest D, SourceFor<D> S>
void alltoallv(shmem_team_t team, D&& dest, const Parts& dest_parts, S&& source,
               const Parts& source_parts) {
  detail::Call(__func__, team, dest, source).alltoallv(systole_alltoallv, dest_parts, source_parts);
}
template <Dest D, LastingSourceFor<D> S>
Request ialltoallv(shmem_team_t team, D&& dest, const Parts& dest_parts, S&& source,
                   const Parts& source_parts) {
  return Request(detail::Call(__func__, team, dest, source)
                     .alltoallv(systole_ialltoallv, dest_parts, source_parts));
}

// In reductions and scans, dest is as long as source.
template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, SourceFor<D> S>
void reduce(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>, int root) {
  detail::Call(__func__, team, dest, source).reduce(systole_reduce, kReduction, root);
}
template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, LastingSourceFor<D> S>
Request ireduce(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>, int root) {
  return Request(
      detail::Call(__func__, team, dest, source).reduce(systole_ireduce, kReduction, root));
}

template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, SourceFor<D> S>
void allreduce(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>) {
  detail::Call(__func__, team, dest, source).combine(systole_allreduce, kReduction);
}
template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, LastingSourceFor<D> S>
Request iallreduce(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>) {
  return Request(
      detail::Call(__func__, team, dest, source).combine(systole_iallreduce, kReduction));
}

template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, SourceFor<D> S>
void inscan(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>) {
  detail::Call(__func__, team, dest, source).combine(systole_inscan, kReduction);
}
template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, LastingSourceFor<D> S>
Request iinscan(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>) {
  return Request(detail::Call(__func__, team, dest, source).combine(systole_iinscan, kReduction));
}

template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, SourceFor<D> S>
void exscan(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>) {
  detail::Call(__func__, team, dest, source).combine(systole_exscan, kReduction);
}
template <systole_reduction_t kReduction, DestOfReduction<kReduction> D, LastingSourceFor<D> S>
Request iexscan(shmem_team_t team, D&& dest, S&& source, Operator<kReduction>) {
  return Request(detail::Call(__func__, team, dest, source).combine(systole_iexscan, kReduction));
}

// ---- The program's own operators, as systole_operator_t describes them ----

// It takes two elements and returns their combination. An exception from it terminates.
template <class F, class T>
concept Combiner = std::is_invocable_r_v<T, F&, const T&, const T&>;

// For minloc and maxloc.
template <class T>
struct Located {
  T value;
  int64_t location;
};
template <class T>
Located(T, int64_t) -> Located<T>;

namespace detail {

template <class T, class F>
systole_operator_t operator_of(F& function) {
  const auto combine = [](void* left, const void* right, size_t count, void* user) noexcept {
    for (size_t i = 0; i < count; ++i) {
      T& result = static_cast<T*>(left)[i];
      result = T((*static_cast<F*>(user))(std::as_const(result), static_cast<const T*>(right)[i]));
    }
  };
  return {combine, sizeof(T), std::addressof(function)};
}

template <systole_operator_t (*kOperator)(systole_type_t)>
struct Locating {
  template <Reducible<SYSTOLE_MIN> T>
  Located<T> operator()(Located<T> left, const Located<T>& right) const {
    static const systole_operator_t op = kOperator(type_of<T>());
    op.combine(&left, &right, 1, op.user);
    return left;
  }
};

}  // namespace detail

inline constexpr detail::Locating<systole_minloc> minloc;
inline constexpr detail::Locating<systole_maxloc> maxloc;

template <Dest D, SourceFor<D> S, class T = std::ranges::range_value_t<D>, Combiner<T> F>
void reduce(shmem_team_t team, D&& dest, S&& source, F op, int root) {
  detail::Call(__func__, team, dest, source).reduce_with(detail::operator_of<T>(op), root);
}
template <Dest D, SourceFor<D> S, class T = std::ranges::range_value_t<D>, Combiner<T> F>
void allreduce(shmem_team_t team, D&& dest, S&& source, F op) {
  detail::Call(__func__, team, dest, source)
      .combine_with(systole_allreduce_with, detail::operator_of<T>(op));
}
template <Dest D, SourceFor<D> S, class T = std::ranges::range_value_t<D>, Combiner<T> F>
void inscan(shmem_team_t team, D&& dest, S&& source, F op) {
  detail::Call(__func__, team, dest, source)
      .combine_with(systole_inscan_with, detail::operator_of<T>(op));
}
// Rank 0's dest stays as it is.
template <Dest D, SourceFor<D> S, class T = std::ranges::range_value_t<D>, Combiner<T> F>
void exscan(shmem_team_t team, D&& dest, S&& source, F op) {
  detail::Call(__func__, team, dest, source)
      .combine_with(systole_exscan_with, detail::operator_of<T>(op));
}

// ---- Single values, with an operator of either kind ----

template <class T>
concept Value = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::ranges::view<T>;

template <Value T>
[[nodiscard]] T broadcast(shmem_team_t team, T value, int root) {
  systole_broadcast(team, &value, &value, sizeof value, root);
  return value;
}
template <Value T>
[[nodiscard]] std::vector<T> allgather(shmem_team_t team, T value) {
  std::vector<T> all(std::max(shmem_team_n_pes(team), 0), value);
  systole_allgather(team, all.data(), &value, sizeof value);
  return all;
}
// Only the root gets the result. The others get their own value back.
template <Value T>
[[nodiscard]] T reduce(shmem_team_t team, T value, auto op, int root) {
  systole::reduce(team, std::span(&value, 1), std::span(&value, 1), std::move(op), root);
  return value;
}
template <Value T>
[[nodiscard]] T allreduce(shmem_team_t team, T value, auto op) {
  systole::allreduce(team, std::span(&value, 1), std::span(&value, 1), std::move(op));
  return value;
}
template <Value T>
[[nodiscard]] T inscan(shmem_team_t team, T value, auto op) {
  systole::inscan(team, std::span(&value, 1), std::span(&value, 1), std::move(op));
  return value;
}
// Rank 0 gets a predefined operator's identity, and otherwise T().
template <Value T>
[[nodiscard]] T exscan(shmem_team_t team, T value, auto op) {
  T result{};
  systole::exscan(team, std::span(&result, 1), std::span(&value, 1), std::move(op));
  return result;
}

}  // namespace systole

#endif
