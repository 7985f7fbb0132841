// Puts, gets, atomics, signals and barriers inside a kernel, among the PEs of one host.
//
// It needs C++17, and no relocatable device code. Under the component basic the same code runs with
// threads as lanes. A mistake, or a wait beyond base_device_wait_limit, ends the job with a
// message.
#ifndef SYSTOLE_KERNEL_HPP
#define SYSTOLE_KERNEL_HPP

#include <pthread.h>
#include <shmem.h>
#include <systole/device.h>
#include <systole/window.h>

#include <algorithm>
#include <cstdio>
#include <systole/mca/support/signalling.hpp>
#include <vector>

namespace systole::kernel {

// ---- Lanes: the threads that make a call together, with the same arguments ----

struct Thread {
  static SYSTOLE_ANYWHERE unsigned index() { return 0; }
  static SYSTOLE_ANYWHERE unsigned count() { return 1; }
  static SYSTOLE_ANYWHERE void sync() {}
};

#ifdef __CUDACC__
struct Block {
  static __device__ unsigned index() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static __device__ unsigned count() { return blockDim.x * blockDim.y * blockDim.z; }
  static __device__ void sync() { __syncthreads(); }
  static __device__ unsigned block() { return blockIdx.x; }
  static __device__ unsigned blocks() { return gridDim.x; }
};

// A whole one.
struct Warp {
  static __device__ unsigned index() { return Block::index() % 32; }
  static __device__ unsigned count() { return 32; }
  static __device__ void sync() { __syncwarp(); }
};

// Before a template that is given lanes: each kind exists on only one side.
#define SYSTOLE_FOR_LANES _Pragma("nv_exec_check_disable")
#else
#define SYSTOLE_FOR_LANES
#endif

// A Block of a simulated device.
struct HostBlock {
  unsigned index() const { return lane; }
  unsigned count() const { return lanes; }
  void sync() const { pthread_barrier_wait(barrier); }
  unsigned block() const { return number; }
  unsigned blocks() const { return numbers; }

  unsigned lane, lanes, number, numbers;
  pthread_barrier_t* barrier;
};

// Pass it to kernels by value. A remote place is named by the address of the same place in data().
class Window {
 public:
  explicit Window(const systole_window_t& window) : window_(window) {}

  SYSTOLE_ANYWHERE int rank() const { return window_.rank; }
  SYSTOLE_ANYWHERE int size() const { return window_.size; }
  // Whether atomics and SHMEM_SIGNAL_ADD work. They do not between GPUs that only share PCIe.
  SYSTOLE_ANYWHERE bool has_atomics() const { return window_.has_atomics != 0; }

  // This PE's block, for use in a kernel.
  template <class T>
  SYSTOLE_ANYWHERE T* data() const {
    return reinterpret_cast<T*>(window_.own.data);
  }
  // Where loads and stores reach `count` elements of a member.
  template <class T>
  SYSTOLE_ANYWHERE T* at(T* address, size_t count, int rank) const {
    if (rank < 0 || rank >= size())
      raise(*window_.guard, support::signalling::kBadRank, static_cast<uint64_t>(rank), size());
    const size_t offset =
        reinterpret_cast<size_t>(address) - reinterpret_cast<size_t>(data<char>());
    if (offset > window_.bytes || count > (window_.bytes - offset) / sizeof(T))
      raise(*window_.guard, support::signalling::kOutside, offset, count * sizeof(T),
            window_.bytes);
    if (offset % alignof(T) != 0)
      raise(*window_.guard, support::signalling::kMisaligned, offset, alignof(T));
    return reinterpret_cast<T*>(window_.members[rank].data + offset);
  }

  // The target sees the data after a later signal or barrier of these lanes.
  SYSTOLE_FOR_LANES template <class Lanes, class T>
  SYSTOLE_ANYWHERE void put(Lanes lanes, T* dest, const T* source, size_t count, int rank) const {
    copy(lanes, at(dest, count, rank), source, count);
  }
  SYSTOLE_FOR_LANES template <class Lanes, class T>
  SYSTOLE_ANYWHERE void get(Lanes lanes, T* dest, const T* source, size_t count, int rank) const {
    copy(lanes, dest, at(source, count, rank), count);
  }

  // `op` is SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD.
  SYSTOLE_FOR_LANES template <class Lanes, class T>
  SYSTOLE_ANYWHERE void put_signal(Lanes lanes, T* dest, const T* source, size_t count,
                                   uint64_t* signal, uint64_t value, int op, int rank) const {
    check(op == SHMEM_SIGNAL_SET || op == SHMEM_SIGNAL_ADD, op);
    if (op == SHMEM_SIGNAL_ADD) require_atomics();
    put(lanes, dest, source, count, rank);
    together(lanes, {op == SHMEM_SIGNAL_SET ? SYSTOLE_DEVICE_SIGNAL_SET : SYSTOLE_DEVICE_SIGNAL_ADD,
                     at(signal, 1, rank), value, 0, window_});
  }
  // `cmp` is one of the SHMEM_CMP_ constants.
  SYSTOLE_FOR_LANES template <class Lanes>
  SYSTOLE_ANYWHERE void wait_until(Lanes lanes, uint64_t* signal, int cmp, uint64_t value) const {
    check(support::signalling::is_comparison(cmp), cmp);
    together(lanes, {SYSTOLE_DEVICE_WAIT, at(signal, 1, rank()), value, cmp, window_});
  }
  // One set of lanes calls it on each member. It completes their puts.
  SYSTOLE_FOR_LANES template <class Lanes>
  SYSTOLE_ANYWHERE void barrier(Lanes lanes) const {
    lanes.sync();
    together(lanes, {SYSTOLE_DEVICE_BARRIER, nullptr, 0, 0, window_});
  }

  // For one thread, on an integer of 4 or 8 bytes. Each returns the old value.
  template <class T>
  SYSTOLE_ANYWHERE T fetch(T* word, int rank) const {
    return support::signalling::acquire(at(word, 1, rank));
  }
#define SYSTOLE_WINDOW_ATOMIC(NAME, OP)                                     \
  template <class T>                                                        \
  SYSTOLE_ANYWHERE T NAME(T* word, std::decay_t<T> value, int rank) const { \
    return update(OP, word, value, T{}, rank);                              \
  }
  SYSTOLE_WINDOW_ATOMIC(swap, SYSTOLE_DEVICE_SWAP)
  SYSTOLE_WINDOW_ATOMIC(fetch_add, SYSTOLE_DEVICE_ADD)
  SYSTOLE_WINDOW_ATOMIC(fetch_and, SYSTOLE_DEVICE_AND)
  SYSTOLE_WINDOW_ATOMIC(fetch_or, SYSTOLE_DEVICE_OR)
  SYSTOLE_WINDOW_ATOMIC(fetch_xor, SYSTOLE_DEVICE_XOR)
#undef SYSTOLE_WINDOW_ATOMIC
  template <class T>
  SYSTOLE_ANYWHERE T compare_swap(T* word, std::decay_t<T> expected, std::decay_t<T> value,
                                  int rank) const {
    return update(SYSTOLE_DEVICE_CSWAP, word, value, expected, rank);
  }

 private:
  struct [[gnu::may_alias]] alignas(16) Wide {
    uint64_t low, high;
  };

  SYSTOLE_FOR_LANES template <class Lanes, class T>
  static SYSTOLE_ANYWHERE void copy(Lanes lanes, T* dest, const T* source, size_t count) {
    static_assert(std::is_trivially_copyable_v<T>, "elements travel as bytes");
    lanes.sync();
    const bool is_aligned =
        (reinterpret_cast<size_t>(dest) | reinterpret_cast<size_t>(source)) % sizeof(Wide) == 0;
    const size_t wide =
        is_aligned && sizeof(Wide) % sizeof(T) == 0 ? count * sizeof(T) / sizeof(Wide) : 0;
    for (size_t i = lanes.index(); i < wide; i += lanes.count())
      reinterpret_cast<Wide*>(dest)[i] = reinterpret_cast<const Wide*>(source)[i];
    for (size_t i = wide * sizeof(Wide) / sizeof(T) + lanes.index(); i < count; i += lanes.count())
      dest[i] = source[i];
    lanes.sync();
  }

  SYSTOLE_FOR_LANES template <class Lanes>
  static SYSTOLE_ANYWHERE void together(Lanes lanes, const systole_device_sync_t& sync) {
    if (lanes.index() == 0) support::signalling::Step(sync).finish();
    lanes.sync();
  }

  template <class T>
  SYSTOLE_ANYWHERE T update(systole_device_atomic_op_t op, T* word, T value, T expected,
                            int rank) const {
    static_assert(std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));
    require_atomics();
    return support::signalling::update(op, at(word, 1, rank), value, expected);
  }

  SYSTOLE_ANYWHERE void require_atomics() const {
    if (!has_atomics()) raise(*window_.guard, support::signalling::kNoAtomics);
  }
  SYSTOLE_ANYWHERE void check(bool is_good, int constant) const {
    if (!is_good)
      raise(*window_.guard, support::signalling::kBadConstant, static_cast<uint64_t>(constant));
  }

  systole_window_t window_;
};

// ---- One source for a GPU and for a simulated device ----

// Calls body(HostBlock) now, on `lanes` threads, for one block after another.
template <class Body>
void run_on_threads(unsigned blocks, unsigned lanes, const Body& body) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, lanes);
  const auto run = [&](unsigned lane) {
    for (unsigned block = 0; block < blocks; ++block) {
      body(HostBlock{lane, lanes, block, blocks, &barrier});
      pthread_barrier_wait(&barrier);
    }
  };
  std::vector<std::thread> others;
  for (unsigned lane = 1; lane < lanes; ++lane) others.emplace_back(run, lane);
  run(0);
  for (std::thread& other : others) other.join();
  pthread_barrier_destroy(&barrier);
}

#ifdef __CUDACC__
template <class Body>
__global__ void run_on_gpu(Body body) {
  body(Block());
}
#endif

// Runs body(Block) as a kernel of the thread's current device; or body(HostBlock), with at most
// four lanes, on a simulated one. Blocks must not wait for each other.
template <class Body>
void launch(systole_stream_t stream, unsigned blocks, unsigned lanes, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body>, "a kernel's arguments travel as bytes");
#ifdef __CUDACC__
  if (systole_device_is_gpu() != 0) {
    auto* native = static_cast<cudaStream_t>(systole_stream_native(stream));
    run_on_gpu<<<blocks, lanes, 0, native>>>(body);
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
      std::fprintf(stderr, "systole::kernel::launch: %s\n", cudaGetErrorString(error));
      shmem_global_exit(1);
    }
    return;
  }
#endif
  const struct Launch {
    unsigned blocks, lanes;
    Body body;
  } launch{blocks, std::clamp(lanes, 1U, 4U), body};
  const auto run = [](void* copy) {
    const Launch& it = *static_cast<Launch*>(copy);
    run_on_threads(it.blocks, it.lanes, it.body);
  };
  systole_stream_launch(stream, run, &launch, sizeof launch);
}

}  // namespace systole::kernel

#endif
