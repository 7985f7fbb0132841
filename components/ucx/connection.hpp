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
  Connection(Library& library, ucp_worker_h worker, int pe, std::string_view address,
             engine::Peer*& peer);
  ~Connection() override;

  void send(std::string_view message, Operation& operation) override {
    send_message({}, message, UCP_AM_SEND_FLAG_EAGER, operation);
  }
  void send_large(std::string_view head, std::string_view body, Operation& operation) override {
    send_message(head, body, UCP_AM_SEND_FLAG_RNDV, operation);
  }

  size_t reach(systole_mca_remote_t place) override;
  void put(systole_mca_remote_t dest, std::string_view data, Operation* operation) override;
  void get(std::span<char> dest, systole_mca_remote_t source, Operation* operation) override;
  bool atomic(systole_mca_remote_t word, const engine::Amo& amo, void* result,
              Operation* operation) override;
  void flush(Operation& operation) override;
  void read_note(std::string_view bytes) override;

 private:
  struct Key {
    uint64_t address = 0;
    ucp_rkey_h handle = nullptr;  // null until the peer has answered
  };

  void send_message(std::string_view header, std::string_view data, uint32_t protocol,
                    Operation& operation);
  Key key_for(systole_mca_remote_t place) const;

  Library& library_;
  const int pe_;
  engine::Peer*& peer_;
  // It goes with the worker. Closing it would flush it, and UCX prints an error for that if the
  // peer has closed first.
  ucp_ep_h endpoint_ = nullptr;
  std::map<Region, Key> keys_;
};

}  // namespace ucx
