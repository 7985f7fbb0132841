// The serial reference for collectives: what each member gives, and what it must end up with.
#ifndef SYSTOLE_TEST_REFERENCE_HPP
#define SYSTOLE_TEST_REFERENCE_HPP

#include <systole/mca/coll.h>

#include <bit>
#include <limits>
#include <type_traits>
#include <vector>

#include "fixture.hpp"

template <class T>
constexpr systole_type_t type_of() {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<systole_type_t>(2 * std::countr_zero(sizeof(T)) + std::is_unsigned_v<T>);
  }
  if (std::is_same_v<T, float>) return SYSTOLE_FLOAT;
  if (std::is_same_v<T, double>) return SYSTOLE_DOUBLE;
  if (std::is_same_v<T, long double>) return SYSTOLE_LONG_DOUBLE;
  return sizeof(T) == 2 * sizeof(float) ? SYSTOLE_COMPLEX_FLOAT : SYSTOLE_COMPLEX_DOUBLE;
}

// Reductions are worked out in wrapping integers. Operands of signed and floating types are whole
// numbers that neither overflow nor round, so the result is the same in any order.
class Arithmetic {
 public:
  struct Value {
    uint64_t real, imaginary = 0;
  };

  Arithmetic(systole_type_t type, systole_reduction_t reduction)
      : type_(type), reduction_(reduction), size_(systole_type_size(type)) {}

  Value operand(uint64_t seed, size_t index, int rank, int members) const {
    Random random(mix(mix(seed, index), rank));
    const uint64_t bits = random.next();
    // Biased, or a few members would clear or set every bit.
    if (reduction_ == SYSTOLE_AND) return {bits | random.next() | random.next()};
    if (reduction_ == SYSTOLE_OR) return {bits & random.next() & random.next()};
    if (reduction_ == SYSTOLE_XOR) return {bits};
    if (is_unsigned()) return {bits >> (64 - 8 * size_) | (reduction_ == SYSTOLE_PROD ? 1 : 0)};

    const auto within = [&](uint64_t limit) { return random.below(2 * limit + 1) - limit; };
    const auto sign = [&] { return 2 * random.below(2) - 1; };
    uint64_t limit = largest_exact();
    if (reduction_ == SYSTOLE_SUM) limit /= members;
    if (reduction_ == SYSTOLE_PROD) {
      // One member gives a large factor, one gives 3, and the rest give units.
      const size_t turn = (index + rank) % members;
      const uint64_t factor = turn == 1 ? 3 * sign() : sign();
      if (turn != 0) return is_complex() && bits % 2 ? Value{0, factor} : Value{factor};
      limit /= 3;
    }
    return {within(limit), is_complex() ? within(limit) : 0};
  }

  Value combine(Value a, Value b) const {
    const bool less = is_unsigned() ? a.real < b.real
                                    : static_cast<int64_t>(a.real) < static_cast<int64_t>(b.real);
    switch (reduction_) {
      case SYSTOLE_SUM: return {a.real + b.real, a.imaginary + b.imaginary};
      case SYSTOLE_PROD:
        return {a.real * b.real - a.imaginary * b.imaginary,
                a.real * b.imaginary + a.imaginary * b.real};
      case SYSTOLE_MIN: return less ? a : b;
      case SYSTOLE_MAX: return less ? b : a;
      case SYSTOLE_AND: return {a.real & b.real};
      case SYSTOLE_OR: return {a.real | b.real};
      case SYSTOLE_XOR: return {a.real ^ b.real};
    }
    abort();
  }

  void store(Byte* out, Value value) const {
    if (type_ >= SYSTOLE_FLOAT) {
      store_floating(out, static_cast<int64_t>(value.real), static_cast<int64_t>(value.imaginary));
      return;
    }
    const size_t skipped = std::endian::native == std::endian::little ? 0 : 8 - size_;
    memcpy(out, reinterpret_cast<const Byte*>(&value.real) + skipped, size_);
  }

  void store_identity(Byte* out) const {
    constexpr uint64_t kAll = ~uint64_t{0};
    if (reduction_ != SYSTOLE_MIN && reduction_ != SYSTOLE_MAX) {
      store(out, {reduction_ == SYSTOLE_AND ? kAll : reduction_ == SYSTOLE_PROD});
    } else if (type_ >= SYSTOLE_FLOAT) {
      constexpr auto kInfinity = std::numeric_limits<long double>::infinity();
      store_floating(out, reduction_ == SYSTOLE_MIN ? kInfinity : -kInfinity, 0);
    } else {
      const uint64_t largest = is_unsigned() ? kAll : kAll >> (65 - 8 * size_);
      store(out, {reduction_ == SYSTOLE_MIN ? largest : ~largest});
    }
  }

  // Bytes may differ in the sign of a zero, and in the padding of a long double.
  bool equal(const Byte* a, const Byte* b, size_t bytes) const {
    switch (type_) {
      case SYSTOLE_FLOAT:
      case SYSTOLE_COMPLEX_FLOAT: return equal_as<float>(a, b, bytes);
      case SYSTOLE_DOUBLE:
      case SYSTOLE_COMPLEX_DOUBLE: return equal_as<double>(a, b, bytes);
      case SYSTOLE_LONG_DOUBLE: return equal_as<long double>(a, b, bytes);
      default: return memcmp(a, b, bytes) == 0;
    }
  }

 private:
  bool is_unsigned() const { return type_ <= SYSTOLE_UINT64 && type_ % 2 == 1; }
  bool is_complex() const { return type_ >= SYSTOLE_COMPLEX_FLOAT; }

  uint64_t largest_exact() const {
    size_t digits = 8 * size_ - 1;
    if (type_ == SYSTOLE_FLOAT || type_ == SYSTOLE_COMPLEX_FLOAT) digits = 24;
    if (type_ == SYSTOLE_DOUBLE || type_ == SYSTOLE_COMPLEX_DOUBLE) digits = 53;
    if (type_ == SYSTOLE_LONG_DOUBLE) digits = std::numeric_limits<long double>::digits;
    return (uint64_t{1} << (digits < 62 ? digits : 62)) - 1;
  }

  void store_floating(Byte* out, long double real, long double imaginary) const {
    const float floats[] = {static_cast<float>(real), static_cast<float>(imaginary)};
    const double doubles[] = {static_cast<double>(real), static_cast<double>(imaginary)};
    const void* parts = doubles;
    if (type_ == SYSTOLE_FLOAT || type_ == SYSTOLE_COMPLEX_FLOAT) parts = floats;
    if (type_ == SYSTOLE_LONG_DOUBLE) parts = &real;
    memcpy(out, parts, size_);
  }

  template <class T>
  static bool equal_as(const Byte* a, const Byte* b, size_t bytes) {
    for (size_t i = 0; i < bytes; i += sizeof(T)) {
      T x;
      T y;
      memcpy(&x, a + i, sizeof x);
      memcpy(&y, b + i, sizeof y);
      if (x != y) return false;
    }
    return true;
  }

  systole_type_t type_;
  systole_reduction_t reduction_;
  size_t size_;
};

// One collective, as one member calls it.
struct Case {
  const char* name;
  systole_coll_op_t op;
  size_t element_size = 1;
  systole_type_t type = SYSTOLE_UINT8;
  systole_reduction_t reduction = SYSTOLE_SUM;
  bool skips_root = false;  // the deprecated broadcast leaves the root's dest alone
  uint64_t seed = 0;
  int members = 1, rank = 0, root = 0;
  size_t count = 0;  // elements in a part; where parts are unequal, the most
  size_t dest_stride = 1, source_stride = 1;
  bool packed = true;
  bool in_place = false;

  bool reduces() const { return op >= SYSTOLE_COLL_REDUCE; }
  bool exchanges() const { return op >= SYSTOLE_COLL_ALLTOALL && op <= SYSTOLE_COLL_ALLTOALLV; }
  bool unequal() const { return op == SYSTOLE_COLL_ALLGATHERV || op == SYSTOLE_COLL_ALLTOALLV; }
  bool from_root() const { return op == SYSTOLE_COLL_BROADCAST || op == SYSTOLE_COLL_SCATTER; }
  bool to_root() const { return op == SYSTOLE_COLL_GATHER || op == SYSTOLE_COLL_REDUCE; }
  bool source_has_parts() const { return op == SYSTOLE_COLL_SCATTER || exchanges(); }
  bool dest_has_parts() const { return op >= SYSTOLE_COLL_GATHER && !reduces(); }

  size_t part(int from, int to) const {
    if (!unequal()) return count;
    Random random(mix(mix(seed, from), exchanges() ? to : 0));
    const int choice = random.pick(4);
    return choice == 0 ? 0 : choice == 1 ? count : random.below(count + 1) >> random.pick(4);
  }
};

// Where the parts of a buffer lie, in elements.
struct Layout {
  std::vector<size_t> counts, offsets;
  size_t elements = 0;

  enum Side { kDest, kSource };

  Layout(const Case& c, Side side, int rank) {
    const int parts = (side == kDest ? c.dest_has_parts() : c.source_has_parts()) ? c.members : 1;
    const size_t stride = side == kDest ? c.dest_stride : c.source_stride;
    // Parts that are not packed lie in reverse order, with gaps.
    const bool scattered = !c.packed && (side == kDest || c.exchanges());
    counts.resize(parts);
    offsets.resize(parts);
    for (int i = 0; i < parts; i++) {
      const int other = scattered ? parts - 1 - i : i;
      counts[other] = side == kDest ? c.part(other, rank) : c.part(rank, other);
      offsets[other] = elements + (scattered ? (other + rank) % 3 : 0);
      elements = offsets[other] + counts[other] * stride;
    }
  }
};

// The buffers of a case: fills them before the call, and checks them after it.
class Trial {
 public:
  const Case c;
  const Layout dest_layout, source_layout;
  Byte* dest = nullptr;
  Byte* source = nullptr;

  explicit Trial(const Case& the_case)
      : c(the_case),
        dest_layout(c, Layout::kDest, c.rank),
        source_layout(c, Layout::kSource, c.rank) {}

  bool receives() const {
    return c.to_root() ? c.rank == c.root : !c.skips_root || c.rank != c.root;
  }
  bool gives() const { return !c.from_root() || c.rank == c.root; }
  size_t dest_area_bytes() const { return dest_bytes() + 2 * kGuardBytes; }
  size_t source_area_bytes() const { return source_bytes() + 2 * kGuardBytes; }

  void prepare(Byte* dest_area, Byte* source_area) {
    dest = dest_area + kGuardBytes;
    source = source_area + kGuardBytes;
    if (c.in_place && c.op == SYSTOLE_COLL_SCATTER) {
      if (gives()) dest = source + source_layout.offsets[c.rank] * c.element_size;
      shared_ = gives() ? kDestInSource : kNothing;
    } else if (c.in_place) {
      source = dest + own_offset();
      shared_ = kSourceInDest;
    }
    if (shared_ != kDestInSource) memset(dest_area, kGuard, dest_area_bytes());
    if (shared_ != kSourceInDest) {
      memset(source_area, kGuard, kGuardBytes);
      memset(source + source_bytes(), kGuard, kGuardBytes);
    }
    write_source(source);
  }

  // Overwrites each buffer once it is checked, which shows up a member that is still reading it.
  void verify(const char* where) const {
    static thread_local std::vector<Byte> scratch;
    const size_t needed = dest_area_bytes() + source_area_bytes();
    if (scratch.size() < needed) scratch.resize(needed);
    Byte* wanted = scratch.data();

    if (shared_ != kSourceInDest) {
      write_source(wanted);
      compare("source", source, wanted, source_bytes(), where);
      memset(source, 0x3c, source_bytes());
    }
    if (shared_ != kDestInSource) {
      memset(wanted, kGuard, dest_bytes());
      if (shared_ == kSourceInDest) write_source(wanted + own_offset());
      if (receives()) write_result(wanted);
      compare("dest", dest, wanted, dest_bytes(), where);
      memset(dest, 0x3c, dest_bytes());
    }
  }

 private:
  size_t dest_bytes() const { return dest_layout.elements * c.element_size; }
  size_t source_bytes() const { return source_layout.elements * c.element_size; }
  size_t own_offset() const {
    return c.dest_has_parts() ? dest_layout.offsets[c.rank] * c.element_size : 0;
  }

  // The reduction over ranks `first` up to `end`. Operands repeat, with a prime period.
  void write_reduction(Byte* out, int first, int end) const {
    const Arithmetic arithmetic(c.type, c.reduction);
    const size_t period = c.count < 251 ? c.count : 251;
    for (size_t i = 0; i < period; i++) {
      if (first == end) {
        arithmetic.store_identity(out + i * c.element_size);
        continue;
      }
      Arithmetic::Value value = arithmetic.operand(c.seed, i, first, c.members);
      for (int rank = first + 1; rank < end; rank++) {
        value = arithmetic.combine(value, arithmetic.operand(c.seed, i, rank, c.members));
      }
      arithmetic.store(out + i * c.element_size, value);
    }
    for (size_t done = period; done < c.count; done *= 2) {
      const size_t more = c.count - done < done ? c.count - done : done;
      memcpy(out + done * c.element_size, out, more * c.element_size);
    }
  }

  void write_source(Byte* out) const {
    if (c.reduces()) {
      write_reduction(out, c.rank, c.rank + 1);
    } else {
      write_stream(out, source_bytes(), mix(c.seed, c.rank));
    }
  }

  void write_result(Byte* out) const {
    if (c.reduces()) {
      const bool scans = c.op == SYSTOLE_COLL_INSCAN || c.op == SYSTOLE_COLL_EXSCAN;
      write_reduction(out, 0, scans ? c.rank + (c.op == SYSTOLE_COLL_INSCAN) : c.members);
      return;
    }
    const size_t size = c.element_size;
    const bool strided = c.dest_stride != 1 || c.source_stride != 1;
    for (size_t part = 0; part < dest_layout.counts.size(); part++) {
      const int giver = c.from_root() ? c.root : static_cast<int>(part);
      const size_t count = dest_layout.counts[part];
      const size_t from =
          c.source_has_parts() ? Layout(c, Layout::kSource, giver).offsets[c.rank] : 0;
      Byte* to = out + dest_layout.offsets[part] * size;
      if (!strided) {
        write_stream(to, count * size, mix(c.seed, giver), from * size);
        continue;
      }
      std::vector<Byte> given(count * c.source_stride * size);
      write_stream(given.data(), given.size(), mix(c.seed, giver), from * size);
      for (size_t i = 0; i < count; i++) {
        memcpy(to + i * c.dest_stride * size, &given[i * c.source_stride * size], size);
      }
    }
  }

  void compare(const char* buffer, const Byte* found, const Byte* wanted, size_t bytes,
               const char* where) const {
    const size_t wrong = first_difference(found, wanted, bytes);
    const bool contents =
        wrong == bytes ||
        (c.reduces() && Arithmetic(c.type, c.reduction).equal(found, wanted, bytes));
    const bool guards = holds_only(found - kGuardBytes, kGuardBytes, kGuard) &&
                        holds_only(found + bytes, kGuardBytes, kGuard);
    CHECK_THAT(contents && guards,
               "%s (%s) on rank %d of %d: %s is right up to byte %zu of %zu, guards %s; count %zu "
               "of size %zu, root %d, type %d, reduction %d, strides %zu and %zu%s%s",
               c.name, where, c.rank, c.members, buffer, wrong, bytes, guards ? "whole" : "damaged",
               c.count, c.element_size, c.root, c.type, c.reduction, c.dest_stride, c.source_stride,
               c.packed ? "" : ", with offsets", c.in_place ? ", in place" : "");
  }

  enum { kNothing, kSourceInDest, kDestInSource } shared_ = kNothing;
};

constexpr size_t kCollectiveArea = 1 << 20;

// The first call is collective over all PEs, so it has to come before any on a smaller team.
inline const auto& collective_memories() { return symmetric_memories<2 * kCollectiveArea>(); }

// Runs an OpenSHMEM collective on a few shapes. `sync` is a barrier of the same members: the
// specification wants every dest to be ready before any member starts.
inline void check_symmetric_collective(Case c, const char* where, const FunctionRef<void()>& sync,
                                       const FunctionRef<void(const Trial&)>& call) {
  constexpr size_t kMostElements = 1500;
  const auto& memories = collective_memories();
  for (const char* letter = c.name; *letter; letter++) c.seed = mix(c.seed, *letter);
  Random random(c.seed);
  for (size_t count : {size_t{0}, size_t{1}, 2 + random.below(30), random.below(kMostElements)}) {
    const int in_place_variant = random.pick(2);
    for (int variant = 0; variant < 2; variant++) {
      c.seed = random.next();
      c.count = count;
      c.root = random.pick(c.members);
      c.in_place = c.reduces() && variant == in_place_variant;
      if (c.op == SYSTOLE_COLL_ALLTOALLS) {
        c.dest_stride = 1 + random.below(3);
        c.source_stride = 1 + random.below(3);
      }
      Trial trial(c);
      CHECK(trial.dest_area_bytes() <= kCollectiveArea &&
            trial.source_area_bytes() <= kCollectiveArea);
      trial.prepare(memories[variant].base, memories[random.below(2)].base + kCollectiveArea);
      sync();
      call(trial);
      trial.verify(where);
    }
  }
}

#endif
