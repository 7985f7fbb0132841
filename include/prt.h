/* The systolic dataflow runtime: virtual data processors (VDPs), named by tuples of integers and
 * joined by channels that carry packets, form a virtual systolic array (VSA).
 *
 * A program needs no set-up call, and may also use MPI or OpenSHMEM. The runtime owns each tuple,
 * channel and VDP once it is passed in. A mistake ends the job with a message that names the VDP.
 * systole/dataflow.hpp is a typed C++ interface to the same engine. */
#ifndef SYSTOLE_PRT_H
#define SYSTOLE_PRT_H

#include <limits.h>
#include <stddef.h>
#include <systole/shmem/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum prt_location_e { PRT_LOCATION_HOST, PRT_LOCATION_DEVICE } prt_location_t;

typedef enum prt_channel_direction_e {
  PRT_INPUT_CHANNEL,
  PRT_OUTPUT_CHANNEL
} prt_channel_direction_t;

typedef enum prt_config_param_e {
  PRT_VDP_SCHEDULING,
  PRT_SVG_TRACING,
  PRT_BALANCE
} prt_config_param_t;

typedef enum prt_config_value_e {
  PRT_VDP_SCHEDULING_LAZY,       /* fire once and move on; the default */
  PRT_VDP_SCHEDULING_AGGRESSIVE, /* fire while ready */
  PRT_SVG_TRACING_ON,
  PRT_SVG_TRACING_OFF, /* the default */
  PRT_BALANCE_ON,      /* an idle thread fires the ready VDPs of a busy one; not with devices */
  PRT_BALANCE_OFF      /* the default, unless base_dataflow_balance is set */
} prt_config_value_t;

/* A thread or a device. They are numbered across the array's processes, process by process. */
typedef struct prt_mapping_s {
  prt_location_t location;
  int rank;
} prt_mapping_t;

/* The runtime makes packets and VDPs, and keeps more behind these fields. */
typedef struct prt_packet_s {
  void* data; /* in device memory while a device VDP holds the packet */
  size_t size;
} prt_packet_t;

typedef struct prt_vdp_s {
  int* tuple;
  int counter; /* the firings left, this one included; a firing may change it */
  prt_location_t location;
  void* local_store; /* starts zeroed; host memory, also for a device VDP */
  void* global_store;
  struct CUstream_st* stream; /* of a device VDP: a cudaStream_t under the cuda component */
} prt_vdp_t;

typedef struct prt_channel_s prt_channel_t;
typedef struct prt_vsa_s prt_vsa_t;

typedef void (*prt_vdp_function_t)(prt_vdp_t* vdp);
/* Must give the same answer for a tuple every time, in every process. */
typedef prt_mapping_t (*prt_vdp_mapping_function_t)(int* tuple, void* global_store,
                                                    int total_threads, int total_devices);

/* ---- Tuples ---- */

/* `len` integers and then INT_MAX, from malloc. Each use needs a tuple of its own. */
int* prt_tuple_new(int len, ...);
#define prt_tuple_new1(a) prt_tuple_new(1, (int)(a))
#define prt_tuple_new2(a, b) prt_tuple_new(2, (int)(a), (int)(b))
#define prt_tuple_new3(a, b, c) prt_tuple_new(3, (int)(a), (int)(b), (int)(c))
#define prt_tuple_new4(a, b, c, d) prt_tuple_new(4, (int)(a), (int)(b), (int)(c), (int)(d))
#define prt_tuple_new5(a, b, c, d, e) \
  prt_tuple_new(5, (int)(a), (int)(b), (int)(c), (int)(d), (int)(e))
#define prt_tuple_new6(a, b, c, d, e, f) \
  prt_tuple_new(6, (int)(a), (int)(b), (int)(c), (int)(d), (int)(e), (int)(f))

/* ---- Channels ---- */

/* Each of the two ends makes its own, with the same arguments. */
prt_channel_t* prt_channel_new(size_t max_size, int* src_tuple, int src_slot, int* dst_tuple,
                               int dst_slot);
/* For a channel that was never inserted. */
void prt_channel_delete(prt_channel_t* channel);
/* These concern the receiving end: before the run, or in a firing of its VDP. A channel starts on.
 * One that is off still takes packets, but its VDP fires without them. */
void prt_channel_on(prt_channel_t* channel);
void prt_channel_off(prt_channel_t* channel);
int prt_channel_empty(prt_channel_t* channel);

/* ---- VDPs ---- */

/* It fires `counter` times, each time that every input that is on holds a packet. `color` is
 * 0xRRGGBB, for timelines and graphs. */
prt_vdp_t* prt_vdp_new(int* tuple, int counter, prt_vdp_function_t function,
                       size_t local_store_size, int num_inputs, int num_outputs, int color);
/* An output may get several channels, each of which carries all its packets. */
void prt_vdp_channel_insert(prt_vdp_t* vdp, prt_channel_t* channel,
                            prt_channel_direction_t direction, int slot);

/* ---- In a firing ---- */

/* NULL `data` allocates it, uncleared and aligned for any type that fits. Other data stays the
 * caller's, and must last until the last VDP has released the packet. */
SYSTOLE_API prt_packet_t* prt_vdp_packet_new(prt_vdp_t* vdp, size_t size, void* data);
/* For a device VDP: a device packet, into which its stream copies `data` from the host. Pinned
 * memory is read when the stream gets there; any other may be reused at once. */
SYSTOLE_API prt_packet_t* prt_vdp_packet_new_host_to_device(prt_vdp_t* vdp, size_t size,
                                                            void* data);
/* Gives up one reference. A VDP may keep a packet from one firing to a later one. */
SYSTOLE_API void prt_vdp_packet_release(prt_vdp_t* vdp, prt_packet_t* packet);
/* Takes a reference of its own. The caller may go on reading the packet, but not write to it. */
SYSTOLE_API void prt_vdp_channel_push(prt_vdp_t* vdp, int slot, prt_packet_t* packet);
/* The caller releases it. */
SYSTOLE_API prt_packet_t* prt_vdp_channel_pop(prt_vdp_t* vdp, int slot);
/* `slot` is an input's. */
SYSTOLE_API void prt_vdp_channel_on(prt_vdp_t* vdp, int slot);
SYSTOLE_API void prt_vdp_channel_off(prt_vdp_t* vdp, int slot);
SYSTOLE_API int prt_vdp_channel_empty(prt_vdp_t* vdp, int slot);

/* ---- Arrays ---- */

/* Threads and devices are per process, and the same in each. If the program has not called
 * shmem_init, its first call does so. */
prt_vsa_t* prt_vsa_new(int num_threads, int num_devices, void* global_store,
                       prt_vdp_mapping_function_t mapping);
/* Discards a VDP that is mapped to another process. */
void prt_vsa_vdp_insert(prt_vsa_t* vsa, prt_vdp_t* vdp);
void prt_vsa_config_set(prt_vsa_t* vsa, prt_config_param_t param, prt_config_value_t value);
/* Called once on each thread, or each device's thread, before the run's clock starts. */
void prt_vsa_thread_warmup_func_set(prt_vsa_t* vsa, void (*function)(void));
void prt_vsa_device_warmup_func_set(prt_vsa_t* vsa, void (*function)(void));
/* Collective, and once for an array. Returns the seconds that it took. On a deadlock or a malformed
 * array it does not return: the job says why and exits with 1. */
double prt_vsa_run(prt_vsa_t* vsa);
/* Frees its VDPs, channels and packets. */
void prt_vsa_delete(prt_vsa_t* vsa);

/* ---- Beyond PULSAR ---- */

/* An array on the members of a team. */
prt_vsa_t* prt_vsa_new_on_team(shmem_team_t team, int num_threads, int num_devices,
                               void* global_store, prt_vdp_mapping_function_t mapping);
/* The VDP with this tuple, if it was inserted and is mapped to this process; else NULL. It takes
 * channels until the run. The tuple stays the caller's. */
prt_vdp_t* prt_vsa_vdp_find(prt_vsa_t* vsa, const int* tuple);
/* Like prt_vsa_delete, but put off until the last of its packets has been released. */
void prt_vsa_retire(prt_vsa_t* vsa);
/* Any text, for messages, timelines and graphs. It is copied. */
void prt_vdp_name_set(prt_vdp_t* vdp, const char* name);
/* A device VDP's stream as systole/device.h knows it, whatever the component; else NULL. */
struct systole_stream* prt_vdp_stream(prt_vdp_t* vdp);
/* The number in systole/device.h of this process's device `device`, in an array with `num_devices`
 * in each process. It depends on systole_device_selected(). */
int prt_device_number(int num_devices, int device);
/* Switches SVG tracing on, and names the file that the first process writes. */
void prt_vsa_svg_file_set(prt_vsa_t* vsa, const char* path);
/* Collective: the first process writes the array as a Graphviz graph. */
void prt_vsa_graph_write(prt_vsa_t* vsa, const char* path);
/* The bytes in one channel beyond which its producer is held back; the same in every process. The
 * default is the parameter base_dataflow_high_water. */
void prt_vsa_high_water_set(prt_vsa_t* vsa, size_t bytes);
/* Ends the run early, in every process, once the firings under way have returned. */
void prt_vdp_cancel(prt_vdp_t* vdp, const char* reason);
/* For a firing that waits for a packet, which may then never come. */
int prt_vdp_cancelled(prt_vdp_t* vdp);
/* After the run: NULL, or which VDP cancelled it and why. The text lasts as long as the array. */
const char* prt_vsa_cancelled(prt_vsa_t* vsa);

/* ---- Streams ---- */

/* A `counter` for a VDP that fires until its stream ends: until every input that is on has ended,
 * or without inputs, until it has closed all its outputs. An input that has ended does not hold it
 * back. A firing may also end it, by setting `counter` to 1. */
#define PRT_UNCOUNTED INT_MIN

/* Before the run. The function makes such a VDP's last firing, when its inputs have ended. If it
 * switches an input on, the VDP goes on until that has ended too. */
void prt_vdp_end_function_set(prt_vdp_t* vdp, prt_vdp_function_t function);
/* In a firing: no more packets will follow. A VDP that finishes closes all its outputs. */
void prt_vdp_channel_close(prt_vdp_t* vdp, int slot);
/* Whether an input is closed and empty. Only an uncounted VDP learns that. */
int prt_vdp_channel_ended(prt_vdp_t* vdp, int slot);

/* Before the run: the VDP fires when any one input that is on holds a packet. Those take turns. */
void prt_vdp_fire_on_any(prt_vdp_t* vdp);
/* The input whose turn this firing is, or -1. */
int prt_vdp_ready_input(prt_vdp_t* vdp);

/* ---- Task graphs ---- */

/* Before the run, or in its own firing. Of its ready VDPs a thread fires that with the highest
 * priority first. The default is 0. */
void prt_vdp_priority_set(prt_vdp_t* vdp, int priority);

/* ---- Packets that hold an object ---- */

/* It must last as long as the packets. */
typedef struct prt_object_type_s {
  size_t size; /* aligned to at most 64 */
  void (*move)(void* to, void* from);
  void (*destroy)(void* object);
  /* Writes the bytes that another process gets in place of the object, unless `bytes` is NULL, and
   * returns their number, which flow control also counts. */
  size_t (*encode)(const void* object, void* bytes);
} prt_object_type_t;

/* For a host VDP. Moves the object into a new packet, whose last release destroys it. */
prt_packet_t* prt_vdp_object_new(prt_vdp_t* vdp, const prt_object_type_t* type, void* object);
/* NULL for a packet of bytes, such as any from another process. */
const prt_object_type_t* prt_packet_type(const prt_packet_t* packet);
/* Whether the caller has the only reference, and so may change the data. */
int prt_packet_is_unique(const prt_packet_t* packet);
/* A push and a release in one, so that a lone consumer gets the only reference. */
void prt_vdp_channel_give(prt_vdp_t* vdp, int slot, prt_packet_t* packet);
/* For a sending end whose packets hold addresses: the run fails if it leads to another process. */
void prt_channel_keep_local(prt_channel_t* channel);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
