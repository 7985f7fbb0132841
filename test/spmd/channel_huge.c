/* One packet from PE 0 to PE 1 whose size does not fit in 32 bits. */
#include <systole/channel.h>

#include "check.h"

/* Writing every byte would take longer than sending them. A prime keeps the marks from lining up
 * with the pieces in which the packet may travel. */
static const size_t kMarkEvery = 65521;

static unsigned char mark(size_t offset) { return 1 + offset / kMarkEvery % 251; }

int main(void) {
  const size_t bytes = ((size_t)1 << 32) + 4099;
  shmem_init();
  CHECK(shmem_n_pes() == 2);
  unsigned char* data = calloc(bytes + 1, 1);
  CHECK(data != NULL);

  if (shmem_my_pe() == 0) {
    for (size_t offset = 0; offset < bytes; offset += kMarkEvery) data[offset] = mark(offset);
    data[bytes - 1] = data[bytes] = 255;
    systole_send(SHMEM_TEAM_WORLD, data, bytes, 1, 0);
  } else {
    const size_t received = systole_recv(SHMEM_TEAM_WORLD, data, bytes + 1, 0, 0);
    CHECK_THAT(received == bytes, "%zu bytes", received);
    for (size_t offset = 0; offset < bytes; offset += kMarkEvery) {
      CHECK_THAT(data[offset] == mark(offset) && data[offset + 1] == 0, "at %zu", offset);
    }
    CHECK(data[bytes - 1] == 255 && data[bytes] == 0);
  }
  free(data);
  shmem_finalize();
  return checks_done();
}
