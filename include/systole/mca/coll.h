/* The coll framework: nonblocking collectives. Chosen per team, operation and size.
 *
 * The members of a team dispatch the same requests in the same order, with their arguments already
 * checked. One thread at a time dispatches on a team; any thread may call progress. */
#ifndef SYSTOLE_MCA_COLL_H
#define SYSTOLE_MCA_COLL_H

#include <systole/mca/mca.h>

#define SYSTOLE_COLL_VERSION {sizeof(systole_coll_module_t), 1, 1}

/* A block is `count` elements. Where a buffer has a block for each member, they are in rank order.
 * "In place" means that this PE's own block has the same address in source and dest. */
typedef enum systole_coll_op {
  SYSTOLE_COLL_WAIT_ALL, /* the root waits for all; the others do not wait */
  SYSTOLE_COLL_BARRIER,
  SYSTOLE_COLL_BROADCAST,  /* may be in place at the root */
  SYSTOLE_COLL_SCATTER,    /* may be in place at the root */
  SYSTOLE_COLL_GATHER,     /* may be in place at the root */
  SYSTOLE_COLL_ALLGATHER,  /* may be in place */
  SYSTOLE_COLL_ALLGATHERV, /* by dest_counts and dest_offsets; may be in place */
  SYSTOLE_COLL_ALLTOALL,
  SYSTOLE_COLL_ALLTOALLS, /* elements lie dest_stride and source_stride apart */
  SYSTOLE_COLL_ALLTOALLV, /* by all four arrays */
  SYSTOLE_COLL_REDUCE,    /* this and the rest may be in place */
  SYSTOLE_COLL_ALLREDUCE,
  SYSTOLE_COLL_INSCAN,
  SYSTOLE_COLL_EXSCAN /* rank 0 gets the operator's identity */
} systole_coll_op_t;

#define SYSTOLE_COLL_N_OPS 14

/* The name of an operation in parameters and messages. */
static inline const char* systole_coll_op_name(int op) {
  static const char* const names[SYSTOLE_COLL_N_OPS] = {
      "wait_all", "barrier",   "broadcast", "scatter", "gather",    "allgather", "allgatherv",
      "alltoall", "alltoalls", "alltoallv", "reduce",  "allreduce", "inscan",    "exscan"};
  return names[op];
}

typedef struct systole_coll_team {
  uint64_t id; /* the same on all members; coll modules may use it as a channel context */
  int size;
  int rank;
  int start, stride;  /* rank r is PE start + r * stride, ... */
  const int* members; /* ... unless this lists them */
  void** state;       /* a component may keep a pointer in state[slot] */
} systole_coll_team_t;

static inline int systole_coll_team_pe(const systole_coll_team_t* team, int rank) {
  return team->members ? team->members[rank] : team->start + rank * team->stride;
}

/* The caller owns it until it is complete. done and callback work as in a channel request. */
typedef struct systole_coll_request {
  systole_coll_op_t op;
  int root; /* a rank; 0 where the operation has none */
  const systole_coll_team_t* team;
  uint64_t tag; /* counts the team's requests, from 1 */
  const char* function;
  void* dest;
  const void* source;
  size_t count; /* allgatherv: the largest part; alltoallv: 0 */
  size_t element_size;
  systole_type_t type; /* of reductions and scans */
  systole_reduction_t reduction;
  size_t dest_stride, source_stride;                                         /* in elements */
  const size_t *dest_counts, *dest_offsets, *source_counts, *source_offsets; /* in elements */
  int polled; /* the caller will poll until the end, so progress need not look at it */
  int done;
  void (*callback)(struct systole_coll_request* request);
  void* user;
  void* module[4]; /* for the module */
  /* Since 1.1, if the job's signed_collectives is set. A hash of this call and all earlier ones on
   * the team, or 0. A module may carry it in its messages. If a peer's differs, the module leaves
   * the request incomplete, and the runtime ends the job with both calls. */
  uint64_t signature;
} systole_coll_request_t;

/* A module's last use of a request. Release: the owner may then read the result or reuse both. */
static inline void systole_coll_complete(systole_coll_request_t* request) {
  if (request->callback) {
    request->callback(request);
  } else {
    __atomic_store_n(&request->done, 1, __ATOMIC_RELEASE);
  }
}

typedef struct systole_coll_properties {
  const char* name;
  uint64_t operations; /* bit 1 << op for each that it runs */
  /* The largest block. A larger broadcast, reduction or scan arrives in pieces; any other goes to
   * the next module, as does every alltoallv, whose sizes no PE knows. SIZE_MAX for no limit. */
  size_t max_bytes;
} systole_coll_properties_t;

/* These function tables are not merged: a request stays with the module that took it. */
typedef struct systole_coll_module {
  systole_mca_module_t base;

  /* Required. Fills in what it offers on this team, the same on all members. */
  void (*properties)(const systole_coll_team_t* team, systole_coll_properties_t* properties);
  /* Required. Starts the request without blocking. */
  void (*dispatch)(systole_coll_request_t* request);

  /* Advances one request; nonzero if anything moved. Without it, base.progress has to. */
  int (*poll)(systole_coll_request_t* request);
  /* Whether the request cannot complete unless `pe` acts. */
  int (*awaits)(systole_coll_request_t* request, int pe);

  /* Collective and blocking, on every module in use, before `properties`. At the end of the job
   * team_destroy has `last` set, and must not communicate. */
  void (*team_create)(systole_coll_team_t* team);
  void (*team_destroy)(systole_coll_team_t* team, int last);

  /* Allocate and free memory that the module can use without a copy. lend may return NULL. */
  void* (*lend)(const systole_coll_team_t* team, size_t bytes);
  void (*take_back)(const systole_coll_team_t* team, void* buffer);

  /* Since 1.1. Shortcuts for small blocking collectives, without a request; all three or none. Each
   * may spin briefly, and returns nonzero if the collective is complete. Otherwise the same one is
   * dispatched next, and the module goes on with what it has begun. They are not used in a module
   * that wraps another. Either way the collective takes a tag. */
  int (*try_barrier)(const systole_coll_team_t* team, uint64_t signature);
  int (*try_broadcast)(const systole_coll_team_t* team, uint64_t signature, void* dest,
                       const void* source, size_t bytes, int root);
  int (*try_allreduce)(const systole_coll_team_t* team, uint64_t signature, void* dest,
                       const void* source, systole_type_t type,
                       systole_reduction_t reduction); /* of one element */
} systole_coll_module_t;

#endif
