/* Devices: GPUs, or their simulation on the host by the component "basic".
 *
 * Any thread may call these between shmem_init and shmem_finalize, at any thread level, except that
 * the two waits drive progress and so count as OpenSHMEM calls. The first call chooses the device
 * component; from then on channels, collectives, puts and gets recognise device memory, the
 * vendor's own allocations included. A bad argument or a fault of the device ends the job. */
#ifndef SYSTOLE_DEVICE_H
#define SYSTOLE_DEVICE_H

#include <systole/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Devices ---- */

const char* systole_device_component(void); /* such as "cuda" or "basic" */
int systole_device_is_gpu(void);            /* 0 for a simulation */
int systole_device_count(void);             /* in this process; at least 1 */

typedef struct systole_device_info {
  char name[256];
  size_t memory;      /* in bytes */
  size_t memory_free; /* not counting what the pool holds; all of it for a GPU that is not in use */
} systole_device_info_t;
void systole_device_get_info(int device, systole_device_info_t* info);

/* The PE's device holds its part of the symmetric device heap. Selecting one also makes it the
 * calling thread's for the vendor's interface. Otherwise it is the one that the thread has, as from
 * cudaSetDevice, when the device is first needed; failing that, the PEs of a host take the devices
 * in turn. systole_device_selected gives it to a thread that has none. */
void systole_device_select(int device);
int systole_device_selected(void);

/* ---- Memory ---- */

typedef enum systole_memory_kind {
  SYSTOLE_MEMORY_HOST,
  SYSTOLE_MEMORY_PINNED, /* host memory that devices copy at full speed, without blocking */
  SYSTOLE_MEMORY_DEVICE
} systole_memory_kind_t;

/* Stores the device's number, or -1 for host memory, unless `device` is NULL. */
systole_memory_kind_t systole_memory_kind(const void* address, int* device);

/* From a pool, aligned to 256 bytes and not cleared. NULL for 0 bytes. When memory runs out the job
 * ends with the sizes; systole_device_try_alloc returns NULL instead. */
void* systole_device_alloc(int device, size_t bytes);
void* systole_device_try_alloc(int device, size_t bytes);
void* systole_pinned_alloc(size_t bytes);
/* Takes either kind, or NULL. It does not wait: no stream may still be using the memory. */
void systole_device_free(void* address);

/* ---- Streams ----
 *
 * A stream does its work in order, and is not ordered with other streams, the vendor's default
 * stream among them. Buffers are left alone until the work is complete. Channels, collectives, puts
 * and gets use streams of their own: wait for the work that writes a buffer before passing it. */

typedef struct systole_stream* systole_stream_t;

systole_stream_t systole_stream_create(int device);
/* A stream over the program's own cudaStream_t, which must outlive it. */
systole_stream_t systole_stream_adopt(int device, void* native);
void systole_stream_destroy(systole_stream_t stream); /* does not wait; its work is still done */
int systole_stream_device(systole_stream_t stream);
/* The cudaStream_t under cuda. Under basic, `stream` itself. */
void* systole_stream_native(systole_stream_t stream);

/* Whether all its work is complete and its callbacks have run, and a wait for that. */
int systole_stream_test(systole_stream_t stream);
void systole_stream_wait(systole_stream_t stream);

/* Between any two kinds of memory that do not overlap. With SYSTOLE_MEMORY_HOST it may block. */
void systole_stream_copy(systole_stream_t stream, void* dest, const void* source, size_t bytes);
/* `rows` rows of `bytes` each. A pitch is the distance in bytes from a row to the next. */
void systole_stream_copy_2d(systole_stream_t stream, void* dest, size_t dest_pitch,
                            const void* source, size_t source_pitch, size_t bytes, size_t rows);

/* dest[i] = left[i] OP right[i], in memory of the stream's device. dest may be left or right. */
void systole_stream_reduce(systole_stream_t stream, void* dest, const void* left, const void* right,
                           size_t count, systole_type_t type, systole_reduction_t reduction);

/* Calls callback(argument) once the stream's earlier work is complete, from a later wait, test or
 * progress call of any thread, at the latest in shmem_finalize. Callbacks run one at a time, a
 * stream's in order, and the stream does not wait for them. They may start work, but not wait. */
void systole_stream_callback(systole_stream_t stream, void (*callback)(void*), void* argument);

/* Only where systole_device_is_gpu() is 0: runs a host function as a kernel. It is called, on
 * another thread, with a copy of the `bytes` at `arguments`. */
void systole_stream_launch(systole_stream_t stream, void (*kernel)(void* arguments),
                           const void* arguments, size_t bytes);
/* For a kernel, which calls nothing else of Systole's: the address at which the CPU reaches this
 * device memory, from any thread, until the kernel returns. Touching the device address itself
 * ends the job, in a kernel too. Host addresses and NULL are returned as they are. */
void* systole_kernel_pointer(const void* address);

/* ---- Events ----
 *
 * An event stands for the work that a stream of its device had been given when it was last
 * recorded, and at first for none. */

typedef struct systole_event* systole_event_t;

systole_event_t systole_event_create(int device);
void systole_event_destroy(systole_event_t event);
void systole_event_record(systole_event_t event, systole_stream_t stream);
int systole_event_test(systole_event_t event);
void systole_event_wait(systole_event_t event);
/* Later work on the stream, of any device, starts after that work. The caller does not wait, and
 * may record or destroy the event at once. */
void systole_stream_wait_event(systole_stream_t stream, systole_event_t event);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
