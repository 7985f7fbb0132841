// The benchmarks of packets, collectives and schedules, in MPI.
#include <mpi.h>

#include "contrib/bench/harness/sweep.hpp"
#include "contrib/bench/kinds/collectives.hpp"
#include "contrib/bench/kinds/two_sided.hpp"

namespace {

using namespace bench;

class MpiJob final : public Job {
 public:
  explicit MpiJob(const Choices& choices) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, choices.threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    MPI_Comm_free(&host);
    library = "MPI";
  }
  ~MpiJob() override { MPI_Finalize(); }

  double max(double value) override { return combined(value, MPI_MAX); }
  double sum(double value) override { return combined(value, MPI_SUM); }

 private:
  static double combined(double value, MPI_Op op) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return value;
  }
};

class MpiGroup {
 public:
  explicit MpiGroup(const ThreadShare& share) : me_(share.job.me), pes_(share.job.pes) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm_);
    MPI_Type_create_resized(MPI_DOUBLE, 0, kDestStride * sizeof(double), &spaced_);
    MPI_Type_commit(&spaced_);
  }
  ~MpiGroup() {
    for (MPI_Request& request : requests_) MPI_Request_free(&request);
    MPI_Type_free(&spaced_);
    MPI_Comm_free(&comm_);
  }

  void collective(Op op, const Call& call) {
    if (counts_.empty()) {
      counts_.assign(call.counts, call.counts + pes_);
      offsets_.assign(call.offsets, call.offsets + pes_);
    }
    double* dest = call.dest;
    double* source = call.source;
    const int n = static_cast<int>(call.count);
    const int* counts = counts_.data();
    const int* offsets = offsets_.data();
    MPI_Datatype type = MPI_DOUBLE;
    switch (op) {
      case Op::kWaitAll:
      case Op::kBarrier: MPI_Barrier(comm_); break;
      case Op::kBroadcast:
        MPI_Bcast(me_ == call.root ? source : dest, n, type, call.root, comm_);
        break;
      case Op::kScatter: MPI_Scatter(source, n, type, dest, n, type, call.root, comm_); break;
      case Op::kGather: MPI_Gather(source, n, type, dest, n, type, call.root, comm_); break;
      case Op::kAllgather: MPI_Allgather(source, n, type, dest, n, type, comm_); break;
      case Op::kAllgatherv:
        MPI_Allgatherv(source, counts[me_], type, dest, counts, offsets, type, comm_);
        break;
      case Op::kAlltoall: MPI_Alltoall(source, n, type, dest, n, type, comm_); break;
      case Op::kAlltoalls: MPI_Alltoall(source, n, type, dest, n, spaced_, comm_); break;
      case Op::kAlltoallv:
        MPI_Alltoallv(source, counts, offsets, type, dest, counts, offsets, type, comm_);
        break;
      case Op::kReduce: MPI_Reduce(source, dest, n, type, MPI_SUM, call.root, comm_); break;
      case Op::kAllreduce: MPI_Allreduce(source, dest, n, type, MPI_SUM, comm_); break;
      case Op::kInscan: MPI_Scan(source, dest, n, type, MPI_SUM, comm_); break;
      case Op::kExscan: MPI_Exscan(source, dest, n, type, MPI_SUM, comm_); break;
    }
  }

  void send(const double* source, size_t count, int pe) {
    MPI_Send(source, static_cast<int>(count), MPI_DOUBLE, pe, 0, comm_);
  }
  void recv(double* dest, size_t count, int pe) {
    MPI_Recv(dest, static_cast<int>(count), MPI_DOUBLE, pe, 0, comm_, MPI_STATUS_IGNORE);
  }
  void start_send(const double* source, size_t count, int pe) {
    MPI_Isend(source, static_cast<int>(count), MPI_DOUBLE, pe, 0, comm_, &requests_.emplace_back());
  }
  void start_recv(double* dest, size_t count, int pe) {
    MPI_Irecv(dest, static_cast<int>(count), MPI_DOUBLE, pe, 0, comm_, &requests_.emplace_back());
  }
  void wait_all() {
    complete();
    requests_.clear();
  }

  // Persistent requests, with a derived type only where the runs have gaps.
  void plan(const std::vector<Item>& items) {
    for (const Item& item : items) {
      MPI_Datatype type = MPI_DOUBLE;
      int count = static_cast<int>(item.length);
      if (item.runs > 1) {
        MPI_Type_vector(static_cast<int>(item.runs), count, static_cast<int>(item.pitch), type,
                        &type);
        MPI_Type_commit(&type);
        count = 1;
      }
      MPI_Request* request = &requests_.emplace_back();
      item.sends ? MPI_Send_init(item.buffer, count, type, item.peer, 0, comm_, request)
                 : MPI_Recv_init(item.buffer, count, type, item.peer, 0, comm_, request);
      if (item.runs > 1) MPI_Type_free(&type);
    }
  }
  void run_plan() {
    MPI_Startall(static_cast<int>(requests_.size()), requests_.data());
    complete();
  }

 private:
  void complete() {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  }

  const int me_;
  const int pes_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Datatype spaced_ = MPI_DATATYPE_NULL;
  std::vector<int> counts_;
  std::vector<int> offsets_;
  std::vector<MPI_Request> requests_;
};

}  // namespace

int main(int argc, char** argv) {
  const Command command(argc, argv, "usage: mpirun -n PES mpi [OPTION]...");
  MpiJob job(command.choices);
  Benchmarks list;
  add_packets<MpiGroup>(list, Memory::kPrivate);
  // MPI has nothing like wait_all.
  for (auto op = static_cast<size_t>(Op::kBarrier); op < kOps.size(); ++op) {
    list.push_back(collective<MpiGroup>(static_cast<Op>(op), Memory::kPrivate));
  }
  add_schedules<MpiGroup>(list, Memory::kPrivate);
  return command.run(job, list);
}
