// The parameters' values, which mca_ucx.so holds for impl_ucx.so.
#pragma once

#include <cstdint>

namespace ucx {

// In the order of the parameter's choices.
enum Path : int64_t { kAuto, kNative, kMessages };

struct Settings {
  int64_t rma_path;
  int64_t atomic_path;
  int64_t zero_copy;
  int64_t delay;
  int64_t workers;
  int64_t eager_limit;
  int64_t window;
};

}  // namespace ucx
