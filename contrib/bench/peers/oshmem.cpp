// The one-sided benchmarks, and the collectives that it has, in another OpenSHMEM of version 1.4.
#include <shmem.h>

#include <algorithm>
#include <array>

#include "contrib/bench/harness/sweep.hpp"
#include "contrib/bench/kinds/collectives.hpp"
#include "contrib/bench/kinds/one_sided.hpp"
#include "contrib/bench/kinds/shmem_access.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace {

using namespace bench;

// Collectives that follow each other without a barrier need different arrays.
long* next_sync() {
  static std::array<std::array<long, SHMEM_SYNC_SIZE>, 16> arrays;
  static size_t calls;
  if (calls == 0) {
    for (auto& array : arrays) array.fill(SHMEM_SYNC_VALUE);
    shmem_barrier_all();
  }
  return arrays[calls++ % arrays.size()].data();
}

class OshmemJob final : public Job {
 public:
  explicit OshmemJob(const Choices& choices) {
    int provided = 0;
    shmem_init_thread(choices.threads > 1 ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, &provided);
    me = shmem_my_pe();
    pes = neighbours = shmem_n_pes();
    library = SHMEM_VENDOR_STRING;
  }

  double max(double value) override { return combined(value, shmem_double_max_to_all); }
  double sum(double value) override { return combined(value, shmem_double_sum_to_all); }
  void* allocate_symmetric(size_t bytes) override { return shmem_align(kPage, bytes); }

 private:
  double combined(double value, decltype(shmem_double_max_to_all)* reduce) const {
    static double own;
    static double result;
    static std::array<double, SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1> work;
    own = value;
    shmem_barrier_all();
    reduce(&result, &own, 1, 0, 0, pes, work.data(), next_sync());
    return result;
  }
};

class OshmemGroup {
 public:
  explicit OshmemGroup(const ThreadShare& share)
      : pes_(share.job.pes),
        work_(static_cast<double*>(
            shmem_malloc(share.bytes + SHMEM_REDUCE_MIN_WRKDATA_SIZE * sizeof(double)))) {}
  ~OshmemGroup() { shmem_free(work_); }

  void collective(Op op, const Call& call) {
    const auto& [dest, source, count, root, counts, offsets] = call;
    switch (op) {
      case Op::kBroadcast:
        return shmem_broadcast64(dest, source, count, root, 0, 0, pes_, next_sync());
      case Op::kAllgather: return shmem_fcollect64(dest, source, count, 0, 0, pes_, next_sync());
      case Op::kAlltoall: return shmem_alltoall64(dest, source, count, 0, 0, pes_, next_sync());
      case Op::kAllreduce:
        return shmem_double_sum_to_all(dest, source, static_cast<int>(count), 0, 0, pes_, work_,
                                       next_sync());
      default: return shmem_sync_all();
    }
  }

 private:
  const int pes_;
  double* work_;
};

}  // namespace

int main(int argc, char** argv) {
  const Command command(argc, argv, "usage: oshrun -n PES oshmem [OPTION]...");
  OshmemJob job(command.choices);
  Benchmarks list;
  // With SHMEM_CTX_SERIALIZED, Debian 12's Open MPI aborts once two threads make progress.
  add_one_sided<ShmemAccess<0>>(list);
  // Without teams, a PE's threads cannot run collectives at once.
  for (const Op op :
       {Op::kBarrier, Op::kBroadcast, Op::kAllgather, Op::kAlltoall, Op::kAllreduce}) {
    if (command.choices.threads == 1)
      list.push_back(collective<OshmemGroup>(op, Memory::kSymmetric));
  }
  const int status = command.run(job, list);
  std::fflush(stdout);
  shmem_barrier_all();
  // Debian 12's Open MPI crashes in shmem_finalize.
  shmem_global_exit(status);
}
