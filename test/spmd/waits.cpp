// Every wait and test routine, against a model of which variables meet the condition.
#define SYSTOLE_NO_GENERICS
#include <bit>
#include <limits>
#include <type_traits>

#include "fixture.hpp"

namespace {

constexpr size_t kMost = 6;
constexpr size_t kArea = 2 * kMost * sizeof(uint64_t);
constexpr int kLevels = 6;
constexpr int kComparisons[] = {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT,
                                SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE};

// `changed` is the deprecated wait, which takes no comparison.
enum class Form { one, changed, all, any, some };

struct Arguments {
  void* ivars;
  size_t count;
  size_t* indices;
  const int* status;
  int comparison;
  const void* values;
};

struct Subject {
  const char* name;
  Form form;
  bool blocks, vector;
  size_t size;
  const void* ladder;  // kLevels rising values, so that the model needs only their order
  FunctionRef<size_t(const Arguments&)> call;

  bool takes_set() const { return form != Form::one && form != Form::changed; }
  const Byte* level(int i) const { return static_cast<const Byte*>(ladder) + i * size; }
  void store(void* array, size_t i, int value) const {
    memcpy(static_cast<Byte*>(array) + i * size, level(value), size);
  }
};

bool meets(int a, int comparison, int b) {
  switch (comparison) {
    case SHMEM_CMP_EQ: return a == b;
    case SHMEM_CMP_NE: return a != b;
    case SHMEM_CMP_GT: return a > b;
    case SHMEM_CMP_GE: return a >= b;
    case SHMEM_CMP_LT: return a < b;
    default: return a <= b;
  }
}

// `included` and `met` have a bit for each variable.
bool right_answer(const Subject& s, size_t result, const size_t* indices, unsigned included,
                  unsigned met) {
  if (s.form == Form::any) return met ? result < kMost && (met >> result & 1) : result == SIZE_MAX;
  if (s.form != Form::some) return s.blocks || result == (met == included ? 1 : 0);
  // Each variable is tested at least once, and none changes meanwhile, so all are reported.
  if (result != static_cast<size_t>(std::popcount(met))) return false;
  unsigned reported = 0;
  for (size_t i = 0; i < result; i++) reported |= indices[i] < kMost ? 1U << indices[i] : 0;
  return reported == met;
}

void check_settled_values(const Subject& s, void* ivars) {
  Random random(me());
  for (int round = 0; round < 600; round++) {
    const size_t count = s.takes_set() ? random.below(kMost + 1) : 1;
    const int comparison = s.form == Form::changed ? SHMEM_CMP_NE : kComparisons[round % 6];
    const bool masked = s.takes_set() && random.one_in(2);
    int status[kMost] = {};
    alignas(8) Byte values[kMost * 8] = {};
    unsigned included = 0;
    unsigned met = 0;
    int limit = 0;
    for (size_t i = 0; i < count; i++) {
      const int value = random.pick(kLevels);
      if (i == 0 || s.vector) limit = random.pick(kLevels);
      s.store(ivars, i, value);
      s.store(values, i, limit);
      // Any status but 0 leaves a variable out.
      if (masked && random.one_in(2)) status[i] = random.one_in(2) ? 1 : -256;
      if (status[i] != 0) continue;
      included |= 1U << i;
      if (meets(value, comparison, limit)) met |= 1U << i;
    }
    const bool needs_one = s.form == Form::any || s.form == Form::some;
    if (s.blocks && met != included && (met == 0 || !needs_one)) continue;

    size_t indices[kMost + 1];
    memset(indices, kGuard, sizeof indices);
    const size_t result =
        s.call({ivars, count, indices, masked ? status : nullptr, comparison, values});
    CHECK_THAT(right_answer(s, result, indices, included, met) &&
                   holds_only(&indices[count], sizeof(size_t), kGuard),
               "%s gave %zu: %zu variables, comparison %d, included %#x, met %#x", s.name, result,
               count, comparison, included, met);
  }
}

// A token goes round the ring, so each PE is waiting before its variables change.
void check_blocks_until_updated(const Subject& s, Byte* ivars) {
  constexpr int kBefore = 1;
  constexpr int kAfter = 4;
  const size_t count = s.takes_set() ? 3 : 1;
  const size_t last = count - 1;
  const bool changed = s.form == Form::changed;
  // The middle variable is left out. It would hold up `all` for ever, and end the others at once.
  const int status[] = {0, 1, 0};
  alignas(8) Byte values[3 * 8];
  for (size_t i = 0; i < count; i++) {
    s.store(ivars, i, i == 1 && s.form != Form::all ? kAfter : kBefore);
    s.store(values, i, changed ? kBefore : kAfter);
  }
  const auto pass_on = [&] {
    if (s.form == Form::all) shmem_putmem(ivars, s.level(kAfter), s.size, right());
    shmem_quiet();
    if (me() == 0) be_late();
    shmem_putmem(ivars + last * s.size, s.level(kAfter), s.size, right());
    shmem_quiet();
  };

  shmem_sync_all();
  if (me() == 0) pass_on();
  size_t indices[3] = {};
  const size_t result = s.call({ivars, count, indices, status, SHMEM_CMP_EQ, values});
  const bool arrived = memcmp(ivars + last * s.size, s.level(kAfter), s.size) == 0;
  CHECK_THAT(arrived, "%s returned early", s.name);
  if (s.form == Form::any) CHECK_THAT(result == last, "%s gave %zu", s.name, result);
  if (s.form == Form::some) CHECK_THAT(result == 1 && indices[0] == last, "%s", s.name);
  if (me() != 0) pass_on();
  shmem_sync_all();
}

// Calls alternate between two sets, which starves a library that rotates one shared cursor.
void check_any_is_fair(const Subject& s, Byte* ivars) {
  alignas(8) Byte values[kMost * 8];
  for (size_t i = 0; i < 2 * kMost; i++) {
    s.store(ivars, i, 2);
    s.store(values, i % kMost, 2);
  }
  unsigned returned[2] = {};
  for (int round = 0; round < 2000; round++) {
    Byte* set = ivars + round % 2 * kMost * s.size;
    const size_t index = s.call({set, kMost, nullptr, nullptr, SHMEM_CMP_EQ, values});
    returned[round % 2] |= index < kMost ? 1U << index : 0;
  }
  CHECK_THAT((returned[0] & returned[1]) == (1U << kMost) - 1, "%s returned only %#x and %#x",
             s.name, returned[0], returned[1]);
}

void check_subject(const Subject& s) {
  for (const Memory& memory : symmetric_memories<kArea>()) {
    check_settled_values(s, memory.base);
    if (s.blocks) check_blocks_until_updated(s, memory.base);
    if (s.form == Form::any) check_any_is_fair(s, memory.base);
  }
}

// These show a comparison that has the wrong sign or sees only half of the word.
template <class T>
constexpr std::array<T, kLevels> ladder() {
  constexpr T kHigh = T{1} << 4 * sizeof(T);
  constexpr T kMax = std::numeric_limits<T>::max();
  if (std::is_signed_v<T>) return {std::numeric_limits<T>::min(), T(-1), 0, 1, kHigh, kMax};
  return {0, 1, kHigh, kMax / 2, kMax / 2 + 1, kMax};
}

template <class R, class T, class... Rest>
void check(const char* name, R (*routine)(T*, Rest...), Form form, bool blocks) {
  static constexpr auto kLadder = ladder<T>();
  constexpr bool kVector = std::is_pointer_v<decltype((Rest{}, ...))>;
  const auto call = [&](const Arguments& a) -> size_t {
    const auto invoke = [&](auto... middle) {
      auto* values = static_cast<const T*>(a.values);
      if constexpr (kVector) {
        return routine(static_cast<T*>(a.ivars), middle..., values);
      } else {
        return routine(static_cast<T*>(a.ivars), middle..., *values);
      }
    };
    const auto with_arguments = [&] {
      if constexpr (sizeof...(Rest) == 1) return invoke();
      if constexpr (sizeof...(Rest) == 2) return invoke(a.comparison);
      if constexpr (sizeof...(Rest) == 4) return invoke(a.count, a.status, a.comparison);
      if constexpr (sizeof...(Rest) == 5) return invoke(a.count, a.indices, a.status, a.comparison);
    };
    if constexpr (std::is_void_v<R>) {
      with_arguments();
      return 0;
    } else {
      return with_arguments();
    }
  };
  check_subject({name, form, blocks, kVector, sizeof(T), kLadder.data(), call});
}

#define CHECK_ONE(NAME, FORM, BLOCKS) check(#NAME, NAME, Form::FORM, BLOCKS);
#define CHECK_FAMILY(NAME, BLOCKS)          \
  CHECK_ONE(NAME, one, BLOCKS)              \
  CHECK_ONE(NAME##_all, all, BLOCKS)        \
  CHECK_ONE(NAME##_any, any, BLOCKS)        \
  CHECK_ONE(NAME##_some, some, BLOCKS)      \
  CHECK_ONE(NAME##_all_vector, all, BLOCKS) \
  CHECK_ONE(NAME##_any_vector, any, BLOCKS) \
  CHECK_ONE(NAME##_some_vector, some, BLOCKS)
#define CHECK_TYPE(UNUSED, T, N) \
  CHECK_FAMILY(shmem_##N##_wait_until, true) CHECK_FAMILY(shmem_##N##_test, false)
#define CHECK_OLD_TYPE(UNUSED, T, N) CHECK_ONE(shmem_##N##_wait, changed, true)

}  // namespace

int main() {
  shmem_init();
  SYSTOLE_TYPES_WAIT(CHECK_TYPE, )
  SYSTOLE_TYPES_OLD_INTEGER(CHECK_OLD_TYPE, )
  CHECK_ONE(shmem_wait, changed, true)
  CHECK_ONE(shmem_wait_until, one, true)
  CHECK_ONE(shmem_signal_wait_until, one, true)
  shmem_finalize();
  return checks_done();
}
