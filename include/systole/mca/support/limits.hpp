// The process's limits, checked before a network library starts. Those libraries abort, crash or
// hang when they run out of descriptors or address space.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include <systole/mca/support/services.hpp>

namespace systole::support {

struct Needs {
  const char* who;
  rlim_t descriptors;
  rlim_t address_space_mib;
  rlim_t file_size_mib = 0;
};

// Empty if there is room, or else the cause and the remedy. It raises the soft limit on descriptors
// as far as the job could need, since connections open on first use.
inline std::string make_room(const Needs& needs) {
  constexpr rlim_t kDescriptorsForPeer = 20;
  rlim_t needed = 0;
  for (rlim_t found = 0; found < needs.descriptors; ++needed) {
    found += fcntl(static_cast<int>(needed), F_GETFD) < 0 ? 1 : 0;
  }
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_max < needed) {
    return cat(needs.who, " needs a limit of ", needed, " open files, but the hard limit is ",
               limit.rlim_max, "; raise ulimit -Hn");
  }
  const rlim_t wanted = needed + kDescriptorsForPeer * static_cast<rlim_t>(services->job->n_pes);
  limit.rlim_cur = std::clamp(wanted, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);

  getrlimit(RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur < needs.file_size_mib << 20U) {
    return cat(needs.who, " makes files of up to ", needs.file_size_mib, " MiB; raise ulimit -f");
  }
  const size_t bytes = needs.address_space_mib << 20U;
  void* trial = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (trial == MAP_FAILED) {
    return cat(needs.who, " needs ", needs.address_space_mib,
               " MiB of free address space; raise ulimit -v, or lower SHMEM_SYMMETRIC_SIZE");
  }
  munmap(trial, bytes);
  return {};
}

// To follow the cause of an error that may come of too little locked memory.
inline std::string lock_limit_hint() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY) return {};
  return cat("; locked memory is limited to ", limit.rlim_cur >> 10U,
             " KiB: raise ulimit -l to unlimited on all hosts, also for ssh and the batch system's "
             "daemons");
}

// For a library that pins its buffers for a network card. It raises the soft limit.
inline void demand_locked_memory(const char* who, size_t mib) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  // A trial, because a privileged process has no limit. It touches no page.
  const size_t bytes = mib << 20U;
  void* trial = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const bool fits = limit.rlim_cur >= bytes || mlock2(trial, bytes, MLOCK_ONFAULT) == 0;
  munmap(trial, bytes);
  if (!fits) fatal(who, " needs at least ", mib, " MiB of locked memory", lock_limit_hint());
}

inline void demand_room(const Needs& needs) {
  if (const std::string lack = make_room(needs); !lack.empty()) fatal(lack);
}

}  // namespace systole::support
