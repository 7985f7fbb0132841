/* What libsystole-mpi and the mpi component share: who still needs MPI, which a process can start
 * and finalize only once. The library exports the record, and the component looks it up by name.
 * Only the threads that initialize and finalize the two libraries write it, one at a time. */
#ifndef SYSTOLE_PRIVATE_LEDGER_H
#define SYSTOLE_PRIVATE_LEDGER_H

/* Changes whenever the layout does. */
#define SYSTOLE_MPI_LEDGER "systole_mpi_ledger_1"

typedef struct systole_mpi_ledger {
  int program_initialized; /* it has called MPI_Init or MPI_Init_thread */
  int program_finalized;
  int systole_started; /* MPI was not running when the component first needed it */
  int systole_uses;    /* the component needs MPI now */
  int exiting;         /* the component's exit handler has run */
} systole_mpi_ledger_t;

#endif
