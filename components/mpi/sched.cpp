// sched/mpi: lists on persistent requests. Graphs get new buffers and 64-bit tags in every run,
// which such requests cannot follow, so they go through the selected channels.
#include <systole/mca/support/reduce.hpp>
#include <systole/mca/support/sched/module.hpp>

#include "persistent.hpp"

namespace mpi {
namespace {

ListTags* list_tags = nullptr;

struct SchedHost {
  static constexpr const char* kName = "sched/mpi";
  using Lock = std::mutex;
  struct Carrier : Persistent {
    Carrier(const systole_sched_list_t& list, std::span<const systole_sched_item_t> items)
        : Persistent(list, items, *list_tags) {}
  };

  static void open() { list_tags = new ListTags; }
  static void close() { delete std::exchange(list_tags, nullptr); }

  static void copy(void* dest, const void* source, const systole_rma_blocks_t& blocks) {
    for (ptrdiff_t i = 0; blocks.bytes != 0 && i < static_cast<ptrdiff_t>(blocks.count); ++i) {
      char* to = static_cast<char*>(dest) + i * blocks.dest_pitch;
      const char* from = static_cast<const char*>(source) + i * blocks.source_pitch;
      if (to != from) std::memmove(to, from, blocks.bytes);  // in place, it may be a constant
    }
  }

  static void reduce(void* dest, const void* left, const void* right, size_t count,
                     systole_type_t type, systole_reduction_t reduction) {
    reduce::kTable<reduce::Baseline>[reduce::index_of(type, reduction)](dest, left, right, count);
  }
};

using Sched = systole::support::Sched<SchedHost>;

}  // namespace

MPI_COMPONENT(sched) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                        .init = keep_services,
                        .query = offer<Sched::kModule>,
                        .finalize = Sched::finalize};

}  // namespace mpi
