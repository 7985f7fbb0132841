/* Lists of MPI sends and receives with hooks, source-compatible with the header of this name in
 * HACC's distributed FFT. Link with systole-mpi.
 *
 * The program calls MPI_Init, and nothing else to set this up. No call is collective. Messages
 * travel on the item's communicator under one reserved tag (the parameter sched_mpi_tag; by default
 * the largest), and match in the order started, peer by peer. No receive with MPI_ANY_TAG may be
 * pending on that communicator. A bad argument ends the job with a message. */
#ifndef SYSTOLE_ACTIVE_SCHEDULE_H
#define SYSTOLE_ACTIVE_SCHEDULE_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum { ACTIVE_SCHEDULE_SEND = 1, ACTIVE_SCHEDULE_RECV = 2 } active_schedule_direction_t;

typedef void (*active_function_pointer_t)(void*);

/* A list is a pointer to its first item, and NULL is the empty one. Only append and prepend make
 * items. Between runs the program may change any field but `req`. A datatype that it stores in
 * `type` is not copied, and has to stay valid. If it cuts items off a list's end, it frees them
 * before it next appends to that list. */
typedef struct active_schedule_t active_schedule_t;

struct active_schedule_t {
  active_schedule_t* next;
  void* addr;
  MPI_Datatype type; /* of a derived datatype, a copy that lasts until the list is freed */
  MPI_Comm comm;
  MPI_Request req; /* persistent, and only for the library to start, test or wait for */
  int peer;
  int direction;
  int count;
  active_function_pointer_t pre_function;
  void* pre_data;
  active_function_pointer_t post_function;
  void* post_data;
};

/* Both return the list's head, and take constant time. The peer may be MPI_PROC_NULL, and a hook
 * may be NULL. The caller may free the datatype at once. */
active_schedule_t* active_schedule_append(active_schedule_t* schedule, MPI_Comm comm, int peer,
                                          int direction, void* addr, MPI_Datatype type, int count,
                                          active_function_pointer_t pre_function, void* pre_data,
                                          active_function_pointer_t post_function, void* post_data);
active_schedule_t* active_schedule_prepend(active_schedule_t* schedule, MPI_Comm comm, int peer,
                                           int direction, void* addr, MPI_Datatype type, int count,
                                           active_function_pointer_t pre_function, void* pre_data,
                                           active_function_pointer_t post_function,
                                           void* post_data);

/* Runs each item's pre hook and starts it, in list order. */
void active_schedule_start(active_schedule_t* schedule);

/* Moves transfers on without blocking, and runs no hook. The schedule's own hooks may call it. */
void active_schedule_progress(active_schedule_t* schedule);

/* Waits for each item and runs its post hook, in list order. Does nothing if none was started. */
void active_schedule_wait(active_schedule_t* schedule);

/* Does both, with at most depth + 1 items in flight: the oldest item's post hook has run before the
 * next pre hook, so hooks can reuse depth + 1 buffers. */
void active_schedule_execute(active_schedule_t* schedule, int depth);

/* The schedule must not be running. It may have run any number of times. */
void active_schedule_free(active_schedule_t* schedule);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
