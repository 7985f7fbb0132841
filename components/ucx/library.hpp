// UCX's context, and the memory that is registered with it.
#pragma once

#include <ucp/api/ucp.h>

#include <systole/mca/support/engine.hpp>
#include <vector>

namespace ucx {

using namespace systole::support;
namespace engine = systole::engine;

// Throws unless the status is UCS_OK.
void check(ucs_status_t status, const char* call);

class Library : Pinned {
 public:
  Library();
  ~Library();

  ucp_context_h get() const { return context_.get(); }
  bool has_rdma() const { return has_rdma_; }
  // Also one without remote memory access, such as UD.
  bool has_fabric() const { return has_fabric_; }
  bool has_tcp() const { return has_tcp_; }
  // Registers the range, and returns its address and then its packed key.
  std::string expose(std::span<char> range);

 private:
  void open(bool tune_tcp);
  std::string describe() const;

  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context_{nullptr, ucp_cleanup};
  bool has_rdma_ = false;
  bool has_fabric_ = false;
  bool has_tcp_ = false;
  std::vector<ucp_mem_h> registered_;
};

}  // namespace ucx
