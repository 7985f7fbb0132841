// sched/mpi: lists on persistent requests. Graphs get new buffers and 64-bit tags in every run,
// which such requests cannot follow, so they go through the selected channels.
#include <systole/mca/support/sched/module.hpp>
#include "persistent.hpp"
#include "reductions.hpp"

namespace mpi {
namespace {

struct SchedState {
  ListTags tags;
  Reductions reductions;
}* sched_state = nullptr;

struct SchedHost {
  static constexpr const char* kName = "sched/mpi";
  using Lock = std::mutex;
  struct Carrier : Persistent {
    Carrier(const systole_sched_list_t& list, std::span<const systole_sched_item_t> items)
        : Persistent(list, items, sched_state->tags) {}
  };

  static void open() { sched_state = new SchedState; }
  static void close() { delete std::exchange(sched_state, nullptr); }

  static void copy(void* dest, const void* source, const systole_rma_blocks_t& blocks) {
    for (ptrdiff_t i = 0; blocks.bytes != 0 && i < static_cast<ptrdiff_t>(blocks.count); ++i) {
      char* to = static_cast<char*>(dest) + i * blocks.dest_pitch;
      const char* from = static_cast<const char*>(source) + i * blocks.source_pitch;
      if (to != from) std::memmove(to, from, blocks.bytes);  // in place, it may be a constant
    }
  }

  // MPI combines into its right operand. That is copied aside in parts, because `dest` may be the
  // left one, and the order decides a minimum with a NaN, or of two zeros.
  static void reduce(void* dest, const void* left, const void* right, size_t count,
                     systole_type_t type, systole_reduction_t reduction) {
    alignas(64) std::array<char, 8192> part;
    const size_t size = systole_type_size(type);
    for (size_t done = 0; done < count * size; done += part.size()) {
      const size_t bytes = std::min(part.size(), count * size - done);
      std::memcpy(part.data(), static_cast<const char*>(right) + done, bytes);
      check(PMPI_Reduce_local(static_cast<const char*>(left) + done, part.data(),
                              static_cast<int>(bytes / size), Reductions::type_of(type),
                              sched_state->reductions.operator_of(type, reduction)),
            "reduce");
      std::memcpy(static_cast<char*>(dest) + done, part.data(), bytes);
    }
  }
};

using Sched = systole::support::Sched<SchedHost>;

}  // namespace

MPI_COMPONENT(sched) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                        .init = keep_services,
                        .query = offer<Sched::kModule>,
                        .finalize = Sched::finalize};

}  // namespace mpi
