// An object that is constructed before shmem_init, and whose destructor ends the PE's part.
#include "check.h"

namespace {

struct Session {
  Session() { shmem_init(); }
  ~Session() {
    static long one = 1;
    static long sum = 0;
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &one, 1);
    CHECK(sum == shmem_n_pes());
    shmem_finalize();
    checks_done();
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
};

struct Earlier {
  Earlier() = default;
  ~Earlier() { delete session; }
  Earlier(const Earlier&) = delete;
  Earlier& operator=(const Earlier&) = delete;

  Session* session = nullptr;
} earlier;

}  // namespace

int main() { earlier.session = new Session; }
