/* Preloaded into an application, to see that it notices a wrong result. FAULT=N spoils one element
 * in the N-th call of dgemm or of an FFTW plan. FAULT=sign swaps FFTW's directions, which a round
 * trip cannot show. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(function) ((__typeof__(function)*)dlsym(RTLD_NEXT, #function))

static const char* fault(void) {
  const char* text = getenv("FAULT");
  return text != NULL ? text : "";
}

static void spoil_if_due(double* element) {
  static _Atomic long calls;
  if (++calls == strtol(fault(), NULL, 10)) *element += 1e-4;
}

void* fftw_plan_many_dft(int rank, const int* n, int count, void* in, const int* in_embed,
                         int in_stride, int in_distance, void* out, const int* out_embed,
                         int out_stride, int out_distance, int sign, unsigned flags) {
  return NEXT(fftw_plan_many_dft)(rank, n, count, in, in_embed, in_stride, in_distance, out,
                                  out_embed, out_stride, out_distance,
                                  strcmp(fault(), "sign") == 0 ? -sign : sign, flags);
}

void fftw_execute_dft(void* plan, void* in, void* out) {
  NEXT(fftw_execute_dft)(plan, in, out);
  spoil_if_due(out);
}

void cblas_dgemm(int order, int a_way, int b_way, int m, int n, int k, double alpha,
                 const double* a, int lda, const double* b, int ldb, double beta, double* c,
                 int ldc) {
  NEXT(cblas_dgemm)(order, a_way, b_way, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
  spoil_if_due(c);
}
