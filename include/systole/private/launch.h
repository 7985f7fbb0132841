/* What oshrun and the boot component in each PE share: four environment variables and one block
 * of memory. The block is a memfd that oshrun keeps open, so it vanishes with the job. Every field
 * that changes while the job runs is read and written with atomic operations. */
#ifndef SYSTOLE_PRIVATE_LAUNCH_H
#define SYSTOLE_PRIVATE_LAUNCH_H

#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <systole/mca/boot.h>

/* The block's path, /proc/PID/fd/N. A path survives wrappers that close descriptors. */
#define SYSTOLE_LAUNCH_ENV_JOB "SYSTOLE_JOB"
/* For a PE that cannot open that path: see launch_socket.hpp. */
#define SYSTOLE_LAUNCH_ENV_SOCKET "SYSTOLE_JOB_SOCKET"
/* For wrapper scripts too: this PE's number and the job's size. */
#define SYSTOLE_LAUNCH_ENV_PE "SYSTOLE_PE"
#define SYSTOLE_LAUNCH_ENV_N_PES "SYSTOLE_N_PES"
/* `--mca NAME VALUE` arrives as this prefix + NAME, which outranks SYSTOLE_MCA_NAME. */
#define SYSTOLE_LAUNCH_ENV_MCA "SYSTOLE_ARG_"

/* Set, with SIGUSR1 ignored, where another launcher passes on oshrun's SIGUSR1. */
#define SYSTOLE_LAUNCH_ENV_USR1 "SYSTOLE_TAKES_USR1"

/* Asks a PE to flush its C streams and go. It ends a process that has no handler for it. */
#define SYSTOLE_LAUNCH_END_SIGNAL (SIGRTMAX - 2)

/* Changes whenever the layout does. */
#define SYSTOLE_LAUNCH_MAGIC UINT64_C(0x53797374306c0002)
#define SYSTOLE_LAUNCH_MAX_PES 4096
#define SYSTOLE_LAUNCH_VALUE_BYTES 32768
#define SYSTOLE_LAUNCH_ROOTS 1024
#define SYSTOLE_LAUNCH_EMPTY_ANSWERS 64

typedef struct systole_launch_barrier {
  uint32_t arrived;
  uint32_t generation; /* a futex word */
} systole_launch_barrier_t;

/* The block starts with this. oshrun sets magic and n_pes; all else starts as zero. */
typedef struct systole_launch_job {
  uint64_t magic;
  uint32_t n_pes;
  /* How often a PE has set `left` or oshrun `exited`. While it is zero nobody need scan them. */
  uint32_t departures;
  /* Zero, or systole_launch_ending(). Set once, by compare-and-swap, by a PE or by oshrun. The
   * winner gives the job its status and prints the one message; all the others end silently. */
  uint64_t ending;
  systole_launch_barrier_t fence;
  systole_launch_barrier_t leave;
  uint64_t requests; /* oshrun: how many hang reports it has asked for, of which it is the root */
  char unused[80];
  /* The PEs' out-of-band gathers, as a hash table of topic << 16 | PE. */
  uint64_t roots[SYSTOLE_LAUNCH_ROOTS];
} systole_launch_job_t;

/* Then comes one of these for each PE, SYSTOLE_LAUNCH_VALUE_BYTES for each PE's keys, and last each
 * PE's answers. */
typedef struct systole_launch_pe {
  uint32_t exited; /* oshrun: the process is gone. Set before `departures` is raised. */
  uint32_t left;   /* the PE: it is in its last finalize */
  uint64_t idle;   /* the PE: see set_idle in boot.h */
  uint64_t value_bytes;
  int32_t pid; /* in oshrun's PID namespace: set when the PE joins */
  char unused[100];
} systole_launch_pe_t;

/* A PE's latest answer to an out-of-band gather that has a text, and the topics of its latest
 * without. */
typedef struct systole_launch_answers {
  uint64_t topic; /* zero while the next two change */
  uint64_t bytes;
  char text[SYSTOLE_BOOT_ANSWER_BYTES];
  uint64_t n_empty;
  uint64_t empty[SYSTOLE_LAUNCH_EMPTY_ANSWERS];
} systole_launch_answers_t;

static inline size_t systole_launch_bytes(size_t n_pes) {
  return sizeof(systole_launch_job_t) +
         n_pes * (sizeof(systole_launch_pe_t) + SYSTOLE_LAUNCH_VALUE_BYTES +
                  sizeof(systole_launch_answers_t));
}

static inline systole_launch_pe_t* systole_launch_pe_at(systole_launch_job_t* job, size_t pe) {
  return (systole_launch_pe_t*)(job + 1) + pe;
}

static inline char* systole_launch_values(systole_launch_job_t* job, size_t pe) {
  return (char*)systole_launch_pe_at(job, job->n_pes) + pe * SYSTOLE_LAUNCH_VALUE_BYTES;
}

static inline systole_launch_answers_t* systole_launch_answers(systole_launch_job_t* job,
                                                               size_t pe) {
  return (systole_launch_answers_t*)systole_launch_values(job, job->n_pes) + pe;
}

/* As `heard` in boot.h. Sequentially consistent: this is on no fast path. */
static inline long systole_launch_heard(systole_launch_job_t* job, uint64_t topic, size_t pe,
                                        char* text) {
  systole_launch_answers_t* answers = systole_launch_answers(job, pe);
  if (__atomic_load_n(&answers->topic, __ATOMIC_SEQ_CST) == topic) {
    const size_t bytes = __atomic_load_n(&answers->bytes, __ATOMIC_SEQ_CST);
    memcpy(text, answers->text, bytes);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return __atomic_load_n(&answers->topic, __ATOMIC_SEQ_CST) == topic ? (long)bytes : -1;
  }
  for (size_t i = 0; i < SYSTOLE_LAUNCH_EMPTY_ANSWERS; ++i) {
    if (__atomic_load_n(&answers->empty[i], __ATOMIC_SEQ_CST) == topic) return 0;
  }
  return -1;
}

/* What the kernel says of a process's first thread. 0 is the caller. */
static inline systole_boot_activity_t systole_launch_activity(int pid) {
  char text[128] = "/proc/self/stat";
  if (pid) snprintf(text, sizeof text, "/proc/%d/stat", pid);
  FILE* file = fopen(text, "re");
  if (!file) return SYSTOLE_BOOT_GONE;
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  const char* name_end = strrchr(text, ')');
  switch (name_end ? name_end[2] : 'X') {
    case 'R': return SYSTOLE_BOOT_COMPUTING;
    case 'T':
    case 't': return SYSTOLE_BOOT_STOPPED;
    case 'X':
    case 'Z': return SYSTOLE_BOOT_GONE;
    default: return SYSTOLE_BOOT_SLEEPING;
  }
}

static inline systole_boot_activity_t systole_launch_pe_activity(systole_launch_job_t* job,
                                                                 size_t pe) {
  systole_launch_pe_t* record = systole_launch_pe_at(job, pe);
  if (__atomic_load_n(&record->exited, __ATOMIC_SEQ_CST)) return SYSTOLE_BOOT_GONE;
  const int pid = __atomic_load_n(&record->pid, __ATOMIC_SEQ_CST);
  return pid ? systole_launch_activity(pid) : SYSTOLE_BOOT_UNSEEN;
}

/* `pe` is the PE that ends the job itself, or -1 for oshrun. */
static inline uint64_t systole_launch_ending(int pe, int status) {
  return (uint64_t)(pe + 2) << 8U | ((uint64_t)status & 0xffU);
}
static inline int systole_launch_ending_pe(uint64_t ending) { return (int)(ending >> 8U) - 2; }
static inline int systole_launch_ending_status(uint64_t ending) { return (int)(ending & 0xffU); }

#endif
