// sched/basic: runs schedules in single copies within a host, and else over the selected channels.
#include <systole/mca/support/sched/module.hpp>
#include "../reduce.hpp"
#include "streams.hpp"

namespace basic {
namespace {

StreamTuning stream_tuning;
StreamSetPool* pool = nullptr;

struct SchedHost {
  static constexpr const char* kName = "sched/basic";
  using Lock = SpinLock;
  struct Carrier : ItemStreams {
    Carrier(const systole_sched_list_t& list, std::span<const systole_sched_item_t> items)
        : ItemStreams(list, items, *pool, stream_tuning) {}
  };

  static void open() { pool = new StreamSetPool; }
  static void close() { delete std::exchange(pool, nullptr); }

  static void copy(void* dest, const void* source, const systole_rma_blocks_t& blocks) {
    copy_blocks(dest, source, blocks);
  }
  static void reduce(void* dest, const void* source, const void* operand, size_t count,
                     systole_type_t type, systole_reduction_t reduction) {
    kernel_for(type, reduction)(dest, source, operand, count);
  }
};

using Sched = systole::support::Sched<SchedHost>;

constexpr systole_mca_param_t kSchedParams[] = {
    {.name = "single_copy",
     .type = SYSTOLE_MCA_BOOLEAN,
     .default_value = "true",
     .help = "Copy an application's items straight between the buffers of one host's PEs; false "
             "sends them all through channels",
     .number = &stream_tuning.single_copy},
    {.name = "pack_below",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "0",
     .help = "Pack an item for another PE of the host if its runs are shorter than this, so that "
             "fewer cache lines change cores",
     .number = &stream_tuning.pack_below},
    {}};

}  // namespace

BASIC_COMPONENT(sched) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                          .help = "Single copies within a host; else the selected channels",
                          .priority = kPriority,
                          .param_size = sizeof(systole_mca_param_t),
                          .params = kSchedParams,
                          .init = keep_services,
                          .query = [](int*, const char**) { return &Sched::kModule.base; },
                          .finalize = Sched::finalize,
                          .settled = always_settled};

}  // namespace basic
