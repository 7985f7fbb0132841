#include "runtime/tools/oshrun/limits.hpp"

#include <algorithm>
#include <thread>

#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {
namespace {

// Raises the soft limit towards `wanted`, and returns the limit as it was.
rlimit demand_descriptors(size_t n_pes, rlim_t needed, rlim_t wanted) {
  rlimit given{};
  checked(getrlimit(RLIMIT_NOFILE, &given), "get the limit on open files");
  if (given.rlim_max < needed) {
    throw Error(std::to_string(n_pes) + (n_pes == 1 ? " PE needs " : " PEs need ") +
                std::to_string(needed) + " open files, but the hard limit is " +
                std::to_string(given.rlim_max) + "; raise `ulimit -Hn` or run fewer PEs");
  }
  const rlimit raised{.rlim_cur = std::clamp(wanted, given.rlim_cur, given.rlim_max),
                      .rlim_max = given.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) != 0 && given.rlim_cur < needed) {
    checked(-1, "raise the limit on open files");
  }
  return given;
}

void demand_mib(int resource, rlim_t mib, const char* what, const char* option) {
  if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur < mib << 20U) {
    throw Error("the launcher needs " + std::to_string(mib) + " MiB " + what + "; raise `ulimit " +
                option + "`");
  }
}

}  // namespace

rlimit make_room_for_pes(size_t n_pes) {
  // With less, a thread that forwards output can run out, and could not say so.
  demand_mib(RLIMIT_AS, 32, "of address space", "-v");
  constexpr rlim_t kOwnDescriptors = 20;
  // All the way, as we do not know how many descriptors we inherited.
  return demand_descriptors(n_pes, 2 * n_pes + kOwnDescriptors, RLIM_INFINITY);
}

void make_room_for_launcher(const Layout& layout) {
  const auto descriptors_for = [](size_t pes) -> rlim_t { return 5 * pes + 40; };
  const size_t most_here = other_host(layout.hosts) ? 1 : layout.n_pes.value_or(1);
  // Given no hosts, the launcher may find some: in a batch system, or in a hostfile of its own.
  const size_t cpus = std::max(std::thread::hardware_concurrency(), 1U);
  const size_t here = layout.hosts.all().empty() ? std::min(most_here, cpus) : most_here;
  // Not all the way: the PEs inherit this one.
  demand_descriptors(here, descriptors_for(here), 2 * descriptors_for(most_here));
  demand_mib(RLIMIT_AS, 256, "of address space", "-v");
  demand_mib(RLIMIT_FSIZE, 8, "for a file", "-f");
}

}  // namespace systole::oshrun
