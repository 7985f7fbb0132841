/* The copy that a module must use to store a put's data. */
#ifndef SYSTOLE_MCA_COPY_H
#define SYSTOLE_MCA_COPY_H

#include <string.h>

/* memmove, but with a single store for a single word. The C library stores a short word twice, and
 * the second store would undo what a peer that was waiting for the first did to it. */
static inline __attribute__((always_inline)) void systole_mca_copy(void* dest, const void* source,
                                                                   size_t bytes) {
  if (bytes == 8) {
    memmove(dest, source, 8);
  } else if (bytes == 4) {
    memmove(dest, source, 4);
  } else if (bytes == 2) {
    memmove(dest, source, 2);
  } else if (bytes != 0) {
    memmove(dest, source, bytes);
  }
}

#endif
