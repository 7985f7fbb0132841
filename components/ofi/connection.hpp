// A worker's view of one peer, and the native operations on that peer's memory.
#pragma once

#include "worker.hpp"

namespace ofi {

class Connection final : public engine::Connection {
 public:
  Connection(Worker& worker, fi_addr_t peer) : worker_(worker), peer_(peer) {}

  void send(std::string_view message, Operation& operation) override {
    worker_.send(peer_, message, operation);
  }
  void send_large(std::string_view head, std::string_view body, Operation& operation) override {
    worker_.send_large(peer_, head, body, operation);
  }

  void put(const engine::Target& dest, std::string_view data, Operation* operation) override;
  void get(std::span<char> dest, const engine::Target& source, Operation* operation) override;
  bool atomic(const engine::Target& word, const engine::Amo& amo, void* result,
              Operation* operation) override;
  void flush(Operation& operation) override;
  std::unique_ptr<engine::Key> unpack(std::string_view packed) override;

 private:
  // The operations between two flushes. They complete in any order.
  struct Epoch {
    size_t pending = 0;
    Operation* flush = nullptr;
    const char* error = nullptr;
  };

  // After the completion, `bytes` of the transfer's result go to `result`.
  void start(Transfer& transfer, Operation* operation, void* result = nullptr, size_t bytes = 0);
  void finish_flushes();

  Worker& worker_;
  const fi_addr_t peer_;
  std::deque<Epoch> epochs_{1};
};

// Throws unless the endpoint has every atomic operation that OpenSHMEM needs.
void check_atomics(fid_ep* endpoint);

}  // namespace ofi
