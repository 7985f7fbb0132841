// main returns with operations in flight. Static objects, which are destroyed next, hold their
// buffers and read their results.
#include <unistd.h>

#include <vector>

#include "check.h"

namespace {

constexpr size_t kBytes = size_t{8} << 20U;
long arrivals = 0;
char* target = nullptr;

struct Reader {
  Reader() = default;
  ~Reader() {
    CHECK(arrivals == shmem_n_pes() && target[kBytes - 1] == 7);
    checks_done();
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
} reader;

std::vector<char> source(kBytes, 7);

}  // namespace

int main() {
  shmem_init();
  target = static_cast<char*>(shmem_malloc(kBytes));
  if (shmem_my_pe() == 1) usleep(200000);
  for (int pe = 0; pe < shmem_n_pes(); ++pe) shmem_long_atomic_inc(&arrivals, pe);
  shmem_putmem_nbi(target, source.data(), kBytes, (shmem_my_pe() + 1) % shmem_n_pes());
}
