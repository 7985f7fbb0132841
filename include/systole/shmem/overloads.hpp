// The type-generic routines as C++ overloads. Included by shmem.h.
#ifndef SYSTOLE_SHMEM_OVERLOADS_HPP
#define SYSTOLE_SHMEM_OVERLOADS_HPP

// Some programs include shmem.h inside extern "C".
extern "C++" {

#include <complex>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists
#define SYSTOLE_OVERLOAD(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS) \
  inline R shmem_##GENERIC PARAMETERS { return shmem_##NAME ARGUMENTS; }
#define SYSTOLE_OVERLOAD_WITH_CTX(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS) \
  inline R shmem_##GENERIC PARAMETERS { return shmem_##NAME ARGUMENTS; }      \
  inline R shmem_##GENERIC(shmem_ctx_t ctx, SYSTOLE_UNPAREN PARAMETERS) {     \
    return shmem_ctx_##NAME(ctx, SYSTOLE_UNPAREN ARGUMENTS);                  \
  }

SYSTOLE_TYPES_RMA_DISTINCT(SYSTOLE_FNS_RMA, SYSTOLE_OVERLOAD_WITH_CTX)
SYSTOLE_TYPES_AMO_DISTINCT(SYSTOLE_FNS_AMO, SYSTOLE_OVERLOAD_WITH_CTX)
SYSTOLE_TYPES_EXTENDED_DISTINCT(SYSTOLE_FNS_EXTENDED, SYSTOLE_OVERLOAD_WITH_CTX)
SYSTOLE_TYPES_BITWISE_DISTINCT(SYSTOLE_FNS_BITWISE, SYSTOLE_OVERLOAD_WITH_CTX)
SYSTOLE_TYPES_AMO_DISTINCT(SYSTOLE_FNS_OLD_AMO, SYSTOLE_OVERLOAD)
SYSTOLE_TYPES_EXTENDED_DISTINCT(SYSTOLE_FNS_OLD_EXTENDED, SYSTOLE_OVERLOAD)

// The overload of shmem_wait_until for long is the deprecated C routine of that name.
SYSTOLE_FNS_WAIT_UNTIL(SYSTOLE_OVERLOAD, int, int)
SYSTOLE_FNS_WAIT_UNTIL(SYSTOLE_OVERLOAD, long long, longlong)
SYSTOLE_TYPES_UNSIGNED(SYSTOLE_FNS_WAIT_UNTIL, SYSTOLE_OVERLOAD)
SYSTOLE_TYPES_SHORT(SYSTOLE_FNS_WAIT_UNTIL, SYSTOLE_OVERLOAD)
SYSTOLE_TYPES_WAIT_DISTINCT(SYSTOLE_FNS_TEST, SYSTOLE_OVERLOAD)
SYSTOLE_TYPES_WAIT_DISTINCT(SYSTOLE_FNS_WAIT_SET, SYSTOLE_OVERLOAD)

SYSTOLE_TYPES_RMA_DISTINCT(SYSTOLE_FNS_MOVE, SYSTOLE_OVERLOAD)
SYSTOLE_TYPES_MASK_DISTINCT(SYSTOLE_FNS_MASK, SYSTOLE_OVERLOAD)
SYSTOLE_TYPES_RMA_DISTINCT(SYSTOLE_FNS_ORDER, SYSTOLE_OVERLOAD)
SYSTOLE_TYPES_SUM_DISTINCT(SYSTOLE_FNS_SUM, SYSTOLE_OVERLOAD)

// std::complex has the layout of C's complex types, and works wherever they do.
#define SYSTOLE_STD_COMPLEX(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS)                    \
  inline R shmem_##NAME PARAMETERS {                                                       \
    return shmem_##NAME(team, systole_c_complex(dest), systole_c_complex(source), nelems); \
  }                                                                                        \
  inline R shmem_##GENERIC PARAMETERS { return shmem_##NAME ARGUMENTS; }
#define SYSTOLE_OLD_STD_COMPLEX(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS)             \
  inline R shmem_##NAME PARAMETERS {                                                    \
    shmem_##NAME(systole_c_complex(dest), systole_c_complex(source), nreduce, PE_start, \
                 logPE_stride, PE_size, systole_c_complex(pWrk), pSync);                \
  }
#define SYSTOLE_FNS_STD_COMPLEX(REAL, N)                                                 \
  inline systole_##N##_t* systole_c_complex(const std::complex<REAL>* pointer) {         \
    return reinterpret_cast<systole_##N##_t*>(const_cast<std::complex<REAL>*>(pointer)); \
  }                                                                                      \
  SYSTOLE_FNS_SUM(SYSTOLE_STD_COMPLEX, std::complex<REAL>, N)                            \
  SYSTOLE_FNS_OLD_SUM(SYSTOLE_OLD_STD_COMPLEX, std::complex<REAL>, N)
SYSTOLE_FNS_STD_COMPLEX(float, complexf)
SYSTOLE_FNS_STD_COMPLEX(double, complexd)
// NOLINTEND(bugprone-macro-parentheses)

inline int shmem_sync(shmem_team_t team) { return shmem_team_sync(team); }
inline void shmem_signal_add(shmem_ctx_t ctx, uint64_t* sig_addr, uint64_t signal, int pe) {
  shmem_ctx_signal_add(ctx, sig_addr, signal, pe);
}
inline void shmem_signal_set(shmem_ctx_t ctx, uint64_t* sig_addr, uint64_t signal, int pe) {
  shmem_ctx_signal_set(ctx, sig_addr, signal, pe);
}
}

#endif
