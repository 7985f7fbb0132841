/* flood COUNT BYTES [SENDER]: two PEs, or only the one named, start all their sends before the
 * other starts its receives. */
#include <systole/channel.h>

#include "check.h"

int main(int argc, char** argv) {
  shmem_init();
  const int me = shmem_my_pe();
  const size_t count = strtoul(argv[1], NULL, 10), bytes = strtoul(argv[2], NULL, 10);
  const size_t sends = argc < 4 || strtol(argv[3], NULL, 10) == me ? count : 0;
  const size_t receives = argc < 4 || sends == 0 ? count : 0;
  char *source = calloc(count, bytes), *dest = calloc(count, bytes);
  systole_request_t* requests = calloc(2 * count, sizeof(systole_request_t));
  for (size_t i = 0; i < sends; i++) {
    source[(i + 1) * bytes - 1] = (char)(i % 100 + 1);
    requests[i] = systole_isend(SHMEM_TEAM_WORLD, &source[i * bytes], bytes, 1 - me, i);
  }
  shmem_barrier_all();
  for (size_t i = 0; i < receives; i++)
    requests[sends + i] = systole_irecv(SHMEM_TEAM_WORLD, &dest[i * bytes], bytes, 1 - me, i, NULL);
  for (size_t i = 0; i < sends + receives; i++) systole_wait(&requests[i]);
  for (size_t i = 0; i < receives; i++) CHECK(dest[(i + 1) * bytes - 1] == (char)(i % 100 + 1));
  free(requests);
  free(source);
  free(dest);
  shmem_finalize();
  return checks_done();
}
