// The harness's job and groups, in Systole's calls.
#pragma once

#include <shmem.h>
#include <systole/channel.h>
#include <systole/coll.h>
#include <systole/schedule.h>

#include <cstdio>

#include "contrib/bench/kinds/collectives.hpp"
#include "contrib/bench/kinds/two_sided.hpp"

namespace bench {

class SystoleJob final : public Job {
 public:
  explicit SystoleJob(const Choices& choices) {
    int provided = 0;
    shmem_init_thread(choices.threads > 1 ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SERIALIZED,
                      &provided);
    me = shmem_my_pe();
    pes = shmem_n_pes();
    neighbours = shmem_team_n_pes(SHMEM_TEAM_SHARED);
  }
  ~SystoleJob() override {
    // The first PE to exit with a failure ends the others.
    std::fflush(stdout);
    shmem_finalize();
  }
  SystoleJob(const SystoleJob&) = delete;
  SystoleJob& operator=(const SystoleJob&) = delete;

  // Collective. Symmetric memory is lost.
  static void restart(const std::function<void()>& in_between) {
    int level = 0;
    shmem_query_thread(&level);
    shmem_finalize();
    in_between();
    shmem_init_thread(level, &level);
  }

  double max(double value) override { return combined(value, SYSTOLE_MAX); }
  double sum(double value) override { return combined(value, SYSTOLE_SUM); }
  void* allocate_symmetric(size_t bytes) override { return shmem_align(kPage, bytes); }

 private:
  static double combined(double value, systole_reduction_t reduction) {
    systole_allreduce(SHMEM_TEAM_WORLD, &value, &value, 1, SYSTOLE_DOUBLE, reduction);
    return value;
  }
};

// A team of all PEs, for one thread. Counts are in doubles.
class SystoleGroup {
 public:
  explicit SystoleGroup(const ThreadShare& share);
  ~SystoleGroup() {
    systole_schedule_free(&schedule_);
    shmem_team_destroy(team_);
  }
  SystoleGroup(const SystoleGroup&) = delete;
  SystoleGroup& operator=(const SystoleGroup&) = delete;

  void collective(Op op, const Call& call);

  void send(const double* source, size_t count, int pe) {
    systole_send(team_, source, count * sizeof(double), pe, 0);
  }
  void recv(double* dest, size_t count, int pe) {
    systole_recv(team_, dest, count * sizeof(double), pe, 0);
  }
  void start_send(const double* source, size_t count, int pe) {
    requests_.push_back(systole_isend(team_, source, count * sizeof(double), pe, 0));
  }
  void start_recv(double* dest, size_t count, int pe) {
    requests_.push_back(systole_irecv(team_, dest, count * sizeof(double), pe, 0, nullptr));
  }
  void wait_all() {
    for (systole_request_t& request : requests_) systole_wait(&request);
    requests_.clear();
  }

  // Collective, and called once.
  void plan(const std::vector<Item>& items);
  void run_plan() {
    systole_schedule_start(schedule_);
    systole_schedule_wait(schedule_);
  }

 private:
  const int me_;
  shmem_team_t team_ = SHMEM_TEAM_INVALID;
  std::vector<systole_request_t> requests_;
  systole_schedule_t schedule_ = nullptr;
};

}  // namespace bench
