#include "connection.hpp"

#include <cstring>

namespace ucx {
namespace {

struct Key final : engine::Key {
  ~Key() override {
    if (handle != nullptr) ucp_rkey_destroy(handle);
  }

  uint64_t address = 0;
  ucp_rkey_h handle = nullptr;
};

std::pair<uint64_t, ucp_rkey_h> key_for(const engine::Target& target) {
  const auto& key = static_cast<const Key&>(*target.key);
  return {key.address + target.offset, key.handle};
}

void finish(Operation* operation, ucs_status_t status) {
  or_fatal([&] {
    if (operation != nullptr)
      operation->finish(status != UCS_OK ? ucs_status_string(status) : nullptr);
  });
}

// Holds an atomic's operands, which outlive the call.
struct Update final : Operation {
  union Word {
    uint32_t narrow;
    uint64_t wide;
  };

  void set(Word& word, uint64_t value) const {
    word = size == 4 ? Word{.narrow = static_cast<uint32_t>(value)} : Word{.wide = value};
  }
  void finish(const char* error) override {
    if (result != nullptr) std::memcpy(result, &reply, size);
    if (next != nullptr) next->finish(error);
    delete this;
  }

  size_t size;
  void* result;
  Operation* next;
  Word operand;
  Word reply;
};

}  // namespace

ucp_request_param_t params_for(Operation* operation) {
  return {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
          .cb = {.send =
                     [](void* request, ucs_status_t status, void* finished) {
                       ucp_request_free(request);
                       finish(static_cast<Operation*>(finished), status);
                     }},
          .user_data = operation};
}

void began(ucs_status_ptr_t result, Operation* operation) {
  if (UCS_PTR_IS_PTR(result)) return;
  if (operation == nullptr) check(UCS_PTR_STATUS(result), "a remote access over UCX");
  finish(operation, UCS_PTR_STATUS(result));
}

// Not UCP_ERR_HANDLING_MODE_PEER, which gives up shared memory and TCP's zero-copy rendezvous for
// a recovery that we do not attempt. A broken connection still reaches the handler, and the
// heartbeat covers the rest.
Connection::Connection(ucp_worker_h worker, int pe, std::string_view address, engine::Peer*& peer)
    : worker_(worker), pe_(pe), peer_(peer) {
  const ucp_ep_params_t params{
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER,
      .address = reinterpret_cast<const ucp_address_t*>(address.data()),
      .err_handler = {[](void* lost, ucp_ep_h, ucs_status_t status) {
                        if (auto* end = *static_cast<engine::Peer**>(lost))
                          end->lose(ucs_status_string(status));
                      },
                      static_cast<void*>(&peer)}};
  if (ucp_ep_create(worker, &params, &endpoint_) != UCS_OK) endpoint_ = nullptr;
}

void Connection::send_message(std::string_view header, std::string_view data, uint32_t protocol,
                              Operation& operation) {
  if (endpoint_ == nullptr) return finish(&operation, UCS_ERR_UNREACHABLE);
  ucp_request_param_t params = params_for(&operation);
  params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = protocol;
  began(ucp_am_send_nbx(endpoint_, kMessageId, header.data(), header.size(), data.data(),
                        data.size(), &params),
        &operation);
}

// ---- Native operations ----

std::unique_ptr<engine::Key> Connection::unpack(std::string_view packed) {
  auto key = std::make_unique<Key>();
  if (packed.size() <= sizeof key->address) fatal("PE ", pe_, " sent a key that is cut short");
  packed.copy(reinterpret_cast<char*>(&key->address), sizeof key->address);
  check(ucp_ep_rkey_unpack(endpoint_, &packed[sizeof key->address], &key->handle),
        "ucp_ep_rkey_unpack");
  return key;
}

void Connection::put(const engine::Target& dest, std::string_view data, Operation* operation) {
  auto [address, key] = key_for(dest);
  const ucp_request_param_t params = params_for(operation);
  began(ucp_put_nbx(endpoint_, data.data(), data.size(), address, key, &params), operation);
}

void Connection::get(std::span<char> dest, const engine::Target& source, Operation* operation) {
  auto [address, key] = key_for(source);
  const ucp_request_param_t params = params_for(operation);
  began(ucp_get_nbx(endpoint_, dest.data(), dest.size(), address, key, &params), operation);
}

bool Connection::atomic(const engine::Target& word, const engine::Amo& amo, void* result,
                        Operation* operation) {
  // In Debian 12's build of UCX 1.13, the transports within a host ignore the operand of a fetching
  // and, or and xor. Their compare-and-swap is sound.
  if (result != nullptr && amo.op >= SYSTOLE_ATOMIC_AND && engine::boot().is_local(pe_) != 0)
    return false;
  // In the order of systole_atomic_op_t. A fetch adds zero.
  constexpr std::array kOpcodes{UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_CSWAP, UCP_ATOMIC_OP_SWAP,
                                UCP_ATOMIC_OP_ADD, UCP_ATOMIC_OP_AND,   UCP_ATOMIC_OP_OR,
                                UCP_ATOMIC_OP_XOR};
  auto [address, key] = key_for(word);
  auto* update = new Update;
  update->size = amo.size;
  update->result = result;
  update->next = operation;
  // A compare-and-swap takes the new value in the place of the reply.
  update->set(update->reply, amo.value);
  update->set(update->operand, amo.op == SYSTOLE_ATOMIC_CSWAP   ? amo.expected
                               : amo.op == SYSTOLE_ATOMIC_FETCH ? 0
                                                                : amo.value);
  ucp_request_param_t params = params_for(update);
  params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
  params.datatype = ucp_dt_make_contig(amo.size);
  if (result != nullptr || amo.op == SYSTOLE_ATOMIC_SWAP) {
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    params.reply_buffer = &update->reply;
  }
  began(
      ucp_atomic_op_nbx(endpoint_, kOpcodes.at(amo.op), &update->operand, 1, address, key, &params),
      update);
  return true;
}

void Connection::flush(Operation& operation) {
  const ucp_request_param_t params = params_for(&operation);
  began(ucp_ep_flush_nbx(endpoint_, &params), &operation);
}

}  // namespace ucx
