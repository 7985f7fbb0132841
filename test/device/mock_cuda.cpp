// device/cuda and its kernels, compiled for the host over a mock of the CUDA calls that they make.
// The mock has two GPUs and does each piece of work at once. It refuses what the documentation of
// those calls forbids, so it shows that they are used by the rules, not that a GPU agrees.
//
// MOCK_CUDA=absent has no GPU, =old an old driver, =no_ipc refuses to open handles, and with =fault
// the first kernel breaks the context. With =chosen the program has called cudaSetDevice(1).
// Another thread is always taken to be capturing a graph.
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <systole/mca/device.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
// NOLINTBEGIN(bugprone-suspicious-include, readability-named-parameter)

// ---- What nvcc gives a kernel ----

namespace {
thread_local dim3 gridDim, blockDim, blockIdx, threadIdx;

cudaError_t run_grid(cudaStream_t stream, dim3 grid, dim3 block,
                     const std::function<void()>& thread);
void require_urgent(cudaStream_t stream);
enum class KernelUse { kLoad, kLaunch };
cudaError_t use_kernel(KernelUse use, void* kernel);

template <class Work>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, void (*kernel)(Work)) {
  return use_kernel(KernelUse::kLoad, reinterpret_cast<void*>(kernel));
}

template <class Work>
cudaError_t cudaLaunchKernel(void (*kernel)(Work), dim3 grid, dim3 block, void** parameters, size_t,
                             cudaStream_t stream) {
  if (std::is_same_v<Work, systole_device_atomic_t>) require_urgent(stream);
  use_kernel(KernelUse::kLaunch, reinterpret_cast<void*>(kernel));
  return run_grid(stream, grid, block,
                  [kernel, work = *static_cast<Work*>(parameters[0])] { kernel(work); });
}
}  // namespace

#include "../../components/cuda/device.cpp"
#include "../../components/cuda/kernels.cu"

extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_device_mock_component = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "device/cuda over a mock of CUDA",
    .priority = 90,
    .init = cuda::mca_impl_device.init,
    .query = cuda::mca_impl_device.query,
    .finalize = cuda::mca_impl_device.finalize};

// ---- The mock ----

struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
};
struct CUstream_st {
  int device;
  bool is_urgent = false;
  std::atomic<bool> busy = false;       // until the next query, so that callers meet both answers
  std::unique_ptr<CUgraph_st> graph{};  // while it captures
};
struct CUevent_st : CUstream_st {};

namespace {

constexpr size_t kMockMemory = size_t{1} << 32U;
constexpr int kNoContext = -1;

struct Allocation {
  size_t size;
  int device;  // -1 if pinned
  int fd;      // -1 if it is another process's
  bool is_synchronous = false;
};
struct Exported {
  int pid, fd, device;
  size_t size;
};

std::mutex allocations_mutex;
std::map<const void*, Allocation> allocations;
std::atomic<bool> broken = false;
thread_local bool in_host_function = false;

bool mode_is(std::string_view mode) {
  const char* given = std::getenv("MOCK_CUDA");
  return given != nullptr && given == mode;
}

thread_local int current = mode_is("chosen") ? 1 : kNoContext;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

void require(bool condition, const char* rule) {
  if (!condition) systole::support::fatal("mock CUDA: ", rule);
}

// Starts each call that needs a context.
cudaError_t enter(const CUstream_st* object = nullptr) {
  require(!in_host_function, "a host function must make no CUDA call");
  require(current != kNoContext, "a call without a current device makes a context on GPU 0");
  require(object == nullptr || object->device == current, "another device is current");
  return broken ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t submit(cudaStream_t stream, const std::function<void()>& work) {
  require(stream != nullptr, "the default stream waits for all others");
  const cudaError_t error = enter(stream);
  if (error == cudaSuccess) stream->graph ? stream->graph->nodes.push_back(work) : work();
  stream->busy = true;
  return error;
}

void require_relaxed() {
  require(capture_mode == cudaStreamCaptureModeRelaxed, "this call is illegal during a capture");
}

cudaError_t query(CUstream_st* object) {
  require_relaxed();
  require(!object->graph, "a query spoils the graph that its stream is capturing");
  const cudaError_t error = enter(object);
  return error == cudaSuccess && object->busy.exchange(false) ? cudaErrorNotReady : error;
}

cudaError_t run_grid(cudaStream_t stream, dim3 grid, dim3 block,
                     const std::function<void()>& thread) {
  require(grid.x > 0 && block.x > 0 && block.x <= 1024, "a launch has a bad shape");
  return submit(stream, [=] {
    broken = mode_is("fault");
    gridDim = grid, blockDim = block;
    for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < block.x; ++threadIdx.x) thread();
    }
  });
}

void require_urgent(cudaStream_t stream) {
  require(stream->is_urgent, "an atomic would wait behind the program's kernels");
}

cudaError_t use_kernel(KernelUse use, void* kernel) {
  static std::set<std::pair<int, void*>> loaded;
  const std::scoped_lock lock(allocations_mutex);
  const bool is_new = loaded.emplace(current, kernel).second;
  require(use == KernelUse::kLoad || !is_new,
          "a launch that loads its kernel may wait for the GPU");
  return enter();
}

void* add_allocation(int fd, Allocation allocation) {
  void* address = mmap(nullptr, allocation.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  require(address != MAP_FAILED, "out of address space");
  const std::scoped_lock lock(allocations_mutex);
  allocations[address] = allocation;
  return address;
}

cudaError_t allocate(void** address, size_t size, int device) {
  if (size > kMockMemory) return cudaErrorMemoryAllocation;
  const int fd = memfd_create("mock-cuda", MFD_CLOEXEC);
  require(ftruncate(fd, static_cast<off_t>(size)) == 0, "out of files");
  *address = add_allocation(fd, {size, device, fd});
  return enter();
}

cudaError_t release(void* address, bool pinned, bool imported) {
  std::unique_lock lock(allocations_mutex);
  const auto entry = allocations.extract(address);
  lock.unlock();
  require(entry && (entry.mapped().device < 0) == pinned && (entry.mapped().fd < 0) == imported,
          "memory goes back through the wrong call");
  munmap(address, entry.mapped().size);
  if (!imported) close(entry.mapped().fd);
  return enter();
}

// Null if it is pageable.
std::pair<const void*, Allocation> allocation_at(const void* address) {
  const std::scoped_lock lock(allocations_mutex);
  auto entry = allocations.upper_bound(address);
  if (entry == allocations.begin()) return {};
  --entry;
  if (address >= static_cast<const char*>(entry->first) + entry->second.size) return {};
  return *entry;
}

template <class T>
cudaError_t give(T* result, T value) {
  *result = value;
  return cudaSuccess;
}

}  // namespace

extern "C" {

SYSTOLE_EXPORT CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(intptr_t{current} - kNoContext);
  return CUDA_SUCCESS;
}
SYSTOLE_EXPORT CUresult cuCtxSetCurrent(CUcontext context) {
  current = static_cast<int>(reinterpret_cast<intptr_t>(context)) + kNoContext;
  return CUDA_SUCCESS;
}
SYSTOLE_EXPORT CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes,
                                               void** results, CUdeviceptr address) {
  const auto [base, found] = allocation_at(reinterpret_cast<void*>(address));
  if (base == nullptr && current == kNoContext) return CUDA_ERROR_INVALID_CONTEXT;
  const int type = found.device < 0 ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  for (unsigned i = 0; i < count; ++i) {
    const int value = attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? type
                      : attributes[i] == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
                          ? int{found.is_synchronous}
                          : found.device;
    *static_cast<int*>(results[i]) = base != nullptr ? value : 0;
  }
  return CUDA_SUCCESS;
}
SYSTOLE_EXPORT CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute,
                                              CUdeviceptr address) {
  require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "only one attribute can be set");
  const void* base = allocation_at(reinterpret_cast<void*>(address)).first;
  const std::scoped_lock lock(allocations_mutex);
  allocations.at(base).is_synchronous = *static_cast<const unsigned*>(value) != 0;
  return CUDA_SUCCESS;
}
SYSTOLE_EXPORT CUresult cuCtxGetDevice(CUdevice* device) {
  *device = current;
  return current == kNoContext ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}
// For the suite, as the program's own memory.
SYSTOLE_EXPORT CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return static_cast<CUresult>(allocate(reinterpret_cast<void**>(address), size, current));
}
SYSTOLE_EXPORT CUresult cuMemFree(CUdeviceptr address) {
  return static_cast<CUresult>(cudaFree(reinterpret_cast<void*>(address)));
}

SYSTOLE_EXPORT CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  stream->graph = std::make_unique<CUgraph_st>();
  return CUDA_SUCCESS;
}
SYSTOLE_EXPORT CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return static_cast<CUresult>(give(graph, stream->graph.release()));
}
SYSTOLE_EXPORT CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph,
                                                    unsigned long long) {
  return static_cast<CUresult>(give(made, reinterpret_cast<CUgraphExec>(graph)));
}
SYSTOLE_EXPORT CUresult cuGraphLaunch(CUgraphExec graph, CUstream) {
  for (const auto& node : reinterpret_cast<CUgraph>(graph)->nodes) node();
  return CUDA_SUCCESS;
}

const char* cudaGetErrorString(cudaError_t) { return "the mock says no"; }
const char* cudaGetErrorName(cudaError_t error) {
  if (error == cudaErrorIllegalAddress) return "cudaErrorIllegalAddress";
  return error == cudaErrorNoDevice ? "cudaErrorNoDevice" : "another error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (mode_is("old")) return cudaErrorInsufficientDriver;
  return mode_is("absent") ? cudaErrorNoDevice : give(count, 2);
}
cudaError_t cudaSetDevice(int device) {
  require(device == 0 || device == 1, "there is no such device");
  require(device == 1 || !mode_is("chosen"), "this makes a context on a GPU that is not in use");
  return give(&current, device);
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}
cudaError_t cudaDeviceGetStreamPriorityRange(int*, int* greatest) { return give(greatest, -5); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  return give(properties, cudaDeviceProp{.name = "mock GPU", .totalGlobalMem = kMockMemory});
}
cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  *available = *total = kMockMemory;
  return enter();
}
cudaError_t cudaDeviceCanAccessPeer(int* possible, int device, int peer) {
  return give(possible, device != peer ? 1 : 0);
}
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  require(peer != current && flags == 0, "bad peer access");
  return enter();
}
// As over PCIe, so that atomics between the two GPUs go through their owner.
cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr, int from, int to) {
  return from == to ? cudaErrorInvalidDevice : give(value, 0);
}
cudaError_t cudaDeviceGetPCIBusId(char* bus, int size, int device) {
  std::snprintf(bus, static_cast<size_t>(size), "0000:0%d:00.0", device);
  return cudaSuccess;
}
cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* bus) {
  return give(device, bus[6] - '0');
}

cudaError_t cudaMalloc(void** address, size_t size) {
  require_relaxed();
  return allocate(address, size, current);
}
cudaError_t cudaHostAlloc(void** address, size_t size, unsigned flags) {
  require((flags & cudaHostAllocPortable) != 0, "other devices would not know that it is pinned");
  return allocate(address, size, -1);
}
cudaError_t cudaFree(void* address) { return release(address, false, false); }
cudaError_t cudaFreeHost(void* address) { return release(address, true, false); }
cudaError_t cudaHostGetDevicePointer(void** result, void* host, unsigned) {
  require(allocation_at(host).second.device < 0, "a kernel writes only pinned host memory");
  *result = host;
  return enter();
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* address) {
  const auto [base, found] = allocation_at(address);
  require(base == address && found.device == current && found.fd >= 0,
          "a handle is for the base of a cudaMalloc");
  require(found.is_synchronous, "an unfinished cudaMemset could overwrite a peer's put");
  const Exported exported{getpid(), found.fd, found.device, found.size};
  std::memcpy(handle, &exported, sizeof exported);
  return enter();
}
cudaError_t cudaIpcOpenMemHandle(void** address, cudaIpcMemHandle_t handle, unsigned flags) {
  if (mode_is("no_ipc")) return cudaErrorNotSupported;
  Exported exported{};
  std::memcpy(&exported, &handle, sizeof exported);
  require(exported.pid != getpid(), "a process cannot open its own handle");
  require(flags == cudaIpcMemLazyEnablePeerAccess, "bad flags for a handle");
  const int fd =
      open(systole::support::cat("/proc/", exported.pid, "/fd/", exported.fd).c_str(), O_RDWR);
  *address = add_allocation(fd, {exported.size, exported.device, -1});
  close(fd);
  return enter();
}
cudaError_t cudaIpcCloseMemHandle(void* address) { return release(address, false, true); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  require(flags == cudaStreamNonBlocking, "the stream would wait for the default stream");
  *stream = new CUstream_st{current, priority < 0};
  return enter();
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return enter(std::unique_ptr<CUstream_st>(stream).get());
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return give(status, stream->graph ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return query(stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t, unsigned) {
  return submit(stream, [] {});
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  require(std::getenv("SYSTOLE_MCA_base_trace") != nullptr, "a host function stalls its stream");
  require(!stream->graph, "the graph would call it at each launch");
  return submit(stream, [=] {
    in_host_function = true;
    function(argument);
    in_host_function = false;
  });
}
cudaError_t cudaMemcpy2DAsync(void* dest, size_t dest_pitch, const void* source,
                              size_t source_pitch, size_t width, size_t height, cudaMemcpyKind,
                              cudaStream_t stream) {
  require(width <= dest_pitch && width <= source_pitch, "a row exceeds its pitch");
  return submit(stream, [=] {
    for (size_t i = 0; i < height; ++i) {
      std::memcpy(static_cast<char*>(dest) + i * dest_pitch,
                  static_cast<const char*>(source) + i * source_pitch, width);
    }
  });
}
cudaError_t cudaMemcpyAsync(void* dest, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(dest, bytes, source, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st{{current}};
  return enter();
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return enter(std::unique_ptr<CUevent_st>(event).get());
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  require(event->device == stream->device, "an event and its stream share a context");
  event->busy = true;
  enter(stream);
  return cudaSuccess;  // a fault may show only later
}
cudaError_t cudaEventQuery(cudaEvent_t event) { return query(event); }

}  // extern "C"

// NOLINTEND(bugprone-suspicious-include, readability-named-parameter)
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
