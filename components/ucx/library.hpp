// Owners of UCX's context and workers.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>

#include "common.hpp"

namespace ucx {

// Throws unless the status is UCS_OK.
void check(ucs_status_t status, const char* call);

class Library : Pinned {
 public:
  // The one that exists, or a new one.
  static std::shared_ptr<Library> share();

  Library();

  ucp_context_h get() const { return context_.get(); }
  bool has_rdma() const { return has_rdma_; }
  bool is_native(int64_t path) const { return path == kAuto ? has_rdma_ : path == kNative; }

 private:
  void open(bool tune_tcp);
  std::string describe() const;

  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context_{nullptr, ucp_cleanup};
  bool has_rdma_ = false;
};

// One thread at a time may use it. It takes its endpoints with it.
class Worker : Pinned {
 public:
  Worker(const Library& library, ucp_am_recv_callback_t on_message, void* argument);

  ucp_worker_h get() const { return worker_.get(); }
  const std::string& address() const { return address_; }
  // Becomes readable when there is work, after ucp_worker_arm has succeeded.
  int descriptor() const { return descriptor_; }

  ucs_status_t connect(const std::string& address, ucp_err_handler_t on_error,
                       ucp_ep_h* endpoint) const;

  static constexpr unsigned kMessageId = 0;

 private:
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_{nullptr, ucp_worker_destroy};
  std::string address_;
  int descriptor_ = -1;
};

}  // namespace ucx
