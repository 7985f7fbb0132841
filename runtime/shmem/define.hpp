// How the library's routines get their names.
#pragma once

#define SYSTOLE_NO_GENERICS
#define SYSTOLE_NO_INLINE
#include <pshmem.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists

// Starts the definition of pNAME, and makes NAME a weak alias of it that a profiler can replace.
#define SYSTOLE_ROUTINE(R, NAME, PARAMETERS)                            \
  extern "C" R NAME PARAMETERS __attribute__((weak, alias("p" #NAME))); \
  extern "C" R p##NAME PARAMETERS

// For the tables: shmem_long_put(...) calls api::put<long>("shmem_long_put", ...).
#define SYSTOLE_DEFINE(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS)                              \
  SYSTOLE_ROUTINE(R, shmem_##NAME, PARAMETERS) {                                                \
    return static_cast<R>(systole::api::GENERIC<T>("shmem_" #NAME, SYSTOLE_UNPAREN ARGUMENTS)); \
  }

// The same with a context after the name, and the shmem_ctx_ form as well.
#define SYSTOLE_DEFINE_WITH_CTX(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS)                       \
  SYSTOLE_DEFINE(R, NAME, GENERIC, T, PARAMETERS, (SHMEM_CTX_DEFAULT, SYSTOLE_UNPAREN ARGUMENTS)) \
  SYSTOLE_DEFINE(R, ctx_##NAME, GENERIC, T, (shmem_ctx_t ctx, SYSTOLE_UNPAREN PARAMETERS),        \
                 (ctx, SYSTOLE_UNPAREN ARGUMENTS))

// NOLINTEND(bugprone-macro-parentheses)
