// Set-up, exit and query routines.
#include "runtime/shmem/define.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/debug/strict.hpp"
#include "runtime/shmem/access.hpp"

using namespace systole;

namespace {

bool is_pe(const Runtime& runtime, int pe) { return pe >= 0 && pe < runtime.job().n_pes; }

// A query, so an address or PE that a put would refuse gives null.
void* pointer_to(const Runtime& runtime, const Team& team, const void* address, int rank) {
  if (rank < 0 || rank >= team.view.size) return nullptr;
  const int pe = team.pe_of(rank);
  if (char* direct = process.rma.find(address, 1, pe)) return direct;
  systole_mca_remote_t place{};
  if (bool atomics = false; runtime.memory().device_heap().locate(address, 1, place)) {
    place.pe = pe;
    return runtime.memory().device_heap().map(place, atomics);
  }
  if (!runtime.memory().find_symmetric(address, 1, place)) return nullptr;
  if (place.segment == Memory::kConstants) return const_cast<void*>(address);
  char* view = runtime.mappings().base(pe, place.segment);
  if (view != nullptr && runtime.strict()) runtime.strict()->expect_stores();
  return view != nullptr ? view + place.offset : nullptr;
}

}  // namespace

SYSTOLE_ROUTINE(void, shmem_init, ()) { initialize("shmem_init", SHMEM_THREAD_SERIALIZED); }

SYSTOLE_ROUTINE(int, shmem_init_thread, (int requested, int* provided)) {
  const int level = initialize("shmem_init_thread",
                               std::clamp(requested, SHMEM_THREAD_SINGLE, SHMEM_THREAD_MULTIPLE));
  if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE) {
    fail("shmem_init_thread", "requested is ", requested, ", not one of the SHMEM_THREAD_ levels");
  }
  if (provided != nullptr) *provided = level;
  return 0;
}

SYSTOLE_ROUTINE(void, start_pes, (int /*npes*/)) {
  if (process.runtime == nullptr) initialize("start_pes", SHMEM_THREAD_SERIALIZED);
}

SYSTOLE_ROUTINE(void, shmem_finalize, ()) { finalize("shmem_finalize"); }

SYSTOLE_ROUTINE(void, shmem_global_exit, (int status)) { exit_job("shmem_global_exit", status); }

SYSTOLE_ROUTINE(void, shmem_query_initialized, (int* initialized)) {
  check_not_null("shmem_query_initialized", "initialized", initialized);
  *initialized = process.runtime != nullptr ? 1 : 0;
}

// The specification allows this one at any time.
SYSTOLE_ROUTINE(void, shmem_query_thread, (int* provided)) {
  check_not_null("shmem_query_thread", "provided", provided);
  *provided = process.runtime != nullptr ? process.runtime->thread_level() : SHMEM_THREAD_SINGLE;
}

SYSTOLE_ROUTINE(int, shmem_my_pe, ()) { return running("shmem_my_pe").job().pe; }
SYSTOLE_ROUTINE(int, shmem_n_pes, ()) { return running("shmem_n_pes").job().n_pes; }
// NOLINTBEGIN(*-reserved-*identifier): the specification's deprecated names
SYSTOLE_ROUTINE(int, _my_pe, ()) { return running("_my_pe").job().pe; }
SYSTOLE_ROUTINE(int, _num_pes, ()) { return running("_num_pes").job().n_pes; }
// NOLINTEND(*-reserved-*identifier)

SYSTOLE_ROUTINE(int, shmem_pe_accessible, (int pe)) {
  return is_pe(running("shmem_pe_accessible"), pe) ? 1 : 0;
}

SYSTOLE_ROUTINE(int, shmem_addr_accessible, (const void* addr, int pe)) {
  const Runtime& runtime = running("shmem_addr_accessible");
  systole_mca_remote_t place{};
  return is_pe(runtime, pe) && (runtime.memory().find_symmetric(addr, 1, place) ||
                                runtime.memory().device_heap().locate(addr, 1, place))
             ? 1
             : 0;
}

SYSTOLE_ROUTINE(void*, shmem_ptr, (const void* dest, int pe)) {
  const Runtime& runtime = running("shmem_ptr");
  return pointer_to(runtime, runtime.teams().world(), dest, pe);
}

SYSTOLE_ROUTINE(void*, shmem_team_ptr, (shmem_team_t team, const void* dest, int pe)) {
  const Runtime& runtime = running("shmem_team_ptr");
  if (team == SHMEM_TEAM_INVALID) return nullptr;
  return pointer_to(runtime, runtime.teams().get("shmem_team_ptr", team), dest, pe);
}

SYSTOLE_ROUTINE(void, shmem_info_get_version, (int* major, int* minor)) {
  check_not_null("shmem_info_get_version", "major", major);
  check_not_null("shmem_info_get_version", "minor", minor);
  *major = SHMEM_MAJOR_VERSION;
  *minor = SHMEM_MINOR_VERSION;
}

SYSTOLE_ROUTINE(void, shmem_info_get_name, (char* name)) {
  check_not_null("shmem_info_get_name", "name", name);
  std::memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
}

// It exists for profilers to replace.
SYSTOLE_ROUTINE(void, shmem_pcontrol, (int /*level*/, ...)) {}
