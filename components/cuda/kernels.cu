#include <algorithm>
#include <cstdint>
#include <limits>
#include <systole/mca/support/narrow.hpp>
#include <systole/mca/support/signalling.hpp>
#include <type_traits>

#include "kernels.hpp"

namespace cuda {
namespace {

using systole::support::Bfloat16;
using systole::support::Half;

constexpr unsigned kThreads = 256;
constexpr size_t kMostBlocks = 8192;

template <class Part>
struct Complex {
  Part real, imaginary;
};

// The operator is the same in all threads and memory sets the pace, so the choice costs nothing,
// and there is a seventh of the code to compile.
template <class T>
__device__ T apply(systole_reduction_t reduction, T a, T b) {
  if (reduction == SYSTOLE_MIN) return b < a ? b : a;
  if (reduction == SYSTOLE_MAX) return a < b ? b : a;
  if constexpr (std::is_integral_v<T>) {
    // Integers wrap, which is defined only for unsigned ones.
    using Wide = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    const auto x = Wide{static_cast<std::make_unsigned_t<T>>(a)};
    const auto y = Wide{static_cast<std::make_unsigned_t<T>>(b)};
    if (reduction == SYSTOLE_AND) return static_cast<T>(x & y);
    if (reduction == SYSTOLE_OR) return static_cast<T>(x | y);
    if (reduction == SYSTOLE_XOR) return static_cast<T>(x ^ y);
    return static_cast<T>(reduction == SYSTOLE_SUM ? x + y : x * y);
  } else {
    return static_cast<T>(reduction == SYSTOLE_SUM ? a + b : a * b);
  }
}

template <class Part>
__device__ Complex<Part> apply(systole_reduction_t reduction, Complex<Part> a, Complex<Part> b) {
  if (reduction == SYSTOLE_SUM) return {a.real + b.real, a.imaginary + b.imaginary};
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// A kernel's one parameter.
template <class T>
struct Reduction {
  systole_device_reduction_t given;
  T identity;
};

template <class T>
__global__ void reduce(Reduction<T> work) {
  auto* dest = static_cast<T*>(work.given.dest);
  const auto* left = static_cast<const T*>(work.given.left);
  const auto* right = static_cast<const T*>(work.given.right);
  const size_t step = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < work.given.count; i += step) {
    dest[i] = left != nullptr ? apply(work.given.reduction, left[i], right[i]) : work.identity;
  }
}

template <class Word>
__global__ void update(systole_device_atomic_t work) {
  *work.old = systole::support::signalling::update(work.op, static_cast<Word*>(work.word),
                                                   static_cast<Word>(work.value),
                                                   static_cast<Word>(work.expected));
}

__global__ void synchronize(systole_device_sync_t work) {
  systole::support::signalling::Step(work).finish();
}

// Unlike <<< >>>, this returns the launch's own error.
template <class Work>
cudaError_t launch(void (*kernel)(Work), size_t blocks, unsigned threads, cudaStream_t stream,
                   Work work) {
  void* parameters[] = {&work};
  return cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(blocks)), dim3(threads), parameters, 0,
                          stream);
}

template <class T>
T identity(systole_reduction_t reduction) {
  if constexpr (systole::support::kIsNarrow<T>) {
    return T(identity<float>(reduction));
  } else if constexpr (std::is_arithmetic_v<T>) {
    using Limits = std::numeric_limits<T>;
    const T largest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (reduction == SYSTOLE_MIN) return largest;
    if (reduction == SYSTOLE_MAX)
      return Limits::has_infinity ? static_cast<T>(0 - largest) : Limits::min();
    return static_cast<T>(reduction == SYSTOLE_AND ? -1 : reduction == SYSTOLE_PROD ? 1 : 0);
  } else {
    return {reduction == SYSTOLE_PROD ? 1.0F : 0.0F, 0};
  }
}

template <class T>
cudaError_t launch_for(cudaStream_t stream, const systole_device_reduction_t& given) {
  const size_t blocks = std::min((given.count + kThreads - 1) / kThreads, kMostBlocks);
  return launch(reduce<T>, blocks, kThreads, stream,
                Reduction<T>{given, identity<T>(given.reduction)});
}

// Asking about a kernel loads it.
template <class Work>
cudaError_t load(void (*kernel)(Work)) {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, kernel);
}

}  // namespace

cudaError_t load_kernels() {
  for (const cudaError_t error :
       {load(reduce<int8_t>), load(reduce<uint8_t>), load(reduce<int16_t>), load(reduce<uint16_t>),
        load(reduce<int32_t>), load(reduce<uint32_t>), load(reduce<int64_t>),
        load(reduce<uint64_t>), load(reduce<float>), load(reduce<double>),
        load(reduce<Complex<float>>), load(reduce<Complex<double>>), load(reduce<Half>),
        load(reduce<Bfloat16>), load(synchronize), load(update<unsigned>),
        load(update<unsigned long long>)}) {
    if (error != cudaSuccess) return error;
  }
  return cudaSuccess;
}

cudaError_t launch_reduction(cudaStream_t stream, systole_device_reduction_t reduction) {
  switch (reduction.type) {
    case SYSTOLE_INT8: return launch_for<int8_t>(stream, reduction);
    case SYSTOLE_UINT8: return launch_for<uint8_t>(stream, reduction);
    case SYSTOLE_INT16: return launch_for<int16_t>(stream, reduction);
    case SYSTOLE_UINT16: return launch_for<uint16_t>(stream, reduction);
    case SYSTOLE_INT32: return launch_for<int32_t>(stream, reduction);
    case SYSTOLE_UINT32: return launch_for<uint32_t>(stream, reduction);
    case SYSTOLE_INT64: return launch_for<int64_t>(stream, reduction);
    case SYSTOLE_UINT64: return launch_for<uint64_t>(stream, reduction);
    case SYSTOLE_FLOAT: return launch_for<float>(stream, reduction);
    case SYSTOLE_DOUBLE: return launch_for<double>(stream, reduction);
    case SYSTOLE_COMPLEX_FLOAT: return launch_for<Complex<float>>(stream, reduction);
    case SYSTOLE_COMPLEX_DOUBLE: return launch_for<Complex<double>>(stream, reduction);
    case SYSTOLE_HALF: return launch_for<Half>(stream, reduction);
    case SYSTOLE_BFLOAT16: return launch_for<Bfloat16>(stream, reduction);
    default: return cudaErrorNotSupported;
  }
}

cudaError_t launch_atomic(cudaStream_t stream, systole_device_atomic_t atomic) {
  return launch(atomic.size == 4 ? update<unsigned> : update<unsigned long long>, 1, 1, stream,
                atomic);
}

cudaError_t launch_sync(cudaStream_t stream, const systole_device_sync_t& sync) {
  return launch(synchronize, 1, 1, stream, sync);
}

}  // namespace cuda
