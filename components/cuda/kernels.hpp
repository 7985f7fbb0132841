// The kernels of device/cuda, which nvcc compiles. Each is launched on the current device.
#pragma once

#include <cuda_runtime_api.h>
#include <systole/mca/device.h>

namespace cuda {

// CUDA otherwise loads each at its first launch, which may wait for all work on the GPU.
cudaError_t load_kernels();
// Any type but SYSTOLE_LONG_DOUBLE.
cudaError_t launch_reduction(cudaStream_t stream, systole_device_reduction_t reduction);
// atomic.old is a device's address for the pinned word.
cudaError_t launch_atomic(cudaStream_t stream, systole_device_atomic_t atomic);
cudaError_t launch_sync(cudaStream_t stream, const systole_device_sync_t& sync);

}  // namespace cuda
