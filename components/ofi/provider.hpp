// The choice among libfabric's providers and network cards.
#pragma once

#include <rdma/fabric.h>

#include <cstdlib>

#include "settings.hpp"

namespace ofi {

using namespace systole::support;
namespace engine = systole::engine;

// Throws if the result is one of libfabric's errors.
void check(ssize_t result, const char* call);

// A default of ours, while it lives, for libfabric, which reads its settings only from the
// environment.
class Suggestion : Pinned {
 public:
  Suggestion(const char* name, int64_t value)
      : name_(std::getenv(name) == nullptr ? name : nullptr) {
    setenv(name, cat(value).c_str(), 0);
  }
  ~Suggestion() {
    if (name_ != nullptr) unsetenv(name_);
  }

 private:
  const char* name_;
};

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

  // With a receive queue for each connection, a peer costs megabytes, and libfabric 1.17 crashes if
  // a message arrives while the connection closes. Each new endpoint reads it.
  const Suggestion shared_receives_{"FI_OFI_RXM_USE_SRX", 1};
  Info info_;
};

}  // namespace ofi
