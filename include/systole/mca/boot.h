/* The boot framework: who the PEs are, how they find each other, and how the job ends.
 * The module of highest priority serves the whole process. */
#ifndef SYSTOLE_MCA_BOOT_H
#define SYSTOLE_MCA_BOOT_H

#include <systole/mca/mca.h>

#define SYSTOLE_BOOT_VERSION {sizeof(systole_boot_module_t), 1, 2}

/* A flag of the module: it only names the job and exchanges keys, and the runtime supplies `leave`
 * and the entries from `ending` to `heard`, over TCP. `abort` then has the launcher end all PEs
 * with that status, and `before_exit` tells it that this one exits in good order. Long waits still
 * call its `ending`, if it has one, and ignore the result. */
#define SYSTOLE_BOOT_KEYS_ONLY 0x10000U

typedef enum systole_boot_state {
  SYSTOLE_BOOT_RUNNING,
  SYSTOLE_BOOT_LEFT,  /* it is in its last finalize */
  SYSTOLE_BOOT_EXITED /* its process is gone */
} systole_boot_state_t;

/* What can be seen of a process from outside. */
typedef enum systole_boot_activity {
  SYSTOLE_BOOT_UNSEEN, /* it has not called shmem_init */
  SYSTOLE_BOOT_COMPUTING,
  SYSTOLE_BOOT_SLEEPING,
  SYSTOLE_BOOT_STOPPED,
  SYSTOLE_BOOT_GONE
} systole_boot_activity_t;

/* What `chair` returns when the root of an out-of-band gather is not a PE. */
#define SYSTOLE_BOOT_NOBODY (-1)
#define SYSTOLE_BOOT_LAUNCHER (-2)
/* The topics from 1 to this are the user's requests for a hang report, in order. */
#define SYSTOLE_BOOT_LAST_REQUEST UINT32_MAX
#define SYSTOLE_BOOT_ANSWER_BYTES 8000

typedef struct systole_boot_module {
  systole_mca_module_t base;

  int (*pe)(void);
  int (*n_pes)(void);
  int (*is_local)(int pe); /* on this host */
  /* A number that just the PEs of one host share. Without it collectives have one level. */
  int (*host_of)(int pe);

  /* A key is put once between init and finalize, and all PEs can get it after the next fence. get
   * copies at most `capacity` bytes, and returns the value's size or -1 if there is none. */
  void (*put)(const char* key, const void* value, size_t bytes);
  void (*fence)(void);
  long (*get)(int pe, const char* key, void* value, size_t capacity);

  /* The barrier of the last finalize, which calls it twice. It matches no fence, and drives
   * progress while it waits. */
  void (*leave)(void);

  /* Starts to end every PE, and returns; the caller then exits. Nonzero for the one caller in the
   * job whose status counts, and who prints the error. */
  int (*abort)(int status);

  /* The rest is optional. These four let a wait detect that it can never end. */

  /* Nonzero once the job is being ended, with its status. */
  int (*ending)(int* status);
  /* Zero while no PE has left or exited. */
  int (*any_departed)(void);
  /* Publishes a number that peers read through `state`. Zero means that this PE is not waiting. */
  void (*set_idle)(uint64_t stamp);
  systole_boot_state_t (*state)(int pe, uint64_t* stamp);

  /* Called after `abort` by a PE that has flushed its output and is about to _exit. It may wait,
   * so that the launcher does not kill the PE that has yet to say why the job ends. */
  void (*before_exit)(void);

  /* Out-of-band gathers collect a text from each PE at a root, without the channels. Supply all
   * four entries or none. They make the hang report, and merge equal messages of several PEs;
   * without them each PE prints its own. They work at any time after enable, from several threads
   * at once, and never wait for another PE. A topic, a number below 2^48, names one gather. */

  /* Starts the gather, and offers this PE as its root. Zero if the launcher cannot support it. */
  int (*call_roll)(uint64_t topic);
  /* The gather's root. Where several PEs offer at once, they soon agree on one. */
  int (*chair)(uint64_t topic);
  /* Contributes a text, for the root or, if there is none, for the PE whose `abort` counts. */
  void (*answer)(uint64_t topic, const char* text, size_t bytes);
  /* For that PE: copies `pe`'s text, at most SYSTOLE_BOOT_ANSWER_BYTES; returns its size or -1. */
  long (*heard)(uint64_t topic, int pe, char* text);

  /* Optional. A module that has this must also implement `chair` without communication. */
  systole_boot_activity_t (*activity)(int pe);
  /* Whether a thread of the runtime may make out-of-band gathers while the program computes; null
   * for no. */
  int (*allows_thread)(void);

  /* Optional, for a PE whose container has a network namespace of its own. Returns a new, unbound
   * Unix datagram socket of the launcher's namespace, and that namespace's inode number; or -1. The
   * caller closes it. Without one, such PEs cannot share memory. */
  int (*host_socket)(uint64_t* network);
} systole_boot_module_t;

#endif
