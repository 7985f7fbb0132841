// device/basic: devices simulated on the host, for developing and testing without a GPU.
#include <cstdio>
#include <optional>
#include <systole/mca/support/signalling.hpp>

#include "../common.hpp"
#include "../reduce.hpp"
#include "memory.hpp"
#include "streams.hpp"

namespace basic {
namespace {

namespace signalling = systole::support::signalling;

struct {
  int64_t count, memory, threads, delay, seed, share;
} device_settings;

struct Simulation {
  DeviceMemory memory{static_cast<int>(device_settings.count),
                      static_cast<size_t>(device_settings.memory)};
  Streams streams{{static_cast<size_t>(device_settings.threads),
                   std::chrono::microseconds(device_settings.delay),
                   static_cast<uint64_t>(device_settings.seed)}};
};

Simulation* simulation = nullptr;
thread_local bool inside_kernel = false;

Streams::Stream& as_stream(void* stream) { return *static_cast<Streams::Stream*>(stream); }
Streams::Event& as_event(void* event) { return *static_cast<Streams::Event*>(event); }

const char* start_simulation() {
  simulation = new Simulation;
  simulation->memory.catch_faults([](int number, siginfo_t* info, void* context) {
    if (simulation != nullptr) {
      simulation->memory.on_fault(number, info, context);
    } else {
      signal(number, SIG_DFL);  // a later handler has passed the fault on, after finalize
    }
  });
  return nullptr;
}

void describe_device(int device, systole_device_properties_t* properties) {
  *properties = {.is_gpu = 0,
                 .memory = static_cast<size_t>(device_settings.memory),
                 .memory_free = simulation->memory.available(device)};
  std::snprintf(properties->name, sizeof properties->name, "simulated on the host, not a GPU");
}

void copy_on_stream(void* stream, void* dest, const void* source,
                    const systole_rma_blocks_t* blocks) {
  const auto reach = [&](const void* address, ptrdiff_t pitch) {
    return simulation->memory.reach(
        address, (blocks->count - 1) * static_cast<size_t>(pitch) + blocks->bytes);
  };
  simulation->streams.run(as_stream(stream), [to = reach(dest, blocks->dest_pitch),
                                              from = reach(source, blocks->source_pitch),
                                              shape = *blocks] { copy_blocks(to, from, shape); });
}

int reduce_on_stream(void* stream, const systole_device_reduction_t* given) {
  systole_device_reduction_t work = *given;
  const size_t bytes = work.count * systole_type_size(work.type);
  work.dest = simulation->memory.reach(work.dest, bytes);
  work.left = simulation->memory.reach(work.left, bytes);
  work.right = simulation->memory.reach(work.right, bytes);
  simulation->streams.run(as_stream(stream), [work] {
    if (work.left == nullptr) {
      fill_with_identity(work.dest, work.count, work.type, work.reduction);
    } else {
      kernel_for(work.type, work.reduction)(work.dest, work.left, work.right, work.count);
    }
  });
  return 1;
}

template <class Word>
Word update_device_word(const systole_device_atomic_t& atomic) {
  return signalling::update(atomic.op, static_cast<Word*>(atomic.word),
                            static_cast<Word>(atomic.value), static_cast<Word>(atomic.expected));
}

void atomic_on_stream(void* stream, const systole_device_atomic_t* given) {
  systole_device_atomic_t work = *given;
  work.word = simulation->memory.reach(work.word, work.size);
  simulation->streams.run(as_stream(stream), [work] {
    *work.old =
        work.size == 4 ? update_device_word<uint32_t>(work) : update_device_word<uint64_t>(work);
  });
}

void synchronize_stream(void* stream, const systole_device_sync_t* given) {
  systole_device_sync_t sync = *given;
  sync.word = reinterpret_cast<uint64_t*>(simulation->memory.reach(sync.word, sizeof(uint64_t)));
  simulation->streams.poll(as_stream(stream),
                           [sync, step = std::optional<signalling::Step>()]() mutable {
                             return (step ? *step : step.emplace(sync)).is_over();
                           });
}

void launch_on_stream(void* stream, systole_device_function_t kernel, const void* arguments,
                      size_t bytes) {
  const auto* first = static_cast<const char*>(arguments);
  simulation->streams.run(as_stream(stream),
                          [kernel, copy = std::vector(first, first + bytes)]() mutable {
                            inside_kernel = true;
                            kernel(copy.data());
                            inside_kernel = false;
                          });
}

void* access_from_kernel(const void* address) {
  if (!inside_kernel) {
    fatal("systole_kernel_pointer: called outside a kernel, where device memory is out of reach");
  }
  return simulation->memory.reach(address, 1);
}

constexpr systole_device_module_t kDeviceModule = {
    .base = {.version = SYSTOLE_DEVICE_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE,
             .enable = start_simulation},
    .count = [] { return static_cast<int>(device_settings.count); },
    .properties = describe_device,
    .locate = [](const void* address) { return simulation->memory.locate(address); },
    .alloc = [](int device, size_t bytes) { return simulation->memory.allocate(device, bytes); },
    .free = [](int, void* address) { simulation->memory.release(address); },
    .stream_create = [](int) -> void* { return simulation->streams.create(); },
    .stream_destroy = [](void* stream) { simulation->streams.destroy(&as_stream(stream)); },
    .stream_query =
        [](void* stream) { return simulation->streams.is_idle(as_stream(stream)) ? 1 : 0; },
    .copy = copy_on_stream,
    .callback =
        [](void* stream, systole_device_function_t function, void* argument) {
          // Not delayed, so that a trace, which takes its times by callbacks, does not change them.
          simulation->streams.run(as_stream(stream), [=] { function(argument); }, false);
        },
    .event_create = [](int) -> void* { return new Streams::Event; },
    .event_destroy = [](void* event) { delete &as_event(event); },
    .event_record =
        [](void* event, void* stream) {
          simulation->streams.record(as_event(event), as_stream(stream));
        },
    .event_query =
        [](void* event) { return simulation->streams.has_passed(as_event(event)) ? 1 : 0; },
    .stream_wait =
        [](void* stream, void* event) {
          simulation->streams.wait(as_stream(stream), as_event(event));
        },
    .reduce = reduce_on_stream,
    .atomic = atomic_on_stream,
    .share =
        [](void* address, systole_device_handle_t* handle) {
          if (device_settings.share != 0) simulation->memory.share(address, *handle);
          return static_cast<int>(device_settings.share);
        },
    .map =
        [](int device, const systole_device_handle_t* handle, int* atomics) {
          *atomics = 1;
          return simulation->memory.map(device, *handle);
        },
    .unmap = [](int, void* address) { simulation->memory.release(address); },
    .launch = launch_on_stream,
    .access = access_from_kernel,
    .synchronize = synchronize_stream};

constexpr systole_mca_param_t kDeviceParams[] = {
    {.name = "count",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "2",
     .help = "The number of simulated devices in each process",
     .number = &device_settings.count,
     .min = 1,
     .max = 1024},
    {.name = "memory",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "16g",
     .help = "The memory of each simulated device; only what is written takes the host's",
     .number = &device_settings.memory,
     .max = int64_t{1} << 46},
    {.name = "threads",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "4",
     .help = "The most threads that do the streams' work; each starts when it is first needed",
     .number = &device_settings.threads,
     .min = 1,
     .max = 1024},
    {.name = "delay",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "0",
     .help = "Delay stream work at random by up to this many microseconds, to expose missing waits",
     .number = &device_settings.delay,
     .max = 10'000'000},
    {.name = "seed",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "1",
     .help = "The seed of the random delays",
     .number = &device_settings.seed},
    {.name = "share",
     .type = SYSTOLE_MCA_BOOLEAN,
     .default_value = "true",
     .help = "Let the processes of a host map each other's device memory",
     .number = &device_settings.share},
    {}};

}  // namespace

BASIC_COMPONENT(device) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                           .help = "Devices simulated on the host, for work without a GPU",
                           .priority = 10,  // below any real device
                           .param_size = sizeof(systole_mca_param_t),
                           .params = kDeviceParams,
                           .init = keep_services,
                           .query = [](int*, const char**) { return &kDeviceModule.base; },
                           .finalize =
                               [] {
                                 delete simulation;
                                 simulation = nullptr;
                               }};

}  // namespace basic
