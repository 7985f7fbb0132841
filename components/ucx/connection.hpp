// An endpoint of UCX's. Messages are active messages; a body goes by rendezvous, under its head.
#pragma once

#include "library.hpp"

namespace ucx {

using engine::Operation;

constexpr unsigned kMessageId = 0;

// For a call of UCP's that finishes the operation, whose result goes to `began`.
ucp_request_param_t params_for(Operation* operation);
void began(ucs_status_ptr_t result, Operation* operation);

class Connection final : public engine::Connection {
 public:
  // `peer` lives as long as the worker, and is cleared when this connection goes.
  Connection(ucp_worker_h worker, int pe, std::string_view address, engine::Peer*& peer);
  ~Connection() override { peer_ = nullptr; }

  void send(std::string_view message, Operation& operation) override {
    send_message({}, message, UCP_AM_SEND_FLAG_EAGER, operation);
  }
  void send_large(std::string_view head, std::string_view body, Operation& operation) override {
    send_message(head, body, UCP_AM_SEND_FLAG_RNDV, operation);
  }

  void put(const engine::Target& dest, std::string_view data, Operation* operation) override;
  void get(std::span<char> dest, const engine::Target& source, Operation* operation) override;
  bool atomic(const engine::Target& word, const engine::Amo& amo, void* result,
              Operation* operation) override;
  void flush(Operation& operation) override;
  void fence() override { check(ucp_worker_fence(worker_), "ucp_worker_fence"); }
  std::unique_ptr<engine::Key> unpack(std::string_view packed) override;

 private:
  void send_message(std::string_view header, std::string_view data, uint32_t protocol,
                    Operation& operation);

  ucp_worker_h worker_;
  const int pe_;
  engine::Peer*& peer_;
  // It goes with the worker. Closing it would flush it, and UCX prints an error for that if the
  // peer has closed first.
  ucp_ep_h endpoint_ = nullptr;
};

}  // namespace ucx
