#include "reduce.hpp"

namespace basic {
namespace {

using namespace systole::support::reduce;

// The same loop, compiled for each instruction set.
#define INSTRUCTION_SET(NAME, ...)                                                               \
  struct NAME {                                                                                  \
    template <class T, size_t kReduction>                                                        \
    __VA_ARGS__ static void run(void* dest, const void* left, const void* right, size_t count) { \
      loop<T, kReduction>(dest, left, right, count);                                             \
    }                                                                                            \
  };

#ifdef __x86_64__
INSTRUCTION_SET(Avx2, [[gnu::target("avx2")]])
INSTRUCTION_SET(Avx512, [[gnu::target("avx512f,avx512bw,avx512dq")]])
#endif

const Table& best_table() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
    return kTable<Avx512>;
  if (__builtin_cpu_supports("avx2")) return kTable<Avx2>;
#endif
  return kTable<Baseline>;
}

}  // namespace

const Kernel* const kernels = best_table().data();

}  // namespace basic
