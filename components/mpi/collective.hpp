// One request of the coll framework, as the MPI requests that carry it out.
#pragma once

#include <systole/mca/coll.h>

#include <list>
#include <vector>

#include "types.hpp"

namespace mpi {

class Collective : Pinned {
 public:
  // Starts it.
  Collective(systole_coll_request_t& request, MPI_Comm comm, const Reductions& reductions);

  // MPI does not say. So this holds for as long as a slow network would need, which on the member
  // that came last covers the whole transfer.
  bool may_be_moving() const { return Clock::now() - started_ < 100ns * bytes_in_all; }
  // Completes the request if MPI is done with it, and says so.
  bool finish();

  size_t bytes_in_all;  // at most, that this PE sends and receives

 private:
  // So many of a datatype.
  struct Shape {
    int count;
    MPI_Datatype type;
  };

  // The arrays of one side of MPI_Ialltoallw or MPI_Iallgatherv.
  struct Side {
    std::vector<int> counts;
    std::vector<int> offsets;
    std::vector<MPI_Datatype> types;
  };

  void wait_all();
  void barrier();
  void move_blocks();
  void allgatherv();
  void alltoallv();
  void broadcast(char* data, size_t bytes, int root);
  void combine(const Reductions& reductions);
  void copy_elements(char* to, size_t to_stride, const char* from, size_t from_stride) const;
  void unstage() const;

  Shape bytes(size_t count, size_t offset = 0);
  void add(Side& side, size_t offset, size_t count, size_t shift = 0);

  MPI_Request* next() { return &pending_.emplace_back(MPI_REQUEST_NULL); }
  void check_step(int code) const;
  uint64_t signature() const {
    return services->job->signed_collectives != 0 ? request_.signature : 0;
  }

  systole_coll_request_t& request_;
  MPI_Comm comm_;
  size_t rank_;
  size_t size_;
  char* dest_;
  const char* source_;
  // MPI may use all of these until the end.
  std::vector<MPI_Request> pending_;
  std::list<Datatype> types_;
  Side sent_;
  Side received_;
  std::vector<char> staged_;
  std::array<uint64_t, 2> signatures_{};  // of a barrier: the largest, and the largest complement

  Clock::time_point started_ = Clock::now();
  int error_ = MPI_SUCCESS;
  Clock::time_point failed_;
};

}  // namespace mpi
