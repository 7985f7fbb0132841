/* Handles of nonblocking operations. Each is given up exactly once: by a wait, by a test that
 * succeeds, or by handing it a callback. Operations advance inside Systole's waits and tests. */
#ifndef SYSTOLE_REQUEST_H
#define SYSTOLE_REQUEST_H

#include <systole/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct systole_request* systole_request_t;

/* Both set *request to NULL when the operation is complete, and take NULL for a complete one. */
void systole_wait(systole_request_t* request);
int systole_test(systole_request_t* request);

/* Calls callback(argument) once the operation is complete, from a later wait, test or progress call
 * of any thread, at the latest in shmem_finalize. The callback may start other operations. That of
 * a receive whose packet is never sent does not run, and shmem_finalize warns of it. */
void systole_on_complete(systole_request_t request, void (*callback)(void*), void* argument);

/* Advances all operations and runs the callbacks that are due. Nonzero if anything moved. */
int systole_progress(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
