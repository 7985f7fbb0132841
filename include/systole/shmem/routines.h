/* Declares every routine of OpenSHMEM 1.6. shmem.h and pshmem.h each include this once, with
 * SYSTOLE_NAME(x) giving x or its profiling name. The typed routines are listed in tables.h. */

#include <systole/shmem/tables.h>

#ifndef SYSTOLE_NAME
#define SYSTOLE_NAME(name) name
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Set-up, exit and queries */
SYSTOLE_API void SYSTOLE_NAME(shmem_init)(void);
SYSTOLE_API int SYSTOLE_NAME(shmem_init_thread)(int requested, int* provided);
SYSTOLE_API void SYSTOLE_NAME(shmem_finalize)(void);
SYSTOLE_API __attribute__((__noreturn__)) void SYSTOLE_NAME(shmem_global_exit)(int status);
SYSTOLE_API void SYSTOLE_NAME(shmem_query_initialized)(int* initialized);
SYSTOLE_API void SYSTOLE_NAME(shmem_query_thread)(int* provided);
SYSTOLE_API int SYSTOLE_NAME(shmem_my_pe)(void);
SYSTOLE_API int SYSTOLE_NAME(shmem_n_pes)(void);
SYSTOLE_API int SYSTOLE_NAME(shmem_pe_accessible)(int pe);
SYSTOLE_API int SYSTOLE_NAME(shmem_addr_accessible)(const void* addr, int pe);
SYSTOLE_API void* SYSTOLE_NAME(shmem_ptr)(const void* dest, int pe);
SYSTOLE_API void SYSTOLE_NAME(shmem_info_get_version)(int* major, int* minor);
SYSTOLE_API void SYSTOLE_NAME(shmem_info_get_name)(char* name);
SYSTOLE_API void SYSTOLE_NAME(shmem_pcontrol)(int level, ...);

/* The symmetric heap */
SYSTOLE_API void* SYSTOLE_NAME(shmem_malloc)(size_t size);
SYSTOLE_API void* SYSTOLE_NAME(shmem_malloc_with_hints)(size_t size, long hints);
SYSTOLE_API void* SYSTOLE_NAME(shmem_calloc)(size_t count, size_t size);
SYSTOLE_API void* SYSTOLE_NAME(shmem_align)(size_t alignment, size_t size);
SYSTOLE_API void* SYSTOLE_NAME(shmem_realloc)(void* ptr, size_t size);
SYSTOLE_API void SYSTOLE_NAME(shmem_free)(void* ptr);

/* Teams */
SYSTOLE_API int SYSTOLE_NAME(shmem_team_my_pe)(shmem_team_t team);
SYSTOLE_API int SYSTOLE_NAME(shmem_team_n_pes)(shmem_team_t team);
SYSTOLE_API int SYSTOLE_NAME(shmem_team_get_config)(shmem_team_t team, long config_mask,
                                                    shmem_team_config_t* config);
SYSTOLE_API int SYSTOLE_NAME(shmem_team_translate_pe)(shmem_team_t src_team, int src_pe,
                                                      shmem_team_t dest_team);
SYSTOLE_API int SYSTOLE_NAME(shmem_team_split_strided)(shmem_team_t parent_team, int start,
                                                       int stride, int size,
                                                       const shmem_team_config_t* config,
                                                       long config_mask, shmem_team_t* new_team);
SYSTOLE_API int SYSTOLE_NAME(shmem_team_split_2d)(shmem_team_t parent_team, int xrange,
                                                  const shmem_team_config_t* xaxis_config,
                                                  long xaxis_mask, shmem_team_t* xaxis_team,
                                                  const shmem_team_config_t* yaxis_config,
                                                  long yaxis_mask, shmem_team_t* yaxis_team);
SYSTOLE_API void SYSTOLE_NAME(shmem_team_destroy)(shmem_team_t team);
SYSTOLE_API void* SYSTOLE_NAME(shmem_team_ptr)(shmem_team_t team, const void* dest, int pe);

/* Contexts */
SYSTOLE_API int SYSTOLE_NAME(shmem_ctx_create)(long options, shmem_ctx_t* ctx);
SYSTOLE_API int SYSTOLE_NAME(shmem_team_create_ctx)(shmem_team_t team, long options,
                                                    shmem_ctx_t* ctx);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_destroy)(shmem_ctx_t ctx);
SYSTOLE_API int SYSTOLE_NAME(shmem_ctx_get_team)(shmem_ctx_t ctx, shmem_team_t* team);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_session_start)(shmem_ctx_t ctx, long options,
                                                       const shmem_ctx_session_config_t* config,
                                                       long config_mask);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_session_stop)(shmem_ctx_t ctx);

/* Signals */
SYSTOLE_API void SYSTOLE_NAME(shmem_signal_add)(uint64_t* sig_addr, uint64_t signal, int pe);
SYSTOLE_API void SYSTOLE_NAME(shmem_signal_set)(uint64_t* sig_addr, uint64_t signal, int pe);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_signal_add)(shmem_ctx_t ctx, uint64_t* sig_addr,
                                                    uint64_t signal, int pe);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_signal_set)(shmem_ctx_t ctx, uint64_t* sig_addr,
                                                    uint64_t signal, int pe);
SYSTOLE_API uint64_t SYSTOLE_NAME(shmem_signal_fetch)(const uint64_t* sig_addr);
SYSTOLE_API uint64_t SYSTOLE_NAME(shmem_signal_wait_until)(uint64_t* sig_addr, int cmp,
                                                           uint64_t cmp_value);

/* Ordering, barriers and locks */
SYSTOLE_API void SYSTOLE_NAME(shmem_fence)(void);
SYSTOLE_API void SYSTOLE_NAME(shmem_quiet)(void);
SYSTOLE_API void SYSTOLE_NAME(shmem_pe_quiet)(const int* target_pes, size_t npes);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_fence)(shmem_ctx_t ctx);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_quiet)(shmem_ctx_t ctx);
SYSTOLE_API void SYSTOLE_NAME(shmem_ctx_pe_quiet)(shmem_ctx_t ctx, const int* target_pes,
                                                  size_t npes);
SYSTOLE_API void SYSTOLE_NAME(shmem_barrier_all)(void);
SYSTOLE_API void SYSTOLE_NAME(shmem_sync_all)(void);
SYSTOLE_API int SYSTOLE_NAME(shmem_team_sync)(shmem_team_t team);
SYSTOLE_API void SYSTOLE_NAME(shmem_set_lock)(long* lock);
SYSTOLE_API int SYSTOLE_NAME(shmem_test_lock)(long* lock);
SYSTOLE_API void SYSTOLE_NAME(shmem_clear_lock)(long* lock);

/* Deprecated */
SYSTOLE_API void SYSTOLE_NAME(start_pes)(int npes);
SYSTOLE_API int SYSTOLE_NAME(_my_pe)(void);   /* NOLINT(*-reserved-*identifier) */
SYSTOLE_API int SYSTOLE_NAME(_num_pes)(void); /* NOLINT(*-reserved-*identifier) */
SYSTOLE_API void* SYSTOLE_NAME(shmalloc)(size_t size);
SYSTOLE_API void* SYSTOLE_NAME(shmemalign)(size_t alignment, size_t size);
SYSTOLE_API void* SYSTOLE_NAME(shrealloc)(void* ptr, size_t size);
SYSTOLE_API void SYSTOLE_NAME(shfree)(void* ptr);
SYSTOLE_API void SYSTOLE_NAME(shmem_barrier)(int PE_start, int logPE_stride, int PE_size,
                                             long* pSync);
SYSTOLE_API void SYSTOLE_NAME(shmem_sync)(int PE_start, int logPE_stride, int PE_size, long* pSync);
SYSTOLE_API void SYSTOLE_NAME(shmem_wait)(long* ivar, long cmp_value);
SYSTOLE_API void SYSTOLE_NAME(shmem_wait_until)(long* ivar, int cmp, long cmp_value);

/* The typed routines */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists */
#define SYSTOLE_DECLARE(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS) \
  SYSTOLE_API R SYSTOLE_NAME(shmem_##NAME) PARAMETERS;
#define SYSTOLE_DECLARE_WITH_CTX(R, NAME, GENERIC, T, PARAMETERS, ARGUMENTS) \
  SYSTOLE_API R SYSTOLE_NAME(shmem_##NAME) PARAMETERS;                       \
  SYSTOLE_API R SYSTOLE_NAME(shmem_ctx_##NAME)(shmem_ctx_t ctx, SYSTOLE_UNPAREN PARAMETERS);

/* NOLINTEND(bugprone-macro-parentheses) */

SYSTOLE_ALL_RMA(SYSTOLE_DECLARE_WITH_CTX)
SYSTOLE_ALL_AMO(SYSTOLE_DECLARE_WITH_CTX)
SYSTOLE_ALL_OLD_AMO(SYSTOLE_DECLARE)
SYSTOLE_ALL_WAIT(SYSTOLE_DECLARE)
SYSTOLE_ALL_TEAM(SYSTOLE_DECLARE)
SYSTOLE_ALL_ACTIVE(SYSTOLE_DECLARE)

#ifdef __cplusplus
}
#endif

#undef SYSTOLE_DECLARE
#undef SYSTOLE_DECLARE_WITH_CTX
#undef SYSTOLE_NAME
