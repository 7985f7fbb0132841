/* The boot framework: who the PEs are, how they find each other, and how the job ends.
 * The module of highest priority serves the whole process. */
#ifndef SYSTOLE_MCA_BOOT_H
#define SYSTOLE_MCA_BOOT_H

#include <systole/mca/mca.h>

#define SYSTOLE_BOOT_VERSION {sizeof(systole_boot_module_t), 1, 1}

typedef enum systole_boot_state {
  SYSTOLE_BOOT_RUNNING,
  SYSTOLE_BOOT_LEFT,  /* it is in its last finalize */
  SYSTOLE_BOOT_EXITED /* its process is gone */
} systole_boot_state_t;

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

  /* The barrier of the last finalize. It matches no fence, and drives progress while it waits. */
  void (*leave)(void);

  /* Starts to end every PE, and returns; the caller then exits. Nonzero for the one caller in the
   * job whose status counts, and who is to say why. */
  int (*abort)(int status);

  /* The rest is optional, and lets a wait notice that it can never end. */

  /* Nonzero once the job is being ended, with its status. */
  int (*ending)(int* status);
  /* Zero while no PE has left or exited. */
  int (*any_departed)(void);
  /* Publishes a number that peers read through `state`. Zero means that this PE is at work. */
  void (*set_idle)(uint64_t stamp);
  systole_boot_state_t (*state)(int pe, uint64_t* stamp);

  /* Called after `abort` by a PE that has flushed its output and is about to _exit. It may wait,
   * so that the launcher does not kill the PE that has yet to say why the job ends. */
  void (*before_exit)(void);
} systole_boot_module_t;

#endif
