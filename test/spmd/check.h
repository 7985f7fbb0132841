/* Checks for programs that run on several PEs, in C or C++. A failure ends the whole job. */
#ifndef SYSTOLE_TEST_CHECK_H
#define SYSTOLE_TEST_CHECK_H

#include <shmem.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static long checks_made;

__attribute__((noreturn, format(printf, 4, 5))) static inline void check_failed(
    const char* file, int line, const char* condition, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s:%d: failed: %s: ", file, line, condition);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(2);
}

/* CHECK_THAT(condition, printf arguments that describe the case) */
#define CHECK_THAT(condition, ...)                        \
  (__atomic_fetch_add(&checks_made, 1, __ATOMIC_RELAXED), \
   (condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", __func__)

/* main's result. The runner counts this line, so a PE that stops early does not pass. */
static inline int checks_done(void) {
  printf("%ld checks passed\n", checks_made);
  return checks_made > 0 ? 0 : 2;
}

#endif
