// Every put and get, by every route, on both kinds of symmetric memory.
#define SYSTOLE_NO_GENERICS
#include <span>
#include <vector>

#include "fixture.hpp"

namespace {

constexpr size_t kArea = 3 << 20;
constexpr uint64_t kSignalBefore = 0x1'ffff'ffff;
constexpr uint64_t kSignal = 0x7'0000'0001;

enum class Kind { put, get, put_nbi, get_nbi, put_signal, put_signal_nbi };

// In elements. A contiguous transfer is one block; a strided one has blocks of one element.
struct Shape {
  size_t block, blocks;
  ptrdiff_t dest_stride, source_stride;
  size_t skew = 0;

  size_t extent(ptrdiff_t stride) const { return blocks ? (blocks - 1) * stride + block : 0; }
};

constexpr Shape kContiguous[] = {{0, 1, 0, 0}, {1, 1, 0, 0}, {7, 1, 0, 0, 1}, {300, 1, 0, 0, 3}};
constexpr Shape kStrided[] = {{1, 0, 2, 2}, {1, 9, 1, 1}, {1, 9, 3, 2, 1}, {1, 33, 1, 4}};
constexpr Shape kBlocks[] = {
    {0, 3, 2, 2}, {2, 0, 2, 2}, {3, 4, 3, 3}, {3, 5, 7, 4, 1}, {20, 3, 20, 25}};

struct Transfer {
  const Route& route;
  const Shape& shape;
  void* dest;
  const void* source;
  uint64_t* signal;
  int signal_op;
};
using Call = FunctionRef<void(const Transfer&)>;

void check_transfer(const char* name, Kind kind, size_t size, const Shape& shape,
                    const Route& route, int memory, const Call& call) {
  static uint64_t round = 0;
  round++;
  const auto& memories = symmetric_memories<kArea>();
  const bool gets = kind == Kind::get || kind == Kind::get_nbi;
  const bool signals = kind == Kind::put_signal || kind == Kind::put_signal_nbi;
  const size_t margin = kGuardBytes + shape.skew * size;
  const size_t source_bytes = shape.extent(shape.source_stride) * size;
  const size_t dest_bytes = margin + shape.extent(shape.dest_stride) * size + kGuardBytes;

  std::vector<Byte> local(gets ? dest_bytes : source_bytes + kGuardBytes);
  Byte* dest = gets ? local.data() : memories[memory].base;
  Byte* source = gets ? memories[memory].base : local.data();
  memset(dest, kGuard, dest_bytes);
  write_stream(source, source_bytes + kGuardBytes, mix(round, me()));

  std::vector<Byte> wanted(dest_bytes, kGuard);
  for (size_t i = 0; i < shape.blocks; i++) {
    write_stream(&wanted[margin + i * shape.dest_stride * size], shape.block * size,
                 mix(round, gets ? right() : left()), i * shape.source_stride * size);
  }

  // The signal need not be in the same kind of memory as the data.
  auto* signal = reinterpret_cast<uint64_t*>(memories[1 - memory].base);
  const bool adds = mix(round) % 2 == 0;
  *signal = kSignalBefore;

  shmem_sync_all();
  call({route, shape, dest + margin, source, signal, adds ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET});
  if (kind == Kind::put_nbi || kind == Kind::get_nbi || kind == Kind::put_signal_nbi) route.quiet();
  if (!gets) {
    // The source is the caller's again.
    memset(source, 0, source_bytes);
    route.quiet();
  }
  if (signals) {
    const uint64_t seen = shmem_signal_wait_until(signal, SHMEM_CMP_NE, kSignalBefore);
    CHECK_THAT(seen == (adds ? kSignalBefore + kSignal : kSignal), "%s, %s", name, route.name);
  } else if (!gets) {
    shmem_sync_all();
  }

  const size_t wrong = first_difference(dest, wanted.data(), dest_bytes);
  CHECK_THAT(wrong == dest_bytes, "%s, %s, %s: %zu blocks of %zu, strides %td and %td: byte %td",
             name, route.name, memories[memory].name, shape.blocks, shape.block, shape.dest_stride,
             shape.source_stride, static_cast<ptrdiff_t>(wrong - margin));
  if (gets) shmem_sync_all();
}

void check_shapes(const char* name, Kind kind, size_t size, std::span<const Shape> shapes,
                  const Call& call) {
  for (const Route& route : routes()) {
    for (const Shape& shape : shapes) {
      for (int memory : {0, 1}) check_transfer(name, kind, size, shape, route, memory, call);
    }
  }
}

// The parameters after dest and source tell which family a routine belongs to.
template <class T, class... Rest>
void check(Routine<void, T*, const T*, Rest...> routine, Kind kind, size_t size,
           std::span<const Shape> shapes) {
  check_shapes(routine.name, kind, size, shapes, [&](const Transfer& t) {
    auto* dest = static_cast<T*>(t.dest);
    auto* source = static_cast<const T*>(t.source);
    const Shape& s = t.shape;
    if constexpr (sizeof...(Rest) == 2) {
      routine(t.route, dest, source, s.block);
    } else if constexpr (sizeof...(Rest) == 4) {
      routine(t.route, dest, source, s.dest_stride, s.source_stride, s.blocks);
    } else if constexpr ((std::is_same_v<Rest, uint64_t*> || ...)) {
      routine(t.route, dest, source, s.block, t.signal, kSignal, t.signal_op);
    } else {
      routine(t.route, dest, source, s.dest_stride, s.source_stride, s.block, s.blocks);
    }
  });
}

// By value, since the padding of a long double does not survive being passed.
template <class T>
void check_single(Routine<void, T*, T, int> p, Routine<T, const T*, int> g) {
  uint64_t round = 0;
  const auto value = [&](int pe) { return static_cast<T>(static_cast<int64_t>(mix(round, pe))); };
  for (const Route& route : routes()) {
    for (const Memory& memory : symmetric_memories<kArea>()) {
      round++;
      T* cell = reinterpret_cast<T*>(memory.base) + 1;
      memset(memory.base, kGuard, 3 * sizeof(T));
      shmem_sync_all();
      p(route, cell, value(me()));
      route.quiet();
      shmem_sync_all();
      CHECK_THAT(*cell == value(left()) && holds_only(cell - 1, sizeof(T), kGuard) &&
                     holds_only(cell + 1, sizeof(T), kGuard),
                 "%s, %s, %s", p.name, route.name, memory.name);
      CHECK_THAT(g(route, cell) == value(me()), "%s, %s, %s", g.name, route.name, memory.name);
      shmem_sync_all();
    }
  }
}

#define CHECK_CONTIGUOUS(PUT, GET, SIZE)                             \
  check(ROUTINE(PUT), Kind::put, SIZE, kContiguous);                 \
  check(ROUTINE(GET), Kind::get, SIZE, kContiguous);                 \
  check(ROUTINE(PUT##_nbi), Kind::put_nbi, SIZE, kContiguous);       \
  check(ROUTINE(GET##_nbi), Kind::get_nbi, SIZE, kContiguous);       \
  check(ROUTINE(PUT##_signal), Kind::put_signal, SIZE, kContiguous); \
  check(ROUTINE(PUT##_signal_nbi), Kind::put_signal_nbi, SIZE, kContiguous);

#define CHECK_TYPE(UNUSED, T, N)                            \
  check_single(ROUTINE(N##_p), ROUTINE(N##_g));             \
  CHECK_CONTIGUOUS(N##_put, N##_get, sizeof(T))             \
  check(ROUTINE(N##_iput), Kind::put, sizeof(T), kStrided); \
  check(ROUTINE(N##_iget), Kind::get, sizeof(T), kStrided); \
  check(ROUTINE(N##_ibput), Kind::put, sizeof(T), kBlocks); \
  check(ROUTINE(N##_ibget), Kind::get, sizeof(T), kBlocks);

#define CHECK_WIDTH(UNUSED, T, BITS)                           \
  CHECK_CONTIGUOUS(put##BITS, get##BITS, (BITS) / 8)           \
  check(ROUTINE(iput##BITS), Kind::put, (BITS) / 8, kStrided); \
  check(ROUTINE(iget##BITS), Kind::get, (BITS) / 8, kStrided); \
  check(ROUTINE(ibput##BITS), Kind::put, (BITS) / 8, kBlocks); \
  check(ROUTINE(ibget##BITS), Kind::get, (BITS) / 8, kBlocks);

// Copies have special cases for short lengths, and again for long ones.
void check_lengths() {
  std::vector<Shape> shapes;
  for (size_t bytes = 2; bytes <= 130; bytes++) shapes.push_back({bytes, 1, 0, 0, bytes % 7});
  for (size_t bytes : {4097, 70'001, 2'100'003}) shapes.push_back({bytes, 1, 0, 0, 5});
  check(ROUTINE(putmem), Kind::put, 1, shapes);
  check(ROUTINE(getmem), Kind::get, 1, shapes);
}

void check_empty_transfers_take_null() {
  static uint64_t signal = 0;
  shmem_putmem(nullptr, nullptr, 0, right());
  shmem_getmem(nullptr, nullptr, 0, right());
  shmem_long_put_nbi(nullptr, nullptr, 0, right());
  shmem_long_get_nbi(nullptr, nullptr, 0, right());
  shmem_int_iput(nullptr, nullptr, 2, 2, 0, right());
  shmem_int_ibget(nullptr, nullptr, 2, 2, 2, 0, right());
  shmem_putmem_signal(nullptr, nullptr, 0, &signal, 3, SHMEM_SIGNAL_ADD, right());
  CHECK(shmem_signal_wait_until(&signal, SHMEM_CMP_NE, 0) == 3);
}

// Neighbours alone would not show a wrong address for a PE that is further away.
void check_every_pair() {
  for (const Memory& memory : symmetric_memories<kArea>()) {
    auto* cells = reinterpret_cast<int*>(memory.base);
    shmem_barrier_all();
    for (int pe = 0; pe < n_pes(); pe++) shmem_int_p(&cells[me()], 1000 * me() + pe, pe);
    shmem_barrier_all();
    for (int pe = 0; pe < n_pes(); pe++) {
      CHECK(cells[pe] == 1000 * pe + me());
      CHECK(shmem_int_g(&cells[left()], pe) == 1000 * left() + pe);
    }
  }
}

}  // namespace

int main() {
  shmem_init();
  SYSTOLE_TYPES_RMA(CHECK_TYPE, )
  SYSTOLE_WIDTHS(CHECK_WIDTH, )
  CHECK_CONTIGUOUS(putmem, getmem, 1)
  check_lengths();
  check_empty_transfers_take_null();
  check_every_pair();
  shmem_finalize();
  return checks_done();
}
