/* The type-generic macros of C11. */
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wpointer-sign"

#include "generic_checks.h"

/* The macros name their first arguments more than once, but must evaluate them once. */
static void check_arguments_are_evaluated_once(void) {
  static int cells[3];
  int* next = cells;
  shmem_p(next++, 1, me);
  shmem_p(SHMEM_CTX_DEFAULT, next++, 2, me);
  shmem_quiet();
  CHECK(next == cells + 2 && cells[0] == 1 && cells[1] == 2 && cells[2] == 0);
}

int main(void) {
  shmem_init();
  check_generics();
  check_arguments_are_evaluated_once();
  shmem_finalize();
  return checks_done();
}
