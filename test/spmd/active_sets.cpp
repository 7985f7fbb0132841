// Every deprecated collective on active sets, against the serial reference.
#define SYSTOLE_NO_GENERICS
#include "reference.hpp"

namespace {

long sync_array[SHMEM_SYNC_SIZE];
long barrier_array[SHMEM_BARRIER_SYNC_SIZE];
long double work_array[2048];

struct Set {
  const char* name;
  int start, log_stride, size;

  int pe(int rank) const { return start + (rank << log_stride); }
  int my_rank() const {
    for (int rank = 0; rank < size; rank++) {
      if (pe(rank) == me()) return rank;
    }
    return -1;
  }
  void barrier() const { shmem_barrier(start, log_stride, size, barrier_array); }
};

void check_case(const Set& set, Case c, const FunctionRef<void(const Trial&)>& call) {
  c.members = set.size;
  c.rank = set.my_rank();
  c.seed = mix(set.start, set.size);
  c.skips_root = c.op == SYSTOLE_COLL_BROADCAST;
  check_symmetric_collective(c, set.name, [&] { set.barrier(); }, call);
  for (long word : sync_array) CHECK_THAT(word == SHMEM_SYNC_VALUE, "pSync after %s", c.name);
}

template <class T, class... Rest>
void check(const Set& set, void (*routine)(T*, const T*, Rest...), const Case& c) {
  check_case(set, c, [&](const Trial& trial) {
    auto* dest = reinterpret_cast<T*>(trial.dest);
    auto* source = reinterpret_cast<const T*>(trial.source);
    const size_t count = trial.c.part(trial.c.rank, 0);
    if constexpr (!std::is_void_v<T>) {
      routine(dest, source, static_cast<int>(count), set.start, set.log_stride, set.size,
              reinterpret_cast<T*>(work_array), sync_array);
    } else if constexpr (sizeof...(Rest) == 5) {
      routine(dest, source, count, set.start, set.log_stride, set.size, sync_array);
    } else if constexpr (sizeof...(Rest) == 6) {
      routine(dest, source, count, trial.c.root, set.start, set.log_stride, set.size, sync_array);
    } else {
      routine(dest, source, static_cast<ptrdiff_t>(trial.c.dest_stride),
              static_cast<ptrdiff_t>(trial.c.source_stride), count, set.start, set.log_stride,
              set.size, sync_array);
    }
  });
}

#define MOVES(NAME, OP, BITS) check(set, NAME, {#NAME, SYSTOLE_COLL_##OP, (BITS) / 8});
#define REDUCES(NAME, T, REDUCTION) \
  check(set, NAME, {#NAME, SYSTOLE_COLL_ALLREDUCE, sizeof(T), type_of<T>(), SYSTOLE_##REDUCTION});

#define CHECK_MOVES(UNUSED, T, BITS)            \
  MOVES(shmem_broadcast##BITS, BROADCAST, BITS) \
  MOVES(shmem_collect##BITS, ALLGATHERV, BITS)  \
  MOVES(shmem_fcollect##BITS, ALLGATHER, BITS)  \
  MOVES(shmem_alltoall##BITS, ALLTOALL, BITS)   \
  MOVES(shmem_alltoalls##BITS, ALLTOALLS, BITS)
#define CHECK_BITWISE(UNUSED, T, N)       \
  REDUCES(shmem_##N##_and_to_all, T, AND) \
  REDUCES(shmem_##N##_or_to_all, T, OR)   \
  REDUCES(shmem_##N##_xor_to_all, T, XOR)
#define CHECK_ORDER(UNUSED, T, N)         \
  REDUCES(shmem_##N##_max_to_all, T, MAX) \
  REDUCES(shmem_##N##_min_to_all, T, MIN)
#define CHECK_ARITHMETIC(UNUSED, T, N)    \
  REDUCES(shmem_##N##_sum_to_all, T, SUM) \
  REDUCES(shmem_##N##_prod_to_all, T, PROD)

// Each member is late once. shmem_barrier also completes the put; shmem_sync needs a quiet.
void check_barriers(const Set& set) {
  static int received[2];
  const int rank = set.my_rank();
  for (int round = 0; round < 2 * set.size; round++) {
    const int stamp = 1000 * set.log_stride + 100 * set.size + round;
    if (rank == round / 2) be_late();
    shmem_int_put_nbi(&received[round % 2], &stamp, 1, set.pe((rank + 1) % set.size));
    if (round % 2 == 0) {
      set.barrier();
    } else {
      shmem_quiet();
      shmem_sync(set.start, set.log_stride, set.size, sync_array);
    }
    CHECK_THAT(received[round % 2] == stamp, "%s, round %d", set.name, round);
  }
}

void check_set(const Set& set) {
  if (set.my_rank() < 0) return;
  check_barriers(set);
  SYSTOLE_WIDTHS_OLD(CHECK_MOVES, )
  SYSTOLE_TYPES_OLD_INTEGER(CHECK_BITWISE, )
  SYSTOLE_TYPES_OLD_REAL(CHECK_ORDER, )
  SYSTOLE_TYPES_OLD_REAL(CHECK_ARITHMETIC, )
  SYSTOLE_TYPES_COMPLEX(CHECK_ARITHMETIC, )
}

}  // namespace

int main() {
  for (long& word : sync_array) word = SHMEM_SYNC_VALUE;
  for (long& word : barrier_array) word = SHMEM_SYNC_VALUE;
  shmem_init();
  collective_memories();
  const int n = n_pes();
  check_set({"all PEs", 0, 0, n});
  shmem_barrier_all();
  // Disjoint sets run at the same time.
  check_set({"the even PEs", 0, 1, (n + 1) / 2});
  check_set({"the odd PEs", 1, 1, n / 2});
  shmem_barrier_all();
  check_set({"all but PE 0", 1, 0, n - 1});
  shmem_barrier_all();
  check_set({"every fourth PE", 0, 2, (n + 3) / 4});
  shmem_finalize();
  return checks_done();
}
