// A sum over all PEs, on ordinary vectors, that runs while the program does something else.
#include <shmem.h>

#include <cstdio>
#include <systole/coll.hpp>
#include <vector>

int main() {
  shmem_init();
  const std::vector<double> mine(1000, shmem_my_pe() + 1);
  std::vector<double> total(mine.size());

  systole::Request sum = systole::iallreduce(SHMEM_TEAM_WORLD, total, mine, systole::sum);
  long other_work = 0;
  while (!sum.test()) ++other_work;

  std::printf("sum %g, after %ld turns of other work\n", total.back(), other_work);
  shmem_finalize();
}
