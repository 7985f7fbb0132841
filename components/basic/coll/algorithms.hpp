// The named algorithms. Those with a `build` are schedules over channels, and serve any transport.
#pragma once

#include <array>
#include <string_view>

#include "builder.hpp"

namespace basic {

void build_linear(Builder& b);
void build_dissemination(Builder& b);
void build_knomial(Builder& b);
void build_scatter_allgather(Builder& b);
void build_ring(Builder& b);
void build_bruck(Builder& b);
void build_pairwise(Builder& b);
void build_recursive_doubling(Builder& b);
void build_reduce_scatter_allgather(Builder& b);
void build_two_level(Builder& b);

struct Algorithm {
  bool runs(int op) const { return (operations >> static_cast<unsigned>(op) & 1U) != 0; }

  std::string_view name;
  uint64_t operations;
  void (*build)(Builder&);
};

template <class... Op>
constexpr uint64_t ops(Op... op) {
  return ((uint64_t{1} << op) | ...);
}

constexpr uint64_t kAllOps = ops(SYSTOLE_COLL_N_OPS) - 1;

inline constexpr std::array<Algorithm, 13> kAlgorithms = {{
    {"flags", kAllOps & ~ops(SYSTOLE_COLL_ALLTOALLV), nullptr},
    {"direct", kAllOps & ~ops(SYSTOLE_COLL_WAIT_ALL, SYSTOLE_COLL_BARRIER, SYSTOLE_COLL_ALLTOALLV),
     nullptr},
    {"linear", ops(SYSTOLE_COLL_WAIT_ALL, SYSTOLE_COLL_SCATTER, SYSTOLE_COLL_GATHER), build_linear},
    {"dissemination", ops(SYSTOLE_COLL_BARRIER), build_dissemination},
    {"knomial", ops(SYSTOLE_COLL_BROADCAST, SYSTOLE_COLL_REDUCE, SYSTOLE_COLL_ALLREDUCE),
     build_knomial},
    {"scatter_allgather", ops(SYSTOLE_COLL_BROADCAST), build_scatter_allgather},
    {"ring", ops(SYSTOLE_COLL_ALLGATHER, SYSTOLE_COLL_ALLGATHERV, SYSTOLE_COLL_ALLREDUCE),
     build_ring},
    {"bruck", ops(SYSTOLE_COLL_ALLGATHER, SYSTOLE_COLL_ALLTOALL), build_bruck},
    {"pairwise",
     ops(SYSTOLE_COLL_ALLGATHER, SYSTOLE_COLL_ALLGATHERV, SYSTOLE_COLL_ALLTOALL,
         SYSTOLE_COLL_ALLTOALLS, SYSTOLE_COLL_ALLTOALLV),
     build_pairwise},
    {"recursive_doubling", ops(SYSTOLE_COLL_ALLREDUCE, SYSTOLE_COLL_INSCAN, SYSTOLE_COLL_EXSCAN),
     build_recursive_doubling},
    {"reduce_scatter_allgather", ops(SYSTOLE_COLL_ALLREDUCE), build_reduce_scatter_allgather},
    {"two_level",
     ops(SYSTOLE_COLL_BARRIER, SYSTOLE_COLL_BROADCAST, SYSTOLE_COLL_ALLGATHER, SYSTOLE_COLL_REDUCE,
         SYSTOLE_COLL_ALLREDUCE),
     build_two_level},
    {"tree", ops(SYSTOLE_COLL_BARRIER, SYSTOLE_COLL_REDUCE, SYSTOLE_COLL_ALLREDUCE), nullptr},
}};

inline constexpr const Algorithm& kFlags = kAlgorithms[0];
inline constexpr const Algorithm& kDirect = kAlgorithms[1];
inline constexpr const Algorithm& kDissemination = kAlgorithms[3];
inline constexpr const Algorithm& kBruck = kAlgorithms[7];
inline constexpr const Algorithm& kTwoLevel = kAlgorithms[11];
inline constexpr const Algorithm& kTree = kAlgorithms[12];

}  // namespace basic
