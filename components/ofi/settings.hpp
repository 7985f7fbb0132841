// The parameters' values, which mca_ofi.so holds for impl_ofi.so.
#pragma once

#include <systole/mca/support/engine_params.hpp>

namespace ofi {

struct Settings : systole::engine::Settings {
  const char* provider;
  const char* domain;
};

}  // namespace ofi
