/* The device framework: device memory, streams, copies, events and reductions. The module of
 * highest priority serves the whole process. It is chosen when a device is first used, so init,
 * query and enable are not collective here, and may run on any thread.
 *
 * Any thread may call any entry at any time, on the same stream too. Arguments are checked before a
 * module sees them, and no operation is empty. No entry changes the thread's current device but
 * `select`. A fault of the device ends the job, with the call that failed.
 *
 * Work that is given to a stream starts after all earlier work on that stream is complete, and is
 * not ordered with other streams. Giving it does not wait for it, except that a copy may if it
 * has pageable memory at one end, or host memory at both. Buffers are left alone until the work is
 * complete. */
#ifndef SYSTOLE_MCA_DEVICE_H
#define SYSTOLE_MCA_DEVICE_H

#include <systole/mca/rma.h>
#include <systole/window.h>

#define SYSTOLE_DEVICE_VERSION {sizeof(systole_device_module_t), 1, 1}

/* Where the number of a device is expected for memory, these stand for the host's. */
#define SYSTOLE_DEVICE_PINNED (-1)
#define SYSTOLE_DEVICE_PAGEABLE (-2)

#define SYSTOLE_DEVICE_ALIGNMENT 256

typedef struct systole_device_properties {
  char name[256];
  int is_gpu;         /* 0 for a simulation */
  size_t memory;      /* in bytes */
  size_t memory_free; /* may be all of it while this process has not used the device */
} systole_device_properties_t;

/* Names device memory to the other processes of its host. Plain bytes, the same each time. */
typedef struct systole_device_handle {
  unsigned char module[96];
  uint64_t component; /* these two are the framework's */
  uint64_t offset;
} systole_device_handle_t;

typedef struct systole_device_reduction {
  void* dest; /* dest[i] = left[i] OP right[i]; it may be either, and else overlaps neither */
  const void *left, *right; /* both NULL to store the operator's identity */
  size_t count;
  systole_type_t type;
  systole_reduction_t reduction;
} systole_device_reduction_t;

typedef enum systole_device_atomic_op {
  SYSTOLE_DEVICE_FETCH,
  SYSTOLE_DEVICE_CSWAP,
  SYSTOLE_DEVICE_SWAP,
  SYSTOLE_DEVICE_ADD,
  SYSTOLE_DEVICE_AND,
  SYSTOLE_DEVICE_OR,
  SYSTOLE_DEVICE_XOR
} systole_device_atomic_op_t;

typedef struct systole_device_atomic {
  systole_device_atomic_op_t op;
  void* word;  /* aligned to its size */
  size_t size; /* 4 or 8; values are bit patterns in the low bytes, and the rest of *old is 0 */
  uint64_t value, expected;
  uint64_t* old; /* in pinned memory */
} systole_device_atomic_t;

typedef enum systole_device_sync_op {
  SYSTOLE_DEVICE_SIGNAL_SET,
  SYSTOLE_DEVICE_SIGNAL_ADD,
  SYSTOLE_DEVICE_WAIT,
  SYSTOLE_DEVICE_BARRIER
} systole_device_sync_op_t;

typedef struct systole_device_sync {
  systole_device_sync_op_t op;
  uint64_t* word; /* of the stream's device, or mapped for it; NULL in a barrier */
  uint64_t value;
  int cmp;
  systole_window_t window; /* as kernels see it; outside a barrier, only its guard */
} systole_device_sync_t;

typedef void (*systole_device_function_t)(void* argument);

typedef struct systole_device_module {
  systole_mca_module_t base;

  /* ---- Required ---- */

  int (*count)(void); /* at least 1: a component without a device declines */
  void (*properties)(int device, systole_device_properties_t* properties);
  /* The device that holds this address, SYSTOLE_DEVICE_PINNED or SYSTOLE_DEVICE_PAGEABLE. */
  int (*locate)(const void* address);

  /* Memory of a device or SYSTOLE_DEVICE_PINNED, aligned to SYSTOLE_DEVICE_ALIGNMENT and not
   * cleared; NULL when none is left. Both may be slow and wait for all streams. */
  void* (*alloc)(int device, size_t bytes);
  void (*free)(int device, void* address);

  void* (*stream_create)(int device);
  void (*stream_destroy)(void* stream); /* does not wait; its work is still done */
  int (*stream_query)(void* stream);    /* nonzero if all its work is complete */

  /* Between any two kinds of memory, other devices' too. The ranges do not overlap. With more than
   * one block, each pitch is at least blocks->bytes. */
  void (*copy)(void* stream, void* dest, const void* source, const systole_rma_blocks_t* blocks);
  /* Calls the function when the stream's earlier work is complete, from any thread. Later work
   * waits for it to return. It must not block or call a module. */
  void (*callback)(void* stream, systole_device_function_t function, void* argument);

  /* An event stands for the work that a stream of its device had been given when it was last
   * recorded, at first for none. Recording or destroying it changes no earlier stream_wait. */
  void* (*event_create)(int device);
  void (*event_destroy)(void* event);
  void (*event_record)(void* event, void* stream);
  int (*event_query)(void* event); /* nonzero if that work is complete */
  /* Later work on the stream, of any device, starts after that work. */
  void (*stream_wait)(void* stream, void* event);

  /* On memory of the stream's device. The operator is valid on the type. Returns 0, having done
   * nothing, if the device lacks the type, which only SYSTOLE_LONG_DOUBLE may be. */
  int (*reduce)(void* stream, const systole_device_reduction_t* reduction);
  /* On memory of the stream's device, or mapped for it with atomics. Atomic with respect to all
   * other streams and processes. */
  void (*atomic)(void* stream, const systole_device_atomic_t* atomic);

  /* ---- Optional ---- */

  /* Makes it the calling thread's device for the vendor's own interface. */
  void (*select)(int device);
  /* The vendor's handle, such as a cudaStream_t. */
  void* (*stream_native)(void* stream);

  /* All three or none. share takes what alloc returned for a device, fills in handle->module, and
   * returns 0 if it cannot. map, in another process of the host, returns where streams of `device`
   * reach that memory, or NULL if they cannot, and says whether `atomic` works on it. Memory is
   * mapped once for a device, and unmapped before its owner frees it. */
  int (*share)(void* address, systole_device_handle_t* handle);
  void* (*map)(int device, const systole_device_handle_t* handle, int* atomics);
  void (*unmap)(int device, void* address);

  /* Both or none, for a device whose kernels are host functions. launch copies the arguments, and
   * the stream calls kernel with the copy, aligned as by malloc. `access` gives the address at
   * which the CPU reaches device memory until the kernel returns; elsewhere it ends the job. */
  void (*launch)(void* stream, systole_device_function_t kernel, const void* arguments,
                 size_t bytes);
  void* (*access)(const void* address);

  /* Since 1.1. The calling thread's device for the vendor's interface, or -1 if it has none yet. */
  int (*current)(void);
  /* Like stream_create, for communication: its work goes ahead of the program's. */
  void* (*stream_create_urgent)(int device);
  /* A stream over the vendor's handle, which stream_destroy leaves alone. */
  void* (*stream_adopt)(int device, void* native);
  /* Whether its work is being recorded in a graph, and not done. */
  int (*stream_is_capturing)(void* stream);
  /* Runs a Step of support/signalling.hpp to its end. Other streams go on meanwhile. A module that
   * has this entry also reduces SYSTOLE_HALF and SYSTOLE_BFLOAT16. */
  void (*synchronize)(void* stream, const systole_device_sync_t* sync);
} systole_device_module_t;

/* ---- For components of higher frameworks ----
 *
 * services->devices is a table of the same type, which the framework puts in front of the module:
 * - No entry is null. The first call of any but `locate` chooses the module. Until then
 *   job->devices_in_use is 0, and all memory counts as pageable.
 * - alloc and free use a pool, and are quick. share takes any address in the pool. map keeps its
 *   mappings, so it is quick from the second time on, and unmap does nothing.
 * - Callbacks run later, in a progress call, and may call modules. The stream does not wait.
 * - The work shows in traces. */

/* A part of the symmetric heap in device memory. Its number is SYSTOLE_DEVICE_SEGMENTS or more, and
 * only modules with the flag SYSTOLE_MCA_DEVICE are given places in it. */
#define SYSTOLE_DEVICE_SEGMENTS 0x10000

typedef struct systole_device_segment {
  void* base;
  size_t size;
  int device;
  const systole_device_handle_t* handles; /* by PE; `component` is 0 if it could not be shared */
} systole_device_segment_t;

#endif
