// What the C++ test programs share: neighbours, seeded data, kinds of memory and of context.
#ifndef SYSTOLE_TEST_FIXTURE_HPP
#define SYSTOLE_TEST_FIXTURE_HPP

#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "check.h"

using Byte = unsigned char;

inline int me() { return shmem_my_pe(); }
inline int n_pes() { return shmem_n_pes(); }
inline int right() { return (me() + 1) % n_pes(); }
inline int left() { return (me() + n_pes() - 1) % n_pes(); }

// The same answer on every PE.
inline bool all_share_memory() { return shmem_team_n_pes(SHMEM_TEAM_SHARED) == n_pes(); }

// A team of all PEs other than the world: the predefined one, where that has them all.
inline shmem_team_t second_world() {
  shmem_team_t team = SHMEM_TEAM_SHARED;
  if (!all_share_memory()) {
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes(), nullptr, 0, &team) == 0);
  }
  return team;
}

// An emulated machine is a hundred times slower.
inline size_t affordable(size_t rounds) {
  return getenv("TEST_EMULATED") != nullptr ? rounds / 20 : rounds;
}

// How often to repeat a race. Over a network each round lasts a thousand times as long.
inline size_t race_rounds(size_t in_memory) {
  return affordable(all_share_memory() ? in_memory : in_memory / 40);
}

// Gives the other PEs time to get ahead, so that a routine that fails to wait is caught.
inline void be_late() { usleep(200); }

// SplitMix64's finalizer. Any PE can work out another's data from the same seed.
inline uint64_t mix(uint64_t a, uint64_t b = 0) {
  uint64_t x = (a + 1) * 0x9e3779b97f4a7c15 + b * 0xd1342543de82ef95;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}
  uint64_t next() { return mix(seed_, drawn_++); }
  size_t below(size_t limit) { return next() % limit; }
  int pick(int limit) { return static_cast<int>(below(limit)); }
  bool one_in(size_t odds) { return below(odds) == 0; }
  // Less than 2 to the `bits`, with each power of two as likely as the next.
  size_t size(int bits) { return below(size_t{2} << pick(bits)); }

 private:
  uint64_t seed_;
  uint64_t drawn_ = 0;
};

// Writes the part from `offset` on of the endless stream of bytes that a seed names. Repeating a
// pool makes that as quick as a copy, and no misplaced chunk is a multiple of its prime length.
inline void write_stream(void* out, size_t bytes, uint64_t seed, size_t offset = 0) {
  static const auto pool = [] {
    std::array<Byte, 32749> noise;
    for (size_t i = 0; i < noise.size(); i++) noise[i] = mix(i);
    return noise;
  }();
  size_t at = (mix(seed) % pool.size() + offset) % pool.size();
  for (size_t done = 0; done < bytes; at = 0) {
    const size_t piece = bytes - done < pool.size() - at ? bytes - done : pool.size() - at;
    memcpy(static_cast<Byte*>(out) + done, &pool[at], piece);
    done += piece;
  }
}

// The index of the first byte that differs, or `bytes`.
inline size_t first_difference(const void* a, const void* b, size_t bytes) {
  if (bytes == 0 || memcmp(a, b, bytes) == 0) return bytes;
  size_t i = 0;
  while (i < bytes && static_cast<const Byte*>(a)[i] == static_cast<const Byte*>(b)[i]) i++;
  return i;
}

inline bool holds_stream(const void* data, size_t bytes, uint64_t seed) {
  Byte wanted[4096];
  for (size_t done = 0; done < bytes; done += sizeof wanted) {
    const size_t piece = bytes - done < sizeof wanted ? bytes - done : sizeof wanted;
    write_stream(wanted, piece, seed, done);
    if (memcmp(static_cast<const Byte*>(data) + done, wanted, piece) != 0) return false;
  }
  return true;
}

// Every buffer lies between guards, which the routine under test must leave alone.
constexpr size_t kGuardBytes = 64;
constexpr Byte kGuard = 0xa5;

inline bool holds_only(const void* data, size_t bytes, Byte value) {
  const auto* first = static_cast<const Byte*>(data);
  return bytes == 0 || (*first == value && memcmp(first, first + 1, bytes - 1) == 0);
}

// Lets one untyped check serve the routines of every type, which keeps compiling quick.
template <class Signature>
class FunctionRef;

template <class R, class... Arguments>
class FunctionRef<R(Arguments...)> {
 public:
  template <class F>
  FunctionRef(const F& function)
      : function_(&function), call_([](const void* erased, Arguments... arguments) -> R {
          return (*static_cast<const F*>(erased))(arguments...);
        }) {}
  R operator()(Arguments... arguments) const { return call_(function_, arguments...); }

 private:
  const void* function_;
  R (*call_)(const void*, Arguments...);
};

struct Memory {
  const char* name;
  Byte* base;
};

// The two kinds of symmetric memory. The first call is collective.
template <size_t kBytes>
const std::array<Memory, 2>& symmetric_memories() {
  alignas(64) static Byte data[kBytes];
  static const std::array<Memory, 2> memories{
      {{"heap", static_cast<Byte*>(shmem_align(64, kBytes))}, {"static data", data}}};
  CHECK(memories[0].base != nullptr);
  return memories;
}

inline shmem_team_t split(shmem_team_t parent, int start, int stride, int size) {
  const shmem_team_config_t config{.num_contexts = 2};
  shmem_team_t team = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_split_strided(parent, start, stride, size, &config, SHMEM_TEAM_NUM_CONTEXTS,
                                 &team) == 0);
  return team;
}

inline shmem_team_t reversed_world() { return split(SHMEM_TEAM_WORLD, n_pes() - 1, -1, n_pes()); }

// One way to reach the PE on the right.
struct Route {
  const char* name;
  shmem_ctx_t ctx;  // invalid for the routines that take none
  int pe;           // as the context's team numbers it

  bool has_context() const { return ctx != SHMEM_CTX_INVALID; }
  void quiet() const { has_context() ? shmem_ctx_quiet(ctx) : shmem_quiet(); }
  void fence() const { has_context() ? shmem_ctx_fence(ctx) : shmem_fence(); }
};

inline std::array<Route, 4> make_routes() {
  shmem_ctx_t created = SHMEM_CTX_INVALID;
  shmem_ctx_t reversed = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(SHMEM_CTX_SERIALIZED, &created) == 0);
  CHECK(shmem_team_create_ctx(reversed_world(), 0, &reversed) == 0);
  CHECK(created != SHMEM_CTX_INVALID && reversed != SHMEM_CTX_INVALID);
  return {{{"no context", SHMEM_CTX_INVALID, right()},
           {"the default context", SHMEM_CTX_DEFAULT, right()},
           {"a created context", created, right()},
           {"a reversed team's context", reversed, n_pes() - 1 - right()}}};
}

// The first call is collective.
inline const std::array<Route, 4>& routes() {
  static const std::array<Route, 4> all = make_routes();
  return all;
}

// A routine and its shmem_ctx_ form. A call supplies the context and the PE from the route.
template <class R, class... Parameters>
struct Routine {
  const char* name;
  R (*plain)(Parameters...);
  R (*with_context)(shmem_ctx_t, Parameters...);

  template <class... Arguments>
  R operator()(const Route& route, Arguments... arguments) const {
    return route.has_context() ? with_context(route.ctx, arguments..., route.pe)
                               : plain(arguments..., route.pe);
  }
};

template <class R, class... Parameters>
Routine(const char*, R (*)(Parameters...), R (*)(shmem_ctx_t, Parameters...))
    -> Routine<R, Parameters...>;

#define ROUTINE(NAME) (Routine{"shmem_" #NAME, shmem_##NAME, shmem_ctx_##NAME})

#endif
