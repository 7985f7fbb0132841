/* Blocking and nonblocking collectives, on any OpenSHMEM team and any memory.
 *
 * All members start a team's collectives in the same order, OpenSHMEM's included, and one thread
 * at a time does so. Any number may be in flight. Buffers, and arrays of counts and offsets, belong
 * to an operation until it is complete. A bad argument ends the job with a message. */
#ifndef SYSTOLE_COLL_H
#define SYSTOLE_COLL_H

#include <systole/request.h>
#include <systole/shmem/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The root returns when all have arrived. The others do not wait. */
void systole_wait_all(shmem_team_t team, int root);
systole_request_t systole_iwait_all(shmem_team_t team, int root);

/* Like shmem_team_sync: it does not complete puts. */
void systole_barrier(shmem_team_t team);
systole_request_t systole_ibarrier(shmem_team_t team);

/* `bytes` is one member's part. A buffer that only the root uses may be NULL elsewhere. These work
 * in place when this PE's own part has the same address in source and dest. */
void systole_broadcast(shmem_team_t team, void* dest, const void* source, size_t bytes, int root);
systole_request_t systole_ibroadcast(shmem_team_t team, void* dest, const void* source,
                                     size_t bytes, int root);
void systole_scatter(shmem_team_t team, void* dest, const void* source, size_t bytes, int root);
systole_request_t systole_iscatter(shmem_team_t team, void* dest, const void* source, size_t bytes,
                                   int root);
void systole_gather(shmem_team_t team, void* dest, const void* source, size_t bytes, int root);
systole_request_t systole_igather(shmem_team_t team, void* dest, const void* source, size_t bytes,
                                  int root);
void systole_allgather(shmem_team_t team, void* dest, const void* source, size_t bytes);
systole_request_t systole_iallgather(shmem_team_t team, void* dest, const void* source,
                                     size_t bytes);

/* Member r gives counts[r] elements, which land at offsets[r]. NULL offsets packs them. */
void systole_allgatherv(shmem_team_t team, void* dest, const size_t* counts, const size_t* offsets,
                        const void* source, size_t element_size);
systole_request_t systole_iallgatherv(shmem_team_t team, void* dest, const size_t* counts,
                                      const size_t* offsets, const void* source,
                                      size_t element_size);

/* Part r of the source goes to member r. None of these works in place. */
void systole_alltoall(shmem_team_t team, void* dest, const void* source, size_t bytes);
systole_request_t systole_ialltoall(shmem_team_t team, void* dest, const void* source,
                                    size_t bytes);
/* Parts of `count` elements, which lie a stride apart, as in shmem_alltoalls. */
void systole_alltoalls(shmem_team_t team, void* dest, const void* source, size_t dest_stride,
                       size_t source_stride, size_t count, size_t element_size);
systole_request_t systole_ialltoalls(shmem_team_t team, void* dest, const void* source,
                                     size_t dest_stride, size_t source_stride, size_t count,
                                     size_t element_size);
/* Unequal parts; counts and offsets are in elements. NULL offsets packs them. */
void systole_alltoallv(shmem_team_t team, void* dest, const size_t* dest_counts,
                       const size_t* dest_offsets, const void* source, const size_t* source_counts,
                       const size_t* source_offsets, size_t element_size);
systole_request_t systole_ialltoallv(shmem_team_t team, void* dest, const size_t* dest_counts,
                                     const size_t* dest_offsets, const void* source,
                                     const size_t* source_counts, const size_t* source_offsets,
                                     size_t element_size);

/* Element by element. dest may be source. */
void systole_reduce(shmem_team_t team, void* dest, const void* source, size_t count,
                    systole_type_t type, systole_reduction_t reduction, int root);
systole_request_t systole_ireduce(shmem_team_t team, void* dest, const void* source, size_t count,
                                  systole_type_t type, systole_reduction_t reduction, int root);
void systole_allreduce(shmem_team_t team, void* dest, const void* source, size_t count,
                       systole_type_t type, systole_reduction_t reduction);
systole_request_t systole_iallreduce(shmem_team_t team, void* dest, const void* source,
                                     size_t count, systole_type_t type,
                                     systole_reduction_t reduction);
void systole_inscan(shmem_team_t team, void* dest, const void* source, size_t count,
                    systole_type_t type, systole_reduction_t reduction);
systole_request_t systole_iinscan(shmem_team_t team, void* dest, const void* source, size_t count,
                                  systole_type_t type, systole_reduction_t reduction);
/* Rank 0 gets the operator's identity: 0 for a sum, the type's largest value for a minimum. */
void systole_exscan(shmem_team_t team, void* dest, const void* source, size_t count,
                    systole_type_t type, systole_reduction_t reduction);
systole_request_t systole_iexscan(shmem_team_t team, void* dest, const void* source, size_t count,
                                  systole_type_t type, systole_reduction_t reduction);

/* An operator of the program's own. It must be associative, and need not be commutative: values are
 * combined in rank order. `combine` sets left[i] = left[i] OP right[i] for `count` elements, on the
 * calling thread, and must not call Systole. */
typedef struct systole_operator {
  void (*combine)(void* left, const void* right, size_t count, void* user);
  size_t element_size;
  void* user;
} systole_operator_t;

/* For host memory. dest may be source. An allreduce gives the same bits on every member. */
void systole_reduce_with(shmem_team_t team, void* dest, const void* source, size_t count,
                         systole_operator_t op, int root);
void systole_allreduce_with(shmem_team_t team, void* dest, const void* source, size_t count,
                            systole_operator_t op);
void systole_inscan_with(shmem_team_t team, void* dest, const void* source, size_t count,
                         systole_operator_t op);
/* Rank 0's dest stays as it is. */
void systole_exscan_with(shmem_team_t team, void* dest, const void* source, size_t count,
                         systole_operator_t op);

/* Operators on SYSTOLE_LOCATED(T), where `type` names the real or integer type T. Of equal values,
 * that with the lower location wins. A NaN loses to any number. */
#define SYSTOLE_LOCATED(T) \
  struct {                 \
    T value;               \
    int64_t location;      \
  }
systole_operator_t systole_minloc(systole_type_t type);
systole_operator_t systole_maxloc(systole_type_t type);

/* Borrows a buffer that the team's collectives can use without an extra copy. Not collective. It
 * goes back through systole_return_buffer, or when the team is destroyed. */
void* systole_borrow_buffer(shmem_team_t team, size_t bytes);
void systole_return_buffer(shmem_team_t team, void* buffer);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
