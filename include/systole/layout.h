/* Which bytes of a buffer a transfer takes, and in what order. systole/schedule.h makes them. */
#ifndef SYSTOLE_LAYOUT_H
#define SYSTOLE_LAYOUT_H

#include <stddef.h>

#define SYSTOLE_LAYOUT_LOOPS 3

/* Runs of `bytes` bytes, which start at buffer + offset + i * pitch[0] + j * pitch[1] + k *
 * pitch[2] for i < count[0], j < count[1] and k < count[2]; i changes fastest. An unused loop has a
 * count of 1. Pitches are in bytes, and may be negative. The fields of an indexed layout are
 * private. */
typedef struct systole_layout {
  ptrdiff_t offset;
  size_t bytes;
  size_t count[SYSTOLE_LAYOUT_LOOPS];
  ptrdiff_t pitch[SYSTOLE_LAYOUT_LOOPS];
} systole_layout_t;

/* The bytes in all its runs. */
static inline size_t systole_layout_size(const systole_layout_t* layout) {
  return layout->bytes * layout->count[0] * layout->count[1] * layout->count[2];
}

#endif
