// The routines of shmemx.h. Where the memory is mapped they only give the stream copies, reductions
// and signals. Elsewhere the CPU waits for the stream, and then makes the ordinary call.
#include "runtime/shmem/define.hpp"

#include <shmemx.h>
#include <systole/coll.h>

#include <systole/mca/support/signalling.hpp>

#include "runtime/device/stream_call.hpp"

using namespace systole;

void shmemx_putmem_on_stream(void* dest, const void* source, size_t nelems, int pe,
                             systole_stream_t stream) {
  StreamCall call(__func__, stream);
  if (nelems == 0) return;
  if (char* there = call.reach("dest", dest, nelems, pe, Use::kWrite))
    return call.copy(there, source, nelems);
  call.wait_for_stream();
  pshmem_putmem(dest, source, nelems, pe);
  pshmem_quiet();
}

void shmemx_getmem_on_stream(void* dest, const void* source, size_t nelems, int pe,
                             systole_stream_t stream) {
  StreamCall call(__func__, stream);
  if (nelems == 0) return;
  if (const char* there = call.reach("source", source, nelems, pe, Use::kRead))
    return call.copy(dest, there, nelems);
  call.wait_for_stream();
  pshmem_getmem(dest, source, nelems, pe);
}

void shmemx_putmem_signal_on_stream(void* dest, const void* source, size_t nelems,
                                    uint64_t* sig_addr, uint64_t signal, int sig_op, int pe,
                                    systole_stream_t stream) {
  StreamCall call(__func__, stream);
  const bool adds = sig_op == SHMEM_SIGNAL_ADD;
  if (!adds && sig_op != SHMEM_SIGNAL_SET)
    fail(__func__, "sig_op is ", sig_op, ", not SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD");
  char* there = nelems != 0 ? call.reach("dest", dest, nelems, pe, Use::kWrite) : nullptr;
  uint64_t* word = call.reach_signal(sig_addr, pe, adds);
  if (word != nullptr && (there != nullptr || nelems == 0)) {
    call.copy(there, source, nelems);
    return call.synchronize(adds ? SYSTOLE_DEVICE_SIGNAL_ADD : SYSTOLE_DEVICE_SIGNAL_SET, word,
                            signal);
  }
  call.wait_for_stream();
  pshmem_putmem_signal(dest, source, nelems, sig_addr, signal, sig_op, pe);
  pshmem_quiet();
}

void shmemx_signal_wait_until_on_stream(uint64_t* sig_addr, int cmp, uint64_t cmp_value,
                                        systole_stream_t stream) {
  StreamCall call(__func__, stream);
  if (!support::signalling::is_comparison(cmp))
    fail(__func__, "cmp is ", cmp, ", not one of the SHMEM_CMP_ constants");
  if (call.wait_for_signal(sig_addr, cmp, cmp_value)) return;
  call.wait_for_stream();
  pshmem_signal_wait_until(sig_addr, cmp, cmp_value);
}

// Each of a stream's puts and kernels is complete before its next work starts.
void shmemx_quiet_on_stream(systole_stream_t stream) { const StreamCall checked(__func__, stream); }

void shmemx_barrier_all_on_stream(systole_stream_t stream) {
  if (!StreamCall(__func__, stream).begin()) systole_barrier(SHMEM_TEAM_WORLD);
}

void shmemx_team_sync_on_stream(shmem_team_t team, systole_stream_t stream) {
  if (!StreamCall(__func__, stream, team).begin()) systole_barrier(team);
}

void shmemx_broadcastmem_on_stream(shmem_team_t team, void* dest, const void* source, size_t nelems,
                                   int root, systole_stream_t stream) {
  StreamCall call(__func__, stream, team);
  if (!call.begin(source, nelems)) return systole_broadcast(team, dest, source, nelems, root);
  if (nelems != 0) call.copy(dest, call.part("source", source, nelems, root), nelems);
  call.barrier();
}

void shmemx_fcollectmem_on_stream(shmem_team_t team, void* dest, const void* source, size_t nelems,
                                  systole_stream_t stream) {
  StreamCall call(__func__, stream, team);
  if (!call.begin(source, nelems)) return systole_allgather(team, dest, source, nelems);
  call.gather(dest, source, 0, nelems);
}

void shmemx_alltoallmem_on_stream(shmem_team_t team, void* dest, const void* source, size_t nelems,
                                  systole_stream_t stream) {
  StreamCall call(__func__, stream, team);
  if (dest == source && nelems != 0)
    fail(__func__, "dest is source, but it does not work in place");
  if (!call.begin(source, saturated(nelems, call.size())))
    return systole_alltoall(team, dest, source, nelems);
  call.gather(dest, source, call.rank() * nelems, nelems);
}

void systole_allreduce_on_stream(shmem_team_t team, void* dest, const void* source, size_t count,
                                 systole_type_t type, systole_reduction_t reduction,
                                 systole_stream_t stream) {
  StreamCall call(__func__, stream, team);
  if (systole_reduction_valid(reduction, type) == 0)
    fail(__func__, "reduction ", reduction, " is not defined on type ", type,
         "; see systole/types.h");
  if (!call.begin(source, saturated(count, systole_type_size(type)), dest))
    return systole_allreduce(team, dest, source, count, type, reduction);
  call.reduce(dest, source, count, type, reduction);
}
