// The checks of arguments that all the public interfaces share.
#pragma once

#include "framework/diag/messages.hpp"
#include "runtime/core/process.hpp"

namespace systole {

// count * size, or a number that no segment holds.
[[gnu::always_inline]] inline size_t saturated(size_t count, size_t size) {
  size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void out_of_range(const char* function,
                                                                const Team& team, int rank,
                                                                const char* what) {
  fail(function, what, " ", rank, " is out of range: the ",
       team.handle == SHMEM_TEAM_WORLD ? "job" : "team", " has PEs 0 to ", team.view.size - 1);
}

// Each of these ends the job, naming the function and the value, unless the argument is good.

// Returns the job's number for a rank of the team.
inline int check_pe(const char* function, const Team& team, int rank, const char* what = "PE") {
  if (rank < 0 || rank >= team.view.size) out_of_range(function, team, rank, what);
  return team.pe_of(rank);
}

inline void check_not_null(const char* function, const char* what, const void* address) {
  if (address == nullptr) [[unlikely]]
    fail(function, what, " is NULL");
}

}  // namespace systole
