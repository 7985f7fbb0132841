// device/cuda, in impl_cuda.so: the device table over the CUDA runtime. The runtime is linked
// statically, so a machine needs only the driver. It shares each GPU's primary context, and with it
// streams and memory, with the program's own copy of the runtime.
#include <cuda.h>
#include <dlfcn.h>
#include <systole/mca/boot.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <vector>

#include <systole/mca/support/services.hpp>
#include "kernels.hpp"

extern "C" {
SYSTOLE_EXPORT const void* mca_impl_settings = nullptr;
}

// Ends the job, with the call and the PE, unless it succeeds.
#define CUDA_CHECK(CALL, ...) check(CALL(__VA_ARGS__), #CALL)

namespace cuda {
namespace {

using namespace systole::support;

std::string explain(cudaError_t error, const char* call) {
  return cat(call, " failed: ", cudaGetErrorString(error), " (", cudaGetErrorName(error), ")");
}

void check(cudaError_t error, const char* call) {
  if (error != cudaSuccess) fatal("CUDA: ", explain(error, call));
}

int is_complete(cudaError_t error, const char* call) {
  if (error != cudaErrorNotReady) check(error, call);
  return error == cudaSuccess ? 1 : 0;
}

// Calls of the driver. Their twins in the runtime would make a context on GPU 0, with its
// hundreds of megabytes, for each process with a thread that has not chosen a device.
struct Driver {
  bool load() {
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);  // the runtime holds it already
    const auto find = [&]<class Call>(Call& call, const char* name) {
      call = library != nullptr ? reinterpret_cast<Call>(dlsym(library, name)) : nullptr;
      return call != nullptr;
    };
    return find(get_context, "cuCtxGetCurrent") && find(set_context, "cuCtxSetCurrent") &&
           find(get_device, "cuCtxGetDevice") && find(get_attributes, "cuPointerGetAttributes") &&
           find(set_attribute, "cuPointerSetAttribute");
  }
  static void check(CUresult result, const char* call) {
    if (result != CUDA_SUCCESS)
      fatal("CUDA: ", call, " failed with CUresult ", static_cast<int>(result));
  }

  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  CUresult (*get_device)(CUdevice*);
  decltype(&cuPointerGetAttributes) get_attributes;
  decltype(&cuPointerSetAttribute) set_attribute;
};

struct Gpu {
  std::atomic<bool> is_used = false;
  std::once_flag asked;
  std::string name;
  size_t memory = 0;
};

struct Gpus {
  Driver driver;
  std::vector<Gpu> all;
  std::atomic<int> latest;  // in whose context memory is pinned
  std::mutex joining;
};

Gpus* gpus = nullptr;

// Makes a device current for its life, and then restores whatever the thread had. The relaxed mode
// makes queries and allocations legal while another thread captures a graph.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    Driver::check(gpus->driver.get_context(&before_), "cuCtxGetCurrent");
    CUDA_CHECK(cudaSetDevice, device);
    CUDA_CHECK(cudaThreadExchangeStreamCaptureMode, &mode_);
  }
  ~OnDevice() {
    CUDA_CHECK(cudaThreadExchangeStreamCaptureMode, &mode_);
    Driver::check(gpus->driver.set_context(before_), "cuCtxSetCurrent");
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  CUcontext before_ = nullptr;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

Gpu& gpu(int device) { return gpus->all[static_cast<size_t>(device)]; }
int count_gpus() { return static_cast<int>(gpus->all.size()); }

int current_gpu() {
  CUcontext context = nullptr;
  Driver::check(gpus->driver.get_context(&context), "cuCtxGetCurrent");
  CUdevice device = -1;
  if (context != nullptr) Driver::check(gpus->driver.get_device(&device), "cuCtxGetDevice");
  return device;
}

// Without it CUDA copies between the two through the host.
void allow_peer_access(int device, int peer) {
  int possible = 0;
  CUDA_CHECK(cudaDeviceCanAccessPeer, &possible, device, peer);
  if (possible == 0) return;
  const OnDevice current(device);
  const cudaError_t error = cudaDeviceEnablePeerAccess(peer, 0);
  if (error != cudaErrorPeerAccessAlreadyEnabled && error != cudaErrorTooManyPeers) {
    check(error, "cudaDeviceEnablePeerAccess");
  }
}

// Only GPUs that the process uses get a context, and reach each other.
int use(int device) {
  gpus->latest = device;
  if (gpu(device).is_used) return device;
  const std::scoped_lock lock(gpus->joining);
  if (gpu(device).is_used) return device;
  const OnDevice current(device);
  for (int other = 0; other < count_gpus(); ++other) {
    if (!gpu(other).is_used) continue;
    allow_peer_access(device, other);
    allow_peer_access(other, device);
  }
  // A GPU for which no kernel was compiled can still copy, and a launch reports the error.
  const cudaError_t loaded = load_kernels();
  if (loaded != cudaErrorNoKernelImageForDevice && loaded != cudaErrorInvalidDeviceFunction)
    check(loaded, "cudaFuncGetAttributes");
  gpu(device).is_used = true;
  return device;
}

void describe_gpu(int device, systole_device_properties_t* properties) {
  // The pool asks often, and this call takes milliseconds.
  std::call_once(gpu(device).asked, [&] {
    cudaDeviceProp all{};
    CUDA_CHECK(cudaGetDeviceProperties, &all, device);
    gpu(device).name = &all.name[0];
    gpu(device).memory = all.totalGlobalMem;
  });
  *properties = {.is_gpu = 1, .memory = gpu(device).memory, .memory_free = gpu(device).memory};
  std::snprintf(properties->name, sizeof properties->name, "%s", gpu(device).name.c_str());
  if (!gpu(device).is_used && current_gpu() != device) return;  // asking would make a context
  const OnDevice current(device);
  CUDA_CHECK(cudaMemGetInfo, &properties->memory_free, &properties->memory);
}

// ---- Memory ----

// cudaMemset and cudaMemcpy may otherwise return unfinished, and then overwrite what a peer puts.
// This also waits for those under way. Memory from cuMemCreate refuses it.
void make_memops_synchronous(const void* address) {
  const unsigned yes = 1;
  const CUresult result = gpus->driver.set_attribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                                     reinterpret_cast<CUdeviceptr>(address));
  if (result != CUDA_ERROR_NOT_SUPPORTED && result != CUDA_ERROR_INVALID_VALUE)
    Driver::check(result, "cuPointerSetAttribute");
}

// Managed memory counts as its device's. For an address that it does not know, cuda.h has the
// driver give either 0 or an invalid context.
int locate_address(const void* address) {
  unsigned type = 0;
  int device = 0;
  unsigned is_synchronous = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                           CU_POINTER_ATTRIBUTE_SYNC_MEMOPS};
  std::array<void*, 3> results = {&type, &device, &is_synchronous};
  const CUresult result = gpus->driver.get_attributes(3, attributes.data(), results.data(),
                                                      reinterpret_cast<CUdeviceptr>(address));
  if (result == CUDA_ERROR_INVALID_CONTEXT) return SYSTOLE_DEVICE_PAGEABLE;
  Driver::check(result, "cuPointerGetAttributes");
  if (type == CU_MEMORYTYPE_DEVICE && is_synchronous == 0) {
    const OnDevice current(device);
    make_memops_synchronous(address);
  }
  if (type == CU_MEMORYTYPE_DEVICE) return device;
  return type == CU_MEMORYTYPE_HOST ? SYSTOLE_DEVICE_PINNED : SYSTOLE_DEVICE_PAGEABLE;
}

// Not cudaMallocAsync: cudaIpcGetMemHandle does not take its memory.
void* allocate_memory(int device, size_t bytes) {
  const bool pinned = device == SYSTOLE_DEVICE_PINNED;
  if (pinned) device = current_gpu() >= 0 ? current_gpu() : gpus->latest.load();
  const OnDevice current(use(device));
  void* address = nullptr;
  const cudaError_t error =
      pinned ? cudaHostAlloc(&address, bytes, cudaHostAllocPortable | cudaHostAllocMapped)
             : cudaMalloc(&address, bytes);
  if (error == cudaErrorMemoryAllocation) return nullptr;
  check(error, pinned ? "cudaHostAlloc" : "cudaMalloc");
  if (!pinned) make_memops_synchronous(address);
  return address;
}

void free_memory(int device, void* address) {
  const bool pinned = device == SYSTOLE_DEVICE_PINNED;
  const OnDevice current(pinned ? gpus->latest.load() : device);
  pinned ? CUDA_CHECK(cudaFreeHost, address) : CUDA_CHECK(cudaFree, address);
}

struct SharedAllocation {
  cudaIpcMemHandle_t memory;
  char bus[32];  // processes may number the GPUs differently
};
static_assert(sizeof(SharedAllocation) <= sizeof(systole_device_handle_t::module));

// Containers and some platforms forbid IPC. The callers then go through pinned memory, and a real
// fault shows in their next call.
bool allows_ipc(cudaError_t error, const char* call) {
  if (static std::atomic<bool> warned; error != cudaSuccess && !warned.exchange(true)) {
    services->warn(cat("device memory travels between this host's PEs through the host, as ",
                       explain(error, call))
                       .c_str());
  }
  return error == cudaSuccess;
}

int share_memory(void* address, systole_device_handle_t* handle) {
  const int device = locate_address(address);
  const OnDevice current(device);
  SharedAllocation shared{};
  if (!allows_ipc(cudaIpcGetMemHandle(&shared.memory, address), "cudaIpcGetMemHandle")) return 0;
  CUDA_CHECK(cudaDeviceGetPCIBusId, shared.bus, sizeof shared.bus, device);
  std::memcpy(handle->module, &shared, sizeof shared);
  return 1;
}

void* map_memory(int device, const systole_device_handle_t* handle, int* atomics) {
  SharedAllocation shared{};
  std::memcpy(&shared, handle->module, sizeof shared);
  const OnDevice current(use(device));
  void* address = nullptr;
  if (!allows_ipc(cudaIpcOpenMemHandle(&address, shared.memory, cudaIpcMemLazyEnablePeerAccess),
                  "cudaIpcOpenMemHandle")) {
    return nullptr;
  }
  int owner = 0;
  if (cudaDeviceGetByPCIBusId(&owner, shared.bus) != cudaSuccess) {
    *atomics = 0;  // it is hidden from this process
  } else if (owner == device) {
    *atomics = 1;
  } else {
    CUDA_CHECK(cudaDeviceGetP2PAttribute, atomics, cudaDevP2PAttrNativeAtomicSupported, device,
               owner);
  }
  return address;
}

// ---- Streams and events ----

template <class Handle>
struct OfDevice {
  int device;
  Handle handle = nullptr;
  bool is_adopted = false;
};
using Stream = OfDevice<cudaStream_t>;
using Event = OfDevice<cudaEvent_t>;

// The object behind a handle of the table's, with its device current.
template <class Object>
struct Entered : Object {
  explicit Entered(void* object) : Object(*static_cast<Object*>(object)), current(this->device) {}
  OnDevice current;
};

template <bool kIsUrgent>
void* create_stream(int device) {
  const OnDevice current(use(device));
  int priority = 0;
  if (kIsUrgent) CUDA_CHECK(cudaDeviceGetStreamPriorityRange, nullptr, &priority);
  auto* stream = new Stream{device};
  CUDA_CHECK(cudaStreamCreateWithPriority, &stream->handle, cudaStreamNonBlocking, priority);
  return stream;
}

void destroy_stream(void* stream) {
  if (!static_cast<Stream*>(stream)->is_adopted)
    CUDA_CHECK(cudaStreamDestroy, Entered<Stream>(stream).handle);
  delete static_cast<Stream*>(stream);
}

int is_capturing(void* stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  CUDA_CHECK(cudaStreamIsCapturing, Entered<Stream>(stream).handle, &status);
  return status != cudaStreamCaptureStatusNone ? 1 : 0;
}

void* create_event(int device) {
  const OnDevice current(use(device));
  auto* event = new Event{device};
  CUDA_CHECK(cudaEventCreateWithFlags, &event->handle, cudaEventDisableTiming);
  return event;
}

void destroy_event(void* event) {
  CUDA_CHECK(cudaEventDestroy, Entered<Event>(event).handle);
  delete static_cast<Event*>(event);
}

void copy_memory(void* on, void* dest, const void* source, const systole_rma_blocks_t* blocks) {
  const Entered<Stream> stream(on);
  const auto dest_pitch = static_cast<size_t>(blocks->dest_pitch);
  const auto source_pitch = static_cast<size_t>(blocks->source_pitch);
  // cudaDeviceProp::memPitch is INT_MAX on every GPU.
  if (blocks->count > 1 && std::max(dest_pitch, source_pitch) <= INT_MAX) {
    CUDA_CHECK(cudaMemcpy2DAsync, dest, dest_pitch, source, source_pitch, blocks->bytes,
               blocks->count, cudaMemcpyDefault, stream.handle);
    return;
  }
  for (size_t i = 0; i < blocks->count; ++i) {
    CUDA_CHECK(cudaMemcpyAsync, static_cast<char*>(dest) + i * dest_pitch,
               static_cast<const char*>(source) + i * source_pitch, blocks->bytes,
               cudaMemcpyDefault, stream.handle);
  }
}

int reduce_by_kernel(void* stream, const systole_device_reduction_t* reduction) {
  if (reduction->type == SYSTOLE_LONG_DOUBLE) return 0;
  check(launch_reduction(Entered<Stream>(stream).handle, *reduction),
        "cudaLaunchKernel of a reduction");
  return 1;
}

void update_by_kernel(void* on, const systole_device_atomic_t* given) {
  const Entered<Stream> stream(on);
  void* old = nullptr;
  CUDA_CHECK(cudaHostGetDevicePointer, &old, given->old, 0);
  systole_device_atomic_t atomic = *given;
  atomic.old = static_cast<uint64_t*>(old);
  check(launch_atomic(stream.handle, atomic), "cudaLaunchKernel of an atomic");
}

constexpr systole_device_module_t kDeviceModule = {
    .base = {.version = SYSTOLE_DEVICE_VERSION, .flags = SYSTOLE_MCA_COMPLETE},
    .count = count_gpus,
    .properties = describe_gpu,
    .locate = locate_address,
    .alloc = allocate_memory,
    .free = free_memory,
    .stream_create = create_stream<false>,
    .stream_destroy = destroy_stream,
    .stream_query =
        [](void* stream) {
          return is_complete(cudaStreamQuery(Entered<Stream>(stream).handle), "cudaStreamQuery");
        },
    .copy = copy_memory,
    .callback =
        [](void* stream, systole_device_function_t function, void* argument) {
          CUDA_CHECK(cudaLaunchHostFunc, Entered<Stream>(stream).handle, function, argument);
        },
    .event_create = create_event,
    .event_destroy = destroy_event,
    .event_record =
        [](void* event, void* stream) {
          CUDA_CHECK(cudaEventRecord, static_cast<Event*>(event)->handle,
                     Entered<Stream>(stream).handle);
        },
    .event_query =
        [](void* event) {
          return is_complete(cudaEventQuery(Entered<Event>(event).handle), "cudaEventQuery");
        },
    .stream_wait =
        [](void* stream, void* event) {
          CUDA_CHECK(cudaStreamWaitEvent, Entered<Stream>(stream).handle,
                     static_cast<Event*>(event)->handle, 0);
        },
    .reduce = reduce_by_kernel,
    .atomic = update_by_kernel,
    .select = [](int device) { CUDA_CHECK(cudaSetDevice, use(device)); },
    .stream_native = [](void* stream) -> void* { return static_cast<Stream*>(stream)->handle; },
    .share = share_memory,
    .map = map_memory,
    .unmap =
        [](int device, void* address) {
          const OnDevice current(device);
          CUDA_CHECK(cudaIpcCloseMemHandle, address);
        },
    .current = current_gpu,
    .stream_create_urgent = create_stream<true>,
    .stream_adopt = [](int device, void* native) -> void* {
      return new Stream{use(device), static_cast<cudaStream_t>(native), true};
    },
    .stream_is_capturing = is_capturing,
    .synchronize =
        [](void* stream, const systole_device_sync_t* sync) {
          check(launch_sync(Entered<Stream>(stream).handle, *sync), "cudaLaunchKernel of a signal");
        }};

// As the framework counts when it picks the PE's device, so that pinning memory makes no context on
// another PE's GPU.
int rank_on_host() {
  int rank = 0;
  for (int pe = 0; pe < services->job->pe; ++pe) {
    const auto* boot = static_cast<const systole_boot_module_t*>(services->table("boot", 0));
    if (boot->is_local(pe) != 0) ++rank;
  }
  return rank;
}

const systole_mca_module_t* query_gpus(int* /*priority*/, const char** reason) {
  static std::string why;  // outlives the call
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  Driver driver{};
  if (error == cudaSuccess && count > 0 && driver.load()) {
    gpus = new Gpus{driver, std::vector<Gpu>(static_cast<size_t>(count)), rank_on_host() % count};
    return &kDeviceModule.base;
  }
  why = error != cudaSuccess ? explain(error, "cudaGetDeviceCount")
        : count == 0         ? "there is no GPU"
                             : "libcuda.so.1 lacks a function";
  if (error != cudaErrorNoDevice && (error != cudaSuccess || count != 0)) {
    // There are GPUs, whose memory a simulation would take for the host's. So this wins, and fails.
    why = cat("the GPUs cannot be used: ", why,
              "; update the driver, or simulate devices with --mca device basic");
    static systole_device_module_t broken = kDeviceModule;
    broken.base.enable = [] { return why.c_str(); };
    return &broken.base;
  }
  *reason = why.c_str();
  return nullptr;
}

// The contexts stay: the program may be using them too.
void leave_gpus() {
  delete gpus;
  gpus = nullptr;
}

}  // namespace

extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_impl_device = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .init = keep_services,
    .query = query_gpus,
    .finalize = leave_gpus};

}  // namespace cuda

#undef CUDA_CHECK
