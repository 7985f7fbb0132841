// The parameters, which mca_pmix.so holds and impl_pmix.so reads.
#pragma once

#include <cstdint>

namespace pmix {

struct Settings {
  int64_t collect;
};

}  // namespace pmix
