/* cuda-peers PUT_MIB: what CUDA alone reaches, for systole-gpu-report. Nothing of Systole's. */
#include <cuda_runtime_api.h>

#include "timing.h"

#define CUDA_CHECK(CALL) check((int)(CALL), #CALL)

static void check(int error, const char* call) {
  if (error == 0) return;
  fprintf(stderr, "cuda-peers: %s failed with code %d\n", call, error);
  exit(1);
}

static cudaStream_t stream;

struct copy {
  void *dest, *source;
  size_t bytes;
};

static void copy_async(void* argument) {
  const struct copy* it = argument;
  CUDA_CHECK(cudaMemcpyAsync(it->dest, it->source, it->bytes, cudaMemcpyHostToDevice, stream));
  CUDA_CHECK(cudaStreamSynchronize(stream));
}

static void copy_between_devices(void* argument) {
  const struct copy* it = argument;
  CUDA_CHECK(cudaMemcpy(it->dest, it->source, it->bytes, cudaMemcpyDefault));
  CUDA_CHECK(cudaDeviceSynchronize()); /* such a cudaMemcpy returns before it is complete */
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: cuda-peers PUT_MIB\n", stderr);
    return 2;
  }
  struct copy between = {.bytes = strtoul(argv[1], NULL, 10) << 20};
  struct copy up = {.bytes = kPacketBytes};

  /* The GPUs that two PEs take. */
  int count = 0, reaches = 0;
  CUDA_CHECK(cudaGetDeviceCount(&count));
  CUDA_CHECK(cudaSetDevice(1 % count));
  CUDA_CHECK(cudaMalloc(&between.dest, between.bytes));
  CUDA_CHECK(cudaSetDevice(0));
  if (count > 1) CUDA_CHECK(cudaDeviceCanAccessPeer(&reaches, 0, 1));
  if (reaches) CUDA_CHECK(cudaDeviceEnablePeerAccess(1, 0));
  CUDA_CHECK(cudaMalloc(&between.source, between.bytes));
  CUDA_CHECK(cudaMalloc(&up.dest, up.bytes));
  CUDA_CHECK(cudaMallocHost(&up.source, up.bytes));
  CUDA_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  print_rate("copy_to_device", (double)up.bytes, median_seconds(copy_async, &up));
  print_rate("copy_on_device", (double)between.bytes,
             median_seconds(copy_between_devices, &between));
  return 0;
}
