// device/cuda in mca_cuda.so, which links nothing: it loads impl_cuda.so where there is a driver.
#include <unistd.h>

#include <systole/mca/support/deferred.hpp>

namespace cuda {

using namespace systole::support;

namespace {

const char* lacks_driver(const systole_mca_services_t* /*services*/) {
  // The driver makes its device file on first use. The last is Windows' subsystem for Linux.
  for (const char* sign : {"/dev/nvidiactl", "/proc/driver/nvidia/version", "/dev/dxg"}) {
    if (access(sign, F_OK) == 0) return nullptr;
  }
  return "this host has no NVIDIA driver (there is no /dev/nvidiactl)";
}

deferred::Part device_part{"impl_cuda.so", "mca_impl_device", nullptr, lacks_driver};

}  // namespace

extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_device_cuda_component =
    deferred::component<device_part>("NVIDIA GPUs, through the CUDA runtime", 50);

}  // namespace cuda
