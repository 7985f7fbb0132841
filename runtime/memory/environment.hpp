// The environment variables of the OpenSHMEM specification.
#pragma once

#include <optional>
#include <string>

namespace systole {

struct Environment {
  static constexpr size_t kDefaultHeapSize = size_t{4} << 30U;

  // Throws if the heap size is not valid.
  Environment();

  // What SHMEM_VERSION and SHMEM_INFO ask for; empty if neither is set.
  std::string banner(size_t heap_size_in_use) const;

  std::optional<size_t> heap_size;
  std::string heap_variable;  // the spelling that the user chose
  bool debug;
};

}  // namespace systole
