#include "connection.hpp"

#include <cstring>

namespace ofi {
namespace {

// A completion then means that the target's CPU sees the data, and not only that its card has it.
constexpr uint64_t kDelivered = FI_COMPLETION | FI_DELIVERY_COMPLETE;

// In the order of systole_atomic_op_t.
constexpr std::array kOps{FI_ATOMIC_READ, FI_CSWAP, FI_ATOMIC_WRITE, FI_SUM,
                          FI_BAND,        FI_BOR,   FI_BXOR};

struct Key final : engine::Key {
  Window window;
};

Window window_at(const engine::Target& target) {
  const Window& window = static_cast<const Key&>(*target.key).window;
  return {window.address + target.offset, window.key};
}

// Calls fi_writemsg or fi_readmsg.
template <class Call>
auto moving(Call call, fid_ep* endpoint, fi_addr_t peer, const iovec local, Window window,
            uint64_t flags) {
  return [=](Transfer& self) {
    const fi_rma_iov remote{window.address, local.iov_len, window.key};
    const fi_msg_rma message{.msg_iov = &local,
                             .iov_count = 1,
                             .addr = peer,
                             .rma_iov = &remote,
                             .rma_iov_count = 1,
                             .context = &self.context};
    return call(endpoint, &message, flags);
  };
}

}  // namespace

void check_atomics(fid_ep* endpoint) {
  for (const fi_datatype type : {FI_UINT32, FI_UINT64}) {
    for (const fi_op op : kOps) {
      size_t count = 0;
      const auto is_valid = op == FI_CSWAP ? fi_compare_atomicvalid : fi_fetch_atomicvalid;
      if (is_valid(endpoint, type, op, &count) != 0)
        throw Error(
            "libfabric's provider lacks an atomic operation; set atomic_ofi_path to messages");
    }
  }
}

std::unique_ptr<engine::Key> Connection::unpack(std::string_view packed) {
  auto key = std::make_unique<Key>();
  if (packed.size() != sizeof key->window) throw Error("a peer sent a key of the wrong size");
  packed.copy(reinterpret_cast<char*>(&key->window), packed.size());
  return key;
}

void Connection::start(Transfer& transfer, Operation* operation, void* result, size_t bytes) {
  Epoch& epoch = epochs_.back();
  ++epoch.pending;
  transfer.complete = [=, this, &epoch, &transfer](const fi_cq_tagged_entry&, const char* error) {
    if (error != nullptr) epoch.error = error;
    if (result != nullptr) std::memcpy(result, &transfer.words[2], bytes);
    --epoch.pending;
    if (operation != nullptr) operation->finish(error);
    finish_flushes();
  };
  worker_.start(peer_, transfer);
}

void Connection::flush(Operation& operation) {
  epochs_.back().flush = &operation;
  epochs_.emplace_back();
  finish_flushes();
}

void Connection::finish_flushes() {
  while (epochs_.front().flush != nullptr && epochs_.front().pending == 0) {
    const Epoch epoch = epochs_.front();
    epochs_.pop_front();
    epoch.flush->finish(epoch.error);
  }
}

void Connection::put(const engine::Target& dest, std::string_view data, Operation* operation) {
  Transfer& transfer = worker_.new_transfer();
  const uint64_t inject = data.size() <= worker_.info().tx_attr->inject_size ? FI_INJECT : 0;
  transfer.post =
      moving(fi_writemsg, worker_.endpoint(), peer_, {const_cast<char*>(data.data()), data.size()},
             window_at(dest), kDelivered | inject);
  start(transfer, operation);
}

void Connection::get(std::span<char> dest, const engine::Target& source, Operation* operation) {
  Transfer& transfer = worker_.new_transfer();
  transfer.post = moving(fi_readmsg, worker_.endpoint(), peer_, {dest.data(), dest.size()},
                         window_at(source), FI_COMPLETION);
  start(transfer, operation);
}

bool Connection::atomic(const engine::Target& word, const engine::Amo& amo, void* result,
                        Operation* operation) {
  Transfer& transfer = worker_.new_transfer();
  const auto set = [&](uint64_t& place, uint64_t value) {
    const auto narrow = static_cast<uint32_t>(value);
    std::memcpy(&place, amo.size == 4 ? static_cast<const void*>(&narrow) : &value, amo.size);
  };
  set(transfer.words[0], amo.value);
  set(transfer.words[1], amo.expected);
  transfer.post = [this, window = window_at(word), op = kOps.at(amo.op),
                   fetches = result != nullptr,
                   type = amo.size == 4 ? FI_UINT32 : FI_UINT64](Transfer& self) {
    const fi_ioc operand{op != FI_ATOMIC_READ ? self.words.data() : nullptr, 1};
    const fi_ioc expected{&self.words[1], 1};
    fi_ioc old{&self.words[2], 1};
    const fi_rma_ioc remote{window.address, 1, window.key};
    const fi_msg_atomic message{.msg_iov = &operand,
                                .iov_count = 1,
                                .addr = peer_,
                                .rma_iov = &remote,
                                .rma_iov_count = 1,
                                .datatype = type,
                                .op = op,
                                .context = &self.context};
    fid_ep* endpoint = worker_.endpoint();
    if (op == FI_CSWAP)
      return fi_compare_atomicmsg(endpoint, &message, &expected, nullptr, 1, &old, nullptr, 1,
                                  kDelivered);
    return fetches ? fi_fetch_atomicmsg(endpoint, &message, &old, nullptr, 1, kDelivered)
                   : fi_atomicmsg(endpoint, &message, kDelivered);
  };
  start(transfer, operation, result, amo.size);
  return true;
}

}  // namespace ofi
