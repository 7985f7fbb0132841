/* The channel framework: two-sided packets of any size, from any memory. Chosen per peer.
 *
 * A packet matches the oldest receive with its sender, context and tag; packets that agree in all
 * three arrive in the order sent. A send may or may not wait for its receive. A packet larger than
 * its receive ends the job. */
#ifndef SYSTOLE_MCA_CHANNEL_H
#define SYSTOLE_MCA_CHANNEL_H

#include <systole/mca/mca.h>

#define SYSTOLE_CHANNEL_VERSION {sizeof(systole_channel_module_t), 1, 1}

/* A send or receive. The caller owns it, and leaves it and its buffer alone until it completes. */
typedef struct systole_channel_request {
  int peer;
  int done; /* the caller clears it */
  uint64_t context;
  uint64_t tag;
  void* buffer;
  size_t bytes;         /* of a receive: its capacity, and on completion the packet's size */
  const char* function; /* the user's call, for messages */
  /* If set, it is called in place of setting `done`: from any thread, perhaps before send or recv
   * returns, perhaps under the module's lock. It must not block or call a module. */
  void (*callback)(struct systole_channel_request* request);
  void* user;
  uint64_t module[8]; /* for the module */
} systole_channel_request_t;

/* A module's last use of a request. Release: the owner may then read the buffer or reuse both. */
static inline void systole_channel_complete(systole_channel_request_t* request) {
  if (request->callback) {
    request->callback(request);
  } else {
    __atomic_store_n(&request->done, 1, __ATOMIC_RELEASE);
  }
}

typedef struct systole_channel_module {
  systole_mca_module_t base;

  /* Required. Neither blocks. */
  void (*send)(systole_channel_request_t* request);
  void (*recv)(systole_channel_request_t* request);

  /* Like base.progress, for one peer only. */
  int (*poll)(int peer);

  /* Since 1.1; both or none. One thread at a time calls them, and neither blocks.
   *
   * Whether a packet with the request's peer, context and tag has come, and has no receive yet. If
   * so it stores the size of the oldest in `bytes`. With `any_peer` the packet may be from any PE
   * that this module serves: the first after `peer`, going round, which it stores there. */
  int (*probe)(systole_channel_request_t* request, int any_peer);
  /* Gives a receive back without completing it, unless a packet has matched it. Whether it did. */
  int (*cancel)(systole_channel_request_t* request);
} systole_channel_module_t;

#endif
