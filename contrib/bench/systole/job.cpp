#include "contrib/bench/systole/job.hpp"

#include "contrib/apps/common/app.hpp"

namespace bench {

SystoleGroup::SystoleGroup(const ThreadShare& share) : me_(share.job.me) {
  if (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, share.job.pes, nullptr, 0, &team_) != 0) {
    app::fail("cannot make a team for each thread");
  }
}

void SystoleGroup::collective(Op op, const Call& call) {
  const auto& [dest, source, count, root, counts, offsets] = call;
  constexpr size_t kSize = sizeof(double);
  const size_t bytes = count * kSize;
  switch (op) {
    case Op::kWaitAll: return systole_wait_all(team_, root);
    case Op::kBarrier: return systole_barrier(team_);
    // In place at the root, as in MPI.
    case Op::kBroadcast:
      return systole_broadcast(team_, me_ == root ? source : dest, source, bytes, root);
    case Op::kScatter: return systole_scatter(team_, dest, source, bytes, root);
    case Op::kGather: return systole_gather(team_, dest, source, bytes, root);
    case Op::kAllgather: return systole_allgather(team_, dest, source, bytes);
    case Op::kAllgatherv: return systole_allgatherv(team_, dest, counts, offsets, source, kSize);
    case Op::kAlltoall: return systole_alltoall(team_, dest, source, bytes);
    case Op::kAlltoalls:
      return systole_alltoalls(team_, dest, source, kDestStride, 1, count, kSize);
    case Op::kAlltoallv:
      return systole_alltoallv(team_, dest, counts, offsets, source, counts, offsets, kSize);
    case Op::kReduce:
      return systole_reduce(team_, dest, source, count, SYSTOLE_DOUBLE, SYSTOLE_SUM, root);
    case Op::kAllreduce:
      return systole_allreduce(team_, dest, source, count, SYSTOLE_DOUBLE, SYSTOLE_SUM);
    case Op::kInscan:
      return systole_inscan(team_, dest, source, count, SYSTOLE_DOUBLE, SYSTOLE_SUM);
    case Op::kExscan:
      return systole_exscan(team_, dest, source, count, SYSTOLE_DOUBLE, SYSTOLE_SUM);
  }
}

void SystoleGroup::plan(const std::vector<Item>& items) {
  schedule_ = systole_schedule_create(team_, 0);
  for (const Item& item : items) {
    const systole_layout_t layout =
        systole_layout_strided(item.runs, item.length * sizeof(double),
                               static_cast<ptrdiff_t>(item.pitch * sizeof(double)));
    systole_schedule_append(schedule_, item.sends ? SYSTOLE_SCHEDULE_SEND : SYSTOLE_SCHEDULE_RECV,
                            item.peer, item.buffer, layout, nullptr, nullptr, nullptr, nullptr);
  }
  systole_schedule_commit(schedule_);
}

}  // namespace bench
