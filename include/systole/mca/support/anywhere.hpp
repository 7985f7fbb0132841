// For C++17 that is compiled for both the CPU and, by nvcc, the GPU.
#pragma once

#ifdef __CUDACC__
#define SYSTOLE_ANYWHERE __host__ __device__
#else
#define SYSTOLE_ANYWHERE
#endif
