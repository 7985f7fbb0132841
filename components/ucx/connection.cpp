#include "connection.hpp"

#include <cstring>

namespace ucx {
namespace {

Region region_of(systole_mca_remote_t place) {
  return {static_cast<uint64_t>(place.segment), place.offset / Region::kBytes};
}

std::string note_for(Region region) { return {reinterpret_cast<char*>(&region), sizeof region}; }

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
Connection::Connection(Library& library, ucp_worker_h worker, int pe, std::string_view address,
                       engine::Peer*& peer)
    : library_(library), pe_(pe), peer_(peer) {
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

Connection::~Connection() {
  peer_ = nullptr;
  for (const auto& [region, key] : keys_) {
    if (key.handle != nullptr) ucp_rkey_destroy(key.handle);
  }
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

// A note is a region, and in an answer then its key.
void Connection::read_note(std::string_view bytes) {
  Region region{};
  if (bytes.size() == sizeof region) {
    bytes.copy(reinterpret_cast<char*>(&region), sizeof region);
    return peer_->note(note_for(region) + library_.key(pe_, region));
  }
  const bool is_whole = bytes.size() > sizeof region + sizeof(uint64_t);
  if (is_whole) bytes.copy(reinterpret_cast<char*>(&region), sizeof region);
  if (!is_whole || !keys_.contains(region)) fatal("PE ", pe_, " sent a key that was not asked for");
  Key& key = keys_[region];
  bytes.copy(reinterpret_cast<char*>(&key.address), sizeof key.address, sizeof region);
  check(ucp_ep_rkey_unpack(endpoint_, &bytes[sizeof region + sizeof key.address], &key.handle),
        "ucp_ep_rkey_unpack");
}

size_t Connection::reach(systole_mca_remote_t place) {
  const auto [entry, is_new] = keys_.try_emplace(region_of(place));
  if (is_new) peer_->note(note_for(entry->first));
  if (const Key& key = entry->second; key.handle == nullptr)
    peer_->wait("a first remote access", [&] { return key.handle != nullptr; });
  return Region::kBytes - place.offset % Region::kBytes;
}

Connection::Key Connection::key_for(systole_mca_remote_t place) const {
  const Key& key = keys_.at(region_of(place));
  return {key.address + place.offset % Region::kBytes, key.handle};
}

void Connection::put(systole_mca_remote_t dest, std::string_view data, Operation* operation) {
  auto [address, key] = key_for(dest);
  const ucp_request_param_t params = params_for(operation);
  began(ucp_put_nbx(endpoint_, data.data(), data.size(), address, key, &params), operation);
}

void Connection::get(std::span<char> dest, systole_mca_remote_t source, Operation* operation) {
  auto [address, key] = key_for(source);
  const ucp_request_param_t params = params_for(operation);
  began(ucp_get_nbx(endpoint_, dest.data(), dest.size(), address, key, &params), operation);
}

bool Connection::atomic(systole_mca_remote_t word, const engine::Amo& amo, void* result,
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
