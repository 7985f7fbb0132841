// Every OpenSHMEM collective, reduction and scan on teams, against the serial reference.
#define SYSTOLE_NO_GENERICS
#include "reference.hpp"

namespace {

struct Team {
  const char* name;
  shmem_team_t handle;
};

void check_case(const Team& team, Case c, const FunctionRef<int(const Trial&)>& call) {
  c.members = shmem_team_n_pes(team.handle);
  c.rank = shmem_team_my_pe(team.handle);
  c.seed = c.members;
  check_symmetric_collective(
      c, team.name, [&] { shmem_team_sync(team.handle); },
      [&](const Trial& trial) { CHECK_THAT(call(trial) == 0, "%s", c.name); });
}

template <class T, class... Rest>
void check(const Team& team, int (*routine)(shmem_team_t, T*, const T*, Rest...), const Case& c) {
  check_case(team, c, [&](const Trial& trial) {
    auto* dest = reinterpret_cast<T*>(trial.dest);
    auto* source = reinterpret_cast<const T*>(trial.source);
    const size_t count = trial.c.part(trial.c.rank, 0);
    if constexpr (sizeof...(Rest) == 1) {
      return routine(team.handle, dest, source, count);
    } else if constexpr (sizeof...(Rest) == 2) {
      return routine(team.handle, dest, source, count, trial.c.root);
    } else {
      return routine(team.handle, dest, source, static_cast<ptrdiff_t>(trial.c.dest_stride),
                     static_cast<ptrdiff_t>(trial.c.source_stride), count);
    }
  });
}

#define MOVES(NAME, OP, SIZE) check(team, NAME, {#NAME, SYSTOLE_COLL_##OP, SIZE});
#define REDUCES(NAME, OP, T, REDUCTION) \
  check(team, NAME, {#NAME, SYSTOLE_COLL_##OP, sizeof(T), type_of<T>(), SYSTOLE_##REDUCTION});

#define CHECK_MOVES(UNUSED, T, N)                    \
  MOVES(shmem_##N##_broadcast, BROADCAST, sizeof(T)) \
  MOVES(shmem_##N##_collect, ALLGATHERV, sizeof(T))  \
  MOVES(shmem_##N##_fcollect, ALLGATHER, sizeof(T))  \
  MOVES(shmem_##N##_alltoall, ALLTOALL, sizeof(T))   \
  MOVES(shmem_##N##_alltoalls, ALLTOALLS, sizeof(T))
#define CHECK_BITWISE(UNUSED, T, N)                  \
  REDUCES(shmem_##N##_and_reduce, ALLREDUCE, T, AND) \
  REDUCES(shmem_##N##_or_reduce, ALLREDUCE, T, OR)   \
  REDUCES(shmem_##N##_xor_reduce, ALLREDUCE, T, XOR)
#define CHECK_ORDER(UNUSED, T, N)                    \
  REDUCES(shmem_##N##_max_reduce, ALLREDUCE, T, MAX) \
  REDUCES(shmem_##N##_min_reduce, ALLREDUCE, T, MIN)
#define CHECK_ARITHMETIC(UNUSED, T, N)                 \
  REDUCES(shmem_##N##_sum_reduce, ALLREDUCE, T, SUM)   \
  REDUCES(shmem_##N##_prod_reduce, ALLREDUCE, T, PROD) \
  REDUCES(shmem_##N##_sum_inscan, INSCAN, T, SUM)      \
  REDUCES(shmem_##N##_sum_exscan, EXSCAN, T, SUM)

void check_team(const Team& team) {
  SYSTOLE_TYPES_RMA(CHECK_MOVES, )
  MOVES(shmem_broadcastmem, BROADCAST, 1)
  MOVES(shmem_collectmem, ALLGATHERV, 1)
  MOVES(shmem_fcollectmem, ALLGATHER, 1)
  MOVES(shmem_alltoallmem, ALLTOALL, 1)
  MOVES(shmem_alltoallsmem, ALLTOALLS, 1)
  SYSTOLE_TYPES_MASK(CHECK_BITWISE, )
  SYSTOLE_TYPES_RMA(CHECK_ORDER, )
  SYSTOLE_TYPES_SUM(CHECK_ARITHMETIC, )
}

}  // namespace

int main() {
  shmem_init();
  collective_memories();
  const Team teams[] = {
      {"the world", SHMEM_TEAM_WORLD},
      {"every other PE, reversed", split(SHMEM_TEAM_WORLD, n_pes() - 1, -2, (n_pes() + 1) / 2)}};
  for (const Team& team : teams) {
    if (team.handle != SHMEM_TEAM_INVALID) check_team(team);
    shmem_barrier_all();
  }
  shmem_finalize();
  return checks_done();
}
