/* The plugin interface. A framework, such as rma, is a set of operations. A component is a plugin
 * for one framework; when queried it offers a module, which is its function table. The runtime
 * merges the modules by priority, and hands over its services, so a component needs no library.
 *
 * The file mca_NAME.so exports one systole_mca_component_t, mca_FRAMEWORK_NAME_component, for each
 * framework that it serves. Structures here only ever grow at their end. */
#ifndef SYSTOLE_MCA_MCA_H
#define SYSTOLE_MCA_MCA_H

#include <stddef.h>
#include <stdint.h>
#include <systole/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SYSTOLE_MCA_MAJOR 1
#define SYSTOLE_MCA_MINOR 2

/* Starts each function table. Another major version is refused; a minor one only adds entries. */
typedef struct systole_mca_version {
  uint32_t size; /* of the whole table */
  uint16_t major;
  uint16_t minor;
} systole_mca_version_t;

/* ---- Parameters ---- */

typedef enum systole_mca_param_type {
  SYSTOLE_MCA_INTEGER,
  SYSTOLE_MCA_SIZE,    /* bytes, with an optional fraction and k, m, g or t */
  SYSTOLE_MCA_BOOLEAN, /* stored as 0 or 1 */
  SYSTOLE_MCA_STRING,
  SYSTOLE_MCA_ENUM /* stored as the index among the choices */
} systole_mca_param_type_t;

/* Users see it as FRAMEWORK_COMPONENT_name. Its value is stored before the component's init. */
typedef struct systole_mca_param {
  const char* name;
  systole_mca_param_type_t type;
  const char* default_value;
  const char* help;
  int64_t* number;       /* receives any type but a string; may be NULL */
  const char** text;     /* receives the value as written, valid until finalize; may be NULL */
  int64_t min, max;      /* the range of an integer or a size; both 0 for any */
  const char* choices;   /* of an enumeration, separated by commas */
  const char* old_names; /* full names that still work, separated by commas; may be NULL */
  const char* (*check)(const char* value); /* NULL, or what is wrong with it; may be NULL */
} systole_mca_param_t;

/* ---- Modules ---- */

/* Callers may bypass this module and use loads, stores and CPU atomics on mapped memory. */
#define SYSTOLE_MCA_DIRECT 1U
/* The module calls the next one, which stays in use even if this one overrides all of it. */
#define SYSTOLE_MCA_WRAPS 2U
/* For the PEs that it reaches, the module does everything: no module below it is needed. */
#define SYSTOLE_MCA_COMPLETE 4U
/* The module adds device memory to what the others do, and is chosen apart from them: the best one
 * with this flag serves every PE, and `next` gives it the others. An rma, atomic or coll module
 * gets just the calls that name device memory. A channel module gets all, and passes on those for
 * host memory. */
#define SYSTOLE_MCA_DEVICE 8U
/* Of a component: it works only in a job that mpirun, or a launcher like it, has started. */
#define SYSTOLE_MCA_NEEDS_MPIRUN 16U
/* The progress thread may be inside the module beside the program, whatever job->threads says. */
#define SYSTOLE_MCA_CONCURRENT 32U

/* Starts each module. What follows it is function pointers only. Where one is null, the module of
 * next lower priority serves that operation. The three entries here are never merged in that way,
 * and may be null. */
typedef struct systole_mca_module {
  systole_mca_version_t version; /* of the framework */
  uint64_t flags;
  /* Whether the module serves this PE; null means all. Asked before enable. */
  int (*reaches)(int pe);
  /* Called on all PEs at once when the module is chosen, lowest priority first. Returns NULL, or
   * the reason that ends the job. Threads, sockets and handlers belong here, not in init. */
  const char* (*enable)(void);
  /* Advances pending work without blocking, from any thread. Nonzero if anything moved. */
  int (*progress)(void);
} systole_mca_module_t;

/* ---- What the runtime hands over ---- */

typedef struct systole_mca_job {
  int pe; /* both 0 until a boot module is chosen */
  int n_pes;
  int threads;         /* several threads may be inside the module at once */
  int progress_thread; /* a thread of the runtime may call progress; set when all are enabled */
  int peer_timeout;    /* seconds of network outage that the job survives; 0 for no limit */
  int crowded;         /* PEs share CPUs on this host, so spinning keeps a peer from running */
  /* These two grow while the job runs: read them with __atomic_load_n. */
  int devices_in_use;  /* until it is set, no buffer of this PE is device memory */
  int device_segments; /* how many there are */
  /* Since 1.2. Whether coll requests have their `signature`; valid from team_create on. It is 0
   * while a coll module of version 1.0 is in use, as that may pass on a shorter request. */
  int signed_collectives;
  /* Not for a boot module. The name of an active InfiniBand, RoCE, EFA, Omni-Path or Slingshot
   * device of this host, or NULL; and whether each host of the job has one. */
  const char* fabric;
  int fabric_everywhere;
  /* Points to a word that is nonzero while a PE of this host may be asleep in a wait; see `wake`.
   * Read that with __atomic_load_n. The pointer is fixed while channel, sched and coll modules run.
   */
  const uint32_t* sleepers;
  int threads_anywhere; /* some PE has asked for SHMEM_THREAD_MULTIPLE */
} systole_mca_job_t;

/* A range of memory that every PE has, at an address of its own. */
typedef struct systole_mca_segment {
  void* base;
  size_t size;
  int fd; /* a memfd that holds it, from fd_offset on, for peers on this host to map */
  int writable;
  uint64_t fd_offset;
} systole_mca_segment_t;

/* A place in a segment of one PE. */
typedef struct systole_mca_remote {
  int pe;
  int segment;
  size_t offset;
} systole_mca_remote_t;

/* The socket and the last-level cache that all of a PE's CPUs belong to, numbered from 1 on its
 * host; 0 if they belong to several, or it is not known. */
typedef struct systole_mca_place {
  uint8_t socket;
  uint8_t cache;
} systole_mca_place_t;

/* A communication context. A component may keep a pointer in state[slot]. */
typedef struct systole_mca_ctx {
  long options; /* SHMEM_CTX_* */
  void** state;
} systole_mca_ctx_t;

/* What a poll found. */
typedef enum systole_mca_poll {
  SYSTOLE_MCA_IDLE,
  SYSTOLE_MCA_MOVED,
  SYSTOLE_MCA_DONE
} systole_mca_poll_t;

/* A blocking wait, for services->wait. */
typedef struct systole_mca_wait {
  const char* function; /* the user's call, for messages */
  void* argument;
  systole_mca_poll_t (*poll)(void* argument);
  /* Whether the wait cannot end unless `pe` acts; may be NULL. */
  int (*awaits)(void* argument, int pe);
} systole_mca_wait_t;

/* Writes what a wait is for, as snprintf would: "for a packet from PE 3". It is given the wait's
 * argument, on the waiting thread, between two polls, and only when a hang report is made. */
typedef void (*systole_mca_describe_t)(void* argument, char* text, size_t capacity);

/* Rows of the trace. Spans on one row must nest, as calls do, except on SYSTOLE_MCA_OVERLAPPING. */
#define SYSTOLE_MCA_THIS_THREAD 0
#define SYSTOLE_MCA_OVERLAPPING (-1)

#define SYSTOLE_MCA_AT_START (-1)
#define SYSTOLE_MCA_FEW_PES 32

struct systole_mca_component;
struct systole_device_module;
struct systole_device_segment;

typedef struct systole_mca_services {
  systole_mca_version_t version;
  const systole_mca_job_t* job;

  /* The merged function table that serves `pe` in a lower framework, such as "rma", or NULL. */
  const void* (*table)(const char* framework, int pe);
  /* The same for the modules below `self` in its own framework. Valid from enable on. */
  const void* (*next)(const struct systole_mca_component* self, int pe);

  /* The segment with this number, or NULL past the last. */
  const systole_mca_segment_t* (*segment)(int index);
  /* Whether a range of this PE's memory lies inside one segment, and if so where. */
  int (*locate)(const void* address, size_t bytes, systole_mca_remote_t* where);
  /* Memory inside a segment, aligned to 128 bytes and not cleared; NULL when none is left. Not
   * collective: peers have to be told where it is. */
  void* (*shared_alloc)(size_t bytes);
  void (*shared_free)(void* address);

  /* Calls every module's progress. */
  int (*progress)(void);
  /* Polls until done: drives progress, yields the core, and ends a job that cannot go on. */
  void (*wait)(const systole_mca_wait_t* wait);

  void (*warn)(const char* message);
  void (*fatal)(const char* message); /* ends the job with status 1; does not return */
  /* Ends this process as exit does, for a boot module that learns that the job is over. */
  void (*exit_with_job)(int status);

  /* Stops the runtime from giving pages of the segments back to the kernel, after which a device
   * that has pinned them would no longer see what the program sees. For enable. */
  void (*keep_pages)(void);

  /* ---- Since 1.1: aids to debugging, for any thread ---- */

  /* `wait`, with a text for the hang report, which else has only the function and awaited PEs. */
  void (*wait_described)(const systole_mca_wait_t* wait, systole_mca_describe_t describe);
  /* A boot module's fence and leave, which do not use `wait`, call this whenever they wake. */
  void (*still_waiting)(void);

  /* Whether base_trace is on, and whether base_stats is. Neither changes from enable to finalize,
   * except for a boot module. While one is off its calls do nothing. The users' puts, gets,
   * atomics and collectives, and all packets that pass a channel table, are recorded already. */
  int (*tracing)(void);
  int (*counting)(void);
  uint64_t (*trace_clock)(void); /* nanoseconds of CLOCK_MONOTONIC */
  /* This PE's extra row of that name, such as a device's stream. Keep the result. */
  int (*trace_row)(const char* name);
  /* The name is copied, and may hold any bytes. A peer of -1 and 0 bytes are not shown. */
  void (*trace_span)(const char* name, uint64_t start, uint64_t end, int row, int peer,
                     size_t bytes);
  /* The ends of an arrow, from any two threads or PEs. Each time must lie within a span on its
   * row. An id serves one arrow in the job, so hash it from all that both ends know. */
  void (*trace_arrow_from)(uint64_t id, uint64_t time, int row);
  void (*trace_arrow_to)(uint64_t id, uint64_t time, int row);
  /* One transfer, counted by the PE that starts it: count("sched/mpi", "send", 3, 4096). */
  void (*count)(const char* component, const char* operation, int peer, size_t bytes);

  /* The devices, with pooled memory, and the segment with a number; see device.h for both. */
  const struct systole_device_module* devices;
  const struct systole_device_segment* (*device_segment)(int index);

  /* For a component whose library the program is shutting down, outside any call of Systole's.
   * Finalizes the runtime, this component included, if it started without the program's asking, as
   * for prt.h. Collective. Zero if the program has yet to call shmem_finalize. */
  int (*finalize_implicit)(const char* function);

  /* ---- Since 1.2 ---- */

  /* For a component's destructor. If the program has exited without shmem_finalize, and the
   * implicit finalize has yet to come, it runs now, while the component's libraries still work. */
  void (*before_unload)(void);
  /* Flushes the program's C streams, without writing anything twice. Pass 0, or in a signal handler
   * the signal. A handler that gets 0 must return, and the signal comes again; else it must end the
   * process. This entry stays valid after finalize. */
  int (*flush_streams)(int signal);
  /* From a progress call: the caller's wait should poll again soon, though nothing has moved. */
  void (*stay_awake)(void);
  /* Ends the job if the program has closed the library's descriptors. Long waits call it; so may a
   * helper thread, for a network library that would never return from a call without them. */
  void (*check_descriptors)(void);

  /* For enable, in a module that must serve peers while the program computes. The runtime's
   * progress thread calls `duty` each time it wakes, until just before the first finalize. A duty
   * does not block, and returns nonzero if anything moved. */
  void (*add_duty)(int (*duty)(void));
  /* From a duty: what should end the thread's next sleep. */
  void (*wake_on)(int readable_descriptor);
  void (*wake_after)(int64_t nanoseconds);
  /* From any thread: ends that sleep now. */
  void (*wake_now)(void);

  /* These three are not for a boot module.
   * Whether this PE and `pe` can map each other's segments. Such PEs form disjoint groups, each on
   * one host; containers may divide a host into several. */
  int (*can_map)(int pe);
  /* With SYSTOLE_MCA_AT_START, for the enable of an rma module, on all PEs. Calls `use` with a
   * descriptor and the offset in it for each segment of each other PE that this one can map, and
   * closes it afterwards. On a host with many PEs it opens none: ask for each PE when it is first
   * needed, from any thread. Returns NULL, or the reason that ends the job. */
  const char* (*open_segments)(int pe, void (*use)(int pe, int segment, int fd, uint64_t offset));
  /* The number of a PE's process, for system calls and /proc; 0 if it is on another host or in
   * another PID namespace. A number that the PE itself sends may name another process here. */
  int (*process_of)(int pe);

  /* From any thread. How many bytes from a segment's start have ever been allocated: what is worth
   * registering with a network card. */
  size_t (*segment_in_use)(int index);
  /* Of a PE on this host. Known only on hosts with more than SYSTOLE_MCA_FEW_PES PEs. */
  systole_mca_place_t (*place_of)(int pe);
  /* Ends the sleep of a PE on this host, or of all with -1. Call it, if job->sleepers says so,
   * after writing what that PE may be waiting for. Otherwise the PE notices when its sleep runs
   * out. */
  void (*wake)(int pe);
} systole_mca_services_t;

/* ---- Components ---- */

typedef struct systole_mca_component {
  systole_mca_version_t version;     /* SYSTOLE_MCA_COMPONENT_VERSION */
  const char* help;                  /* one line */
  int priority;                      /* the default of FRAMEWORK_COMPONENT_priority */
  uint32_t param_size;               /* sizeof(systole_mca_param_t) */
  const systole_mca_param_t* params; /* ends at a null name; may be NULL */

  /* Returns NULL, or why the component cannot run. `slot` is its index in the state of contexts
   * and teams. May be null. A program can init and finalize more than once. */
  const char* (*init)(const systole_mca_services_t* services, int slot);
  /* Returns the module, or NULL after setting *reason. It may change *priority, which starts as the
   * parameter's value; a priority that the user set stands. */
  const systole_mca_module_t* (*query)(int* priority, const char** reason);
  /* Undoes init and enable: at once for a component that lost, else in reverse order when all PEs
   * have stopped communicating. May be null. */
  void (*finalize)(void);

  /* Nonzero if it is costly to start. It is then not even initialized when a complete module of
   * higher priority reaches every PE. */
  int on_demand;

  /* Since 1.2. For the hang detector. Nonzero if all that the module has sent has reached its
   * peers' modules, and it has no transfer under way. Otherwise it asks the peers for
   * acknowledgements, without waiting, and is called again. A send or receive that only lacks its
   * match is not under way. With this null, a deadlock is reported but does not end the job, unless
   * the module wraps another or is direct. */
  int (*settled)(void);
  /* Since 1.2. What oshrun must know before any module starts, to choose the launcher:
   * SYSTOLE_MCA_NEEDS_MPIRUN, and SYSTOLE_MCA_WRAPS or SYSTOLE_MCA_DEVICE if the module will have
   * it. */
  uint32_t flags;
} systole_mca_component_t;

#define SYSTOLE_MCA_COMPONENT_VERSION \
  {sizeof(systole_mca_component_t), SYSTOLE_MCA_MAJOR, SYSTOLE_MCA_MINOR}

#ifdef __cplusplus
}
#endif

#endif
