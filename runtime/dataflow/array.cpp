#include "runtime/dataflow/array.hpp"

#include <utility>

#include "framework/diag/messages.hpp"
#include "runtime/dataflow/tuple.hpp"

using namespace systole;
using namespace systole::prt;

namespace systole::prt {

VdpTable::~VdpTable() {
  for (Vdp* vdp : all_) Vdp::destroy(vdp);
}

size_t VdpTable::search(const int* tuple, uint64_t hash) const {
  const size_t mask = entries_.size() - 1;
  for (size_t i = hash & mask;; i = (i + 1) & mask) {
    const Entry& entry = entries_[i];
    if (entry.vdp == nullptr || (entry.hash == hash && same_tuple(entry.vdp->tuple, tuple)))
      return i;
  }
}

Vdp* VdpTable::find(const int* tuple) const {
  return entries_[search(tuple, hash_tuple(tuple))].vdp;
}

bool VdpTable::add(Vdp* vdp) {
  if (all_.size() * 2 >= entries_.size()) {
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(entries_.size() * 2))) {
      if (entry.vdp != nullptr) entries_[search(entry.vdp->tuple, entry.hash)] = entry;
    }
  }
  const uint64_t hash = hash_tuple(vdp->tuple);
  Entry& entry = entries_[search(vdp->tuple, hash)];
  if (entry.vdp != nullptr) return false;
  entry = {hash, vdp};
  all_.push_back(vdp);
  return true;
}

}  // namespace systole::prt

Place prt_vsa_s::place_of(const char* function, int* tuple, const Channel* named_by) const {
  const prt_mapping_t to = mapping(tuple, global_store, threads * size, devices * size);
  const bool on_device = to.location == PRT_LOCATION_DEVICE;
  const bool is_location = on_device || to.location == PRT_LOCATION_HOST;
  const int each = on_device ? devices : threads;
  if (is_location && to.rank >= 0 && to.rank < each * size) {
    return {to.rank / each, to.rank % each + (on_device ? threads : 0)};
  }
  const char* kind = on_device ? "device" : "thread";
  fail(function, "the mapping of VDP ", tuple_text(tuple),
       named_by != nullptr ? cat(", which ", named_by->text(), " names,") : "",
       " is out of range: ",
       is_location ? cat(kind, " ", to.rank, ", where the array has ", counted(each * size, kind))
                   : cat("location ", to.location, " is neither the host nor a device"));
}

std::string prt_vsa_s::worker_name(int worker) const {
  return worker < threads ? cat("thread ", worker) : cat("device ", worker - threads);
}
