// systole/coll.hpp: that it passes on the right types and sizes, and refuses the wrong ones.
#define SYSTOLE_NO_GENERICS
#include <sched.h>

#include <list>
#include <systole/coll.hpp>
#include <vector>

#include "fixture.hpp"

namespace {

using Ints = std::vector<int>;
using Sizes = std::vector<size_t>;

constexpr int kPes = 3;
shmem_team_t world() { return SHMEM_TEAM_WORLD; }

// ---- What must not compile, each beside its nearest case that must ----

template <class D, class S>
concept Gathers = requires { systole::allgather(world(), std::declval<D>(), std::declval<S>()); };
template <class D, class S>
concept StartsGather =
    requires { systole::iallgather(world(), std::declval<D>(), std::declval<S>()); };
template <class T, auto kOperator>
concept Reduces =
    requires(std::span<T> data) { systole::allreduce(world(), data, data, kOperator); };
template <class T, auto kOperator>
concept StartsScan =
    requires(std::span<T> data) { systole::iinscan(world(), data, data, kOperator); };
template <class T>
concept Borrows = requires { typename systole::Borrowed<T>; };

struct Point {
  short x, y, z;
  bool operator==(const Point&) const = default;
};

static_assert(Gathers<Ints&, const Ints&> && Gathers<std::span<int>, int (&)[2]>);
static_assert(Gathers<std::span<Point>, std::span<const Point>>);
static_assert(!Gathers<std::span<std::string>, std::span<std::string>>);
static_assert(!Gathers<const Ints&, Ints&> && !Gathers<std::span<const int>, Ints&>);
static_assert(!Gathers<Ints&, std::vector<unsigned>&> && !Gathers<Ints&, std::list<int>&>);
static_assert(Gathers<Ints&, Ints> && !Gathers<Ints, Ints&>);
static_assert(StartsGather<Ints&, std::span<int>> && !StartsGather<Ints&, Ints>);
static_assert(std::is_convertible_v<Sizes&, systole::Parts> &&
              !std::is_convertible_v<Sizes, systole::Parts>);
static_assert(Reduces<unsigned, systole::bit_and> && !Reduces<float, systole::bit_and>);
static_assert(Reduces<double, systole::max> && !Reduces<double, systole::bit_or>);
static_assert(StartsScan<long, systole::bit_xor> && !StartsScan<double, systole::bit_xor>);
static_assert(Reduces<std::complex<float>, systole::prod> &&
              !Reduces<std::complex<float>, systole::min>);
static_assert(!Reduces<Point, systole::sum> && !Reduces<bool, systole::sum>);
static_assert(Borrows<Point> && !Borrows<std::string>);
static_assert(std::movable<systole::Request> && !std::copy_constructible<systole::Request>);
static_assert(std::movable<systole::Borrowed<int>> &&
              !std::copy_constructible<systole::Borrowed<int>>);

// ---- Results ----

// Runs the blocking form and then the nonblocking one, each on a `dest` that is full of -1.
#define CHECK_GIVES(WANTED, NAME, ...)                   \
  do {                                                   \
    const Ints& wanted = WANTED;                         \
    Ints dest(wanted.size(), -1);                        \
    systole::NAME(world(), dest, __VA_ARGS__);           \
    CHECK_THAT(dest == wanted, #NAME);                   \
    dest.assign(wanted.size(), -1);                      \
    systole::i##NAME(world(), dest, __VA_ARGS__).wait(); \
    CHECK_THAT(dest == wanted, "i" #NAME);               \
  } while (false)

Ints on_pe(int pe, const Ints& values) { return me() == pe ? values : Ints(); }

void check_movement() {
  const int m = me();
  const int pair[] = {10 * m, 10 * m + 1};
  const Ints six = {10 * m, 10 * m + 1, 10 * m + 2, 10 * m + 3, 10 * m + 4, 10 * m + 5};
  const Ints pairs = {0, 1, 10, 11, 20, 21};
  const Ints root_only = on_pe(1, six);
  CHECK_GIVES(Ints({10, 11, 12, 13, 14, 15}), broadcast, root_only, 1);
  CHECK_GIVES(Ints({10 + 2 * m, 11 + 2 * m}), scatter, root_only, 1);
  CHECK_GIVES(on_pe(2, pairs), gather, pair, 2);
  CHECK_GIVES(pairs, allgather, pair);
  CHECK_GIVES(Ints({2 * m, 2 * m + 1, 10 + 2 * m, 11 + 2 * m, 20 + 2 * m, 21 + 2 * m}), alltoall,
              six);
  CHECK_GIVES(Ints({2 * m, -1, -1, 10 + 2 * m, -1, -1, 20 + 2 * m}), alltoalls, six, 3, 2, 1);

  const Sizes counts = {0, 1, 2};
  const size_t offsets[] = {99, 3, 0};
  const std::span own = std::span(six).first(m);
  CHECK_GIVES(Ints({10, 20, 21}), allgatherv, counts, own);
  CHECK_GIVES(Ints({20, 21, -1, 10, -1}), allgatherv, {counts, offsets}, own);

  // Each PE sends r elements to PE r: element 3 to PE 1, and elements 0 and 1 to PE 2.
  const Sizes incoming(kPes, m);
  const Ints received[] = {{}, {3, 13, 23}, pairs};
  CHECK_GIVES(received[m], alltoallv, incoming, six, {counts, offsets});

  std::array<Point, kPes> points{};
  points[m] = {1, 2, static_cast<short>(m)};
  systole::allgather(world(), points, std::span(points).subspan(m, 1));
  CHECK(points == (std::array<Point, kPes>{{{1, 2, 0}, {1, 2, 1}, {1, 2, 2}}}));
}

void check_operators() {
  const std::array<int, 1> value = {std::array{12, 11, 9}[me()]};
  CHECK_GIVES(Ints({32}), allreduce, value, systole::sum);
  CHECK_GIVES(Ints({1188}), allreduce, value, systole::prod);
  CHECK_GIVES(Ints({9}), allreduce, value, systole::min);
  CHECK_GIVES(Ints({12}), allreduce, value, systole::max);
  CHECK_GIVES(Ints({8}), allreduce, value, systole::bit_and);
  CHECK_GIVES(Ints({15}), allreduce, value, systole::bit_or);
  CHECK_GIVES(Ints({14}), allreduce, value, systole::bit_xor);
  CHECK_GIVES(on_pe(1, {32}), reduce, value, systole::sum, 1);
  const int sums[] = {0, 12, 23, 32};
  CHECK_GIVES(Ints({sums[me() + 1]}), inscan, value, systole::sum);
  CHECK_GIVES(Ints({sums[me()]}), exscan, value, systole::sum);
}

// The least of -2, -1 and 0 depends on the width, on the sign, and on whether they are integers.
template <class... Types>
void check_deduced_types() {
  const auto check = []<class T>(T) {
    T data[2] = {static_cast<T>(me() - 2), static_cast<T>(me() + 1)};
    systole::allreduce(world(), data, data, systole::min);
    CHECK_THAT(data[0] == (std::is_signed_v<T> ? static_cast<T>(-2) : 0) && data[1] == 1, "%s",
               __PRETTY_FUNCTION__);
  };
  (check(Types{}), ...);
}

template <class Real>
void check_complex() {
  std::complex<Real> data[] = {{static_cast<Real>(1 + me()), 1}};
  systole::allreduce(world(), data, data, systole::prod);
  CHECK(data[0] == std::complex<Real>(0, 10));
}

// ---- Lengths ----

template <class Error = std::length_error>
void check_throws(const char* text, const FunctionRef<void()>& call) {
  std::string message = "nothing";
  try {
    call();
  } catch (const Error& error) {
    message = error.what();
  }
  CHECK_THAT(message.ends_with(text), "it threw %s, not %s", message.c_str(), text);
}

#define CHECK_REFUSED(TEXT, NAME, ...)                              \
  check_throws(TEXT, [&] { systole::NAME(world(), __VA_ARGS__); }); \
  check_throws(TEXT, [&] { systole::i##NAME(world(), __VA_ARGS__).wait(); })

// Only PE 0 calls this, so an operation that started all the same would put the team out of step.
void check_lengths() {
  Ints two(2);
  Ints five(5);
  Ints six(6);
  const Sizes counts = {2, 1, 3};
  const Sizes too_few = {3, 3};
  const Sizes offsets = {0, 2, 4};
  const Sizes wrapping = {2, SIZE_MAX, 5};
  CHECK_REFUSED("broadcast on PE 0: source has 5 elements, but needs 2", broadcast, two, five, 0);
  CHECK_REFUSED("source has 5 elements, but needs 6", scatter, two, five, 0);
  CHECK_REFUSED("dest has 5 elements, but needs 6", gather, five, two, 0);
  CHECK_REFUSED("dest has 5 elements, but needs 6", allgather, five, two);
  CHECK_REFUSED("dest has 5 elements, but needs 6", allgatherv, five, counts, two);
  CHECK_REFUSED("source has 5 elements, but needs 2", allgatherv, six, counts, five);
  CHECK_REFUSED("counts has 2 elements, but needs 3", allgatherv, six, too_few, two);
  CHECK_REFUSED("offsets has 2 elements, but needs 3", allgatherv, six, {counts, too_few}, two);
  CHECK_REFUSED("dest has 6 elements, but needs at least 7", allgatherv, six, {counts, offsets},
                two);
  CHECK_REFUSED("needs 18446744073709551615", allgatherv, six, wrapping, two);
  CHECK_REFUSED("source has 5 elements, but needs a multiple of 3", alltoall, six, five);
  CHECK_REFUSED("dest has 5 elements, but needs 6", alltoall, five, six);
  CHECK_REFUSED("dest has 6 elements, but needs at least 7", alltoalls, six, five, 3, 2, 1);
  CHECK_REFUSED("source has 5 elements, but needs at least 6", alltoalls, six, five, 1, 1, 2);
  CHECK_REFUSED("at least 18446744073709551615", alltoalls, six, five, SIZE_MAX / 2 + 1, 1, 1);
  CHECK_REFUSED("dest has 5 elements, but needs 6", alltoallv, five, counts, six, counts);
  CHECK_REFUSED("source has 5 elements, but needs 6", alltoallv, six, counts, five, counts);
  CHECK_REFUSED("dest has 2 elements, but needs 5", reduce, two, five, systole::sum, 0);
  CHECK_REFUSED("dest has 6 elements, but needs 5", allreduce, six, five, systole::sum);
  CHECK_REFUSED("dest has 2 elements, but needs 5", inscan, two, five, systole::sum);
  CHECK_REFUSED("dest has 2 elements, but needs 5", exscan, two, five, systole::sum);
  check_throws<std::invalid_argument>("SHMEM_TEAM_INVALID",
                                      [&] { systole::allgather(SHMEM_TEAM_INVALID, six, two); });
  check_throws<std::bad_alloc>("bad_array_new_length",
                               [] { systole::Borrowed<int>(world(), SIZE_MAX / 4 + 2); });
}

// ---- Requests ----

// PE 0 is late, so the others' requests are still pending when they are given up.
systole::Request start_sum(std::span<int> data) {
  data[0] = 1;
  if (me() == 0) be_late();
  return systole::iallreduce(world(), data, data, systole::sum);
}

void check_requests_wait() {
  int first[1];
  int second[1];
  {
    const systole::Request request = start_sum(first);
  }
  CHECK(first[0] == kPes);

  systole::Request request = start_sum(first);
  request = start_sum(second);
  CHECK(first[0] == kPes);
  systole::Request moved(std::move(request));
  while (!moved.test()) sched_yield();
  CHECK(second[0] == kPes && moved.test());
}

// PE 0 arrives only when the others have seen what happens without it.
void check_waits_for_pe_0(const FunctionRef<void()>& arrive, const FunctionRef<void()>& others) {
  static int seen;
  if (me() == 0) {
    shmem_int_wait_until(&seen, SHMEM_CMP_EQ, kPes - 1);
    seen = 0;
    arrive();
  } else {
    others();
    shmem_int_atomic_inc(&seen, 0);
  }
}

void check_barriers() {
  systole::Request pending;
  check_waits_for_pe_0([] { systole::barrier(world()); },
                       [&] {
                         pending = systole::ibarrier(world());
                         CHECK_THAT(!pending.test(), "ibarrier");
                       });
  pending.wait();
  check_waits_for_pe_0([] { systole::wait_all(world(), 1); },
                       [&] {
                         if (me() == 2) return systole::wait_all(world(), 1);
                         pending = systole::iwait_all(world(), 1);
                         CHECK_THAT(!pending.test(), "iwait_all");
                       });
  pending.wait();
}

void check_then() {
  static int result;
  int data[1];
  auto token = std::make_shared<int>();
  // A callable that can only be moved, and that starts another operation.
  start_sum(data).then([&, token, factor = std::make_unique<int>(10)] {
    data[0] *= *factor;
    systole::iallreduce(world(), data, data, systole::sum).then([&] { result = data[0]; });
  });
  shmem_int_wait_until(&result, SHMEM_CMP_NE, 0);
  CHECK(result == 10 * kPes * kPes && token.use_count() == 1);

  systole::Request().then([] { result = -1; });
  CHECK(result == -1);
}

void check_borrowed() {
  systole::Borrowed<double> mine(world(), 50'000);
  for (double& element : mine) element = me();
  systole::Borrowed<double> sums(world(), 1);
  sums = systole::Borrowed<double>(world(), mine.size());
  const systole::Borrowed<double> moved(std::move(mine));
  systole::allreduce(world(), sums, moved, systole::sum);
  CHECK(sums.size() == 50'000 && sums[0] == 3 && sums[49'999] == 3 && moved[49'999] == me());

  systole::Borrowed<int> none(world(), 0);
  CHECK(none.begin() == none.end());

  // If these were not given back, no address could come up twice.
  bool reused = false;
  const void* previous = nullptr;
  for (int i = 0; i < 100 && !reused; i++) {
    const systole::Borrowed<char> buffer(world(), 1000);
    reused = std::exchange(previous, buffer.data()) == buffer.data();
  }
  CHECK(reused);
}

}  // namespace

int main() {
  shmem_init();
  CHECK(n_pes() == kPes);
  if (me() == 0) check_lengths();
  check_movement();
  check_operators();
  check_deduced_types<char, int8_t, uint8_t, short, uint16_t, int, unsigned, long, long long,
                      uint64_t, float, double, long double>();
  check_complex<float>();
  check_complex<double>();
  check_requests_wait();
  check_barriers();
  check_then();
  check_borrowed();
  shmem_finalize();
  return checks_done();
}
