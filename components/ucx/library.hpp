// UCX's context, and the memory that is registered with it.
#pragma once

#include <ucp/api/ucp.h>

#include <map>
#include <systole/mca/support/engine.hpp>

namespace ucx {

using namespace systole::support;
namespace engine = systole::engine;

// Throws unless the status is UCS_OK.
void check(ucs_status_t status, const char* call);

// The native path registers memory a region at a time, when a peer first asks for its key: a
// device may pin what is registered, and most of a heap is never used.
struct Region {
  static constexpr size_t kBytes = size_t{16} << 20U;

  auto operator<=>(const Region&) const = default;

  uint64_t segment;
  uint64_t number;
};

class Library : Pinned {
 public:
  Library();
  ~Library();

  ucp_context_h get() const { return context_.get(); }
  bool has_rdma() const { return has_rdma_; }
  // For PE `from`: the region's address, and then its packed key. Only the first worker asks.
  std::string key(int from, Region region);

 private:
  void open(bool tune_tcp);
  std::string describe() const;

  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context_{nullptr, ucp_cleanup};
  bool has_rdma_ = false;
  std::map<Region, ucp_mem_h> registered_;
};

}  // namespace ucx
