/* The element types and operators of reductions. The numbers are part of the binary interface. */
#ifndef SYSTOLE_TYPES_H
#define SYSTOLE_TYPES_H

#include <stddef.h>

#define SYSTOLE_EXPORT __attribute__((visibility("default")))

typedef enum systole_type {
  SYSTOLE_INT8,
  SYSTOLE_UINT8,
  SYSTOLE_INT16,
  SYSTOLE_UINT16,
  SYSTOLE_INT32,
  SYSTOLE_UINT32,
  SYSTOLE_INT64,
  SYSTOLE_UINT64,
  SYSTOLE_FLOAT,
  SYSTOLE_DOUBLE,
  SYSTOLE_LONG_DOUBLE,
  SYSTOLE_COMPLEX_FLOAT,
  SYSTOLE_COMPLEX_DOUBLE,
  SYSTOLE_HALF, /* IEEE 754's binary16, as in CUDA's __half */
  SYSTOLE_BFLOAT16
} systole_type_t;

typedef enum systole_reduction {
  SYSTOLE_SUM,
  SYSTOLE_PROD,
  SYSTOLE_MIN, /* not for complex types */
  SYSTOLE_MAX,
  SYSTOLE_AND, /* bitwise: integer types only */
  SYSTOLE_OR,
  SYSTOLE_XOR
} systole_reduction_t;

/* The size of one element, or 0 for a number that names no type. */
static inline size_t systole_type_size(int type) {
  switch (type) {
    case SYSTOLE_INT8:
    case SYSTOLE_UINT8: return 1;
    case SYSTOLE_INT16:
    case SYSTOLE_UINT16:
    case SYSTOLE_HALF:
    case SYSTOLE_BFLOAT16: return 2;
    case SYSTOLE_INT32:
    case SYSTOLE_UINT32:
    case SYSTOLE_FLOAT: return 4;
    case SYSTOLE_INT64:
    case SYSTOLE_UINT64:
    case SYSTOLE_DOUBLE:
    case SYSTOLE_COMPLEX_FLOAT: return 8;
    case SYSTOLE_LONG_DOUBLE: return sizeof(long double);
    case SYSTOLE_COMPLEX_DOUBLE: return 2 * sizeof(double);
    default: return 0;
  }
}

/* Whether the operator is defined on the type. */
static inline int systole_reduction_valid(int reduction, int type) {
  if (type < SYSTOLE_INT8 || reduction < SYSTOLE_SUM) return 0;
  if (type == SYSTOLE_HALF || type == SYSTOLE_BFLOAT16) return reduction <= SYSTOLE_MAX;
  if (reduction <= SYSTOLE_PROD) return type <= SYSTOLE_COMPLEX_DOUBLE;
  if (reduction <= SYSTOLE_MAX) return type <= SYSTOLE_LONG_DOUBLE;
  return reduction <= SYSTOLE_XOR && type <= SYSTOLE_UINT64;
}

#endif
