#include "runtime/host/placement.hpp"

#include <sched.h>

namespace systole {

void take_turn_of_cpus(int rank_on_host) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) return;
  int cpu = 0;
  for (int skip = rank_on_host % CPU_COUNT(&allowed); !CPU_ISSET(cpu, &allowed) || skip-- > 0;)
    ++cpu;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  if (sched_setaffinity(0, sizeof one, &one) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace systole
