// The choice among libfabric's providers and network cards.
#pragma once

#include <rdma/fabric.h>

#include "settings.hpp"

namespace ofi {

using namespace systole::support;
namespace engine = systole::engine;

// Throws if the result is one of libfabric's errors.
void check(ssize_t result, const char* call);

class Provider {
 public:
  // Throws if none will do.
  explicit Provider(const Settings& settings);

  fi_info* info() const { return info_.get(); }
  // Without the utility provider on top: "verbs" for "verbs;ofi_rxm".
  std::string_view core() const;
  bool is_on_fabric() const;
  bool has_rma_in_hardware() const;
  bool has_atomics_in_hardware() const { return core() == "cxi" || core() == "gni"; }

 private:
  using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;

  static Info choose(const char* provider, const char* domain, uint64_t capabilities);

  Info info_;
};

}  // namespace ofi
