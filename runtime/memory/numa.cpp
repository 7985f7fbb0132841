#include "runtime/memory/numa.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "framework/util/text.hpp"

namespace systole {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// -1 unless all the CPUs that this thread may use are on one node.
int only_node() {
  cpu_set_t allowed;
  unsigned node = 0;
  if (getcpu(nullptr, &node) != 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return -1;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) &&
        !exists(cat("/sys/devices/system/node/node", node, "/cpu", cpu)))
      return -1;
  }
  return static_cast<int>(node);
}

}  // namespace

void keep_on_own_node(std::span<const systole_mca_segment_t> segments) {
  constexpr size_t kNodes = 1024;
  constexpr size_t kBits = sizeof(long) * CHAR_BIT;
  using Nodes = std::array<unsigned long, kNodes / kBits>;
  Nodes allowed{};
  int policy = MPOL_DEFAULT;
  if (syscall(SYS_get_mempolicy, &policy, nullptr, 0, nullptr, 0) != 0 || policy != MPOL_DEFAULT ||
      syscall(SYS_get_mempolicy, nullptr, allowed.data(), kNodes, nullptr, MPOL_F_MEMS_ALLOWED) !=
          0 ||
      allowed == Nodes{1})
    return;
  const int node = only_node();
  if (node < 0) return;
  Nodes own{};
  own.at(static_cast<size_t>(node) / kBits) = 1UL << static_cast<size_t>(node) % kBits;
  // The policy of a shared mapping belongs to its file. Preferred, so that a full node is no error.
  for (const systole_mca_segment_t& segment : segments) {
    if (segment.writable != 0)
      syscall(SYS_mbind, segment.base, segment.size, MPOL_PREFERRED, own.data(), kNodes + 1, 0);
  }
}

}  // namespace systole
