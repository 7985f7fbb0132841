#include "link.hpp"

#include <utility>

#include "network.hpp"

namespace ucx {

void Parcel::release() {
  --link->parcels_queued_;
  link->port.recycle(std::unique_ptr<Parcel>(this));
}

void Link::connect(const std::string& address) {
  has_address_ = true;
  const ucs_status_t status = port.worker().connect(address, {guarded<on_error>, this}, &endpoint_);
  if (status == UCS_OK) return;
  endpoint_ = nullptr;
  port.network.lose(pe, status);
}

void Link::introduce(const std::string& address) {
  connect(address);
  const std::string& own = port.worker().address();
  append({.op = Op::kHello}, own.data(), own.size());
}

void Link::say_goodbye() {
  append({.op = Op::kGoodbye});
  send_parcel();
  for (const auto& [region, key] : std::exchange(keys_, {})) {
    if (key.handle != nullptr) ucp_rkey_destroy(key.handle);
  }
}

void Link::on_error(void* link, ucp_ep_h /*endpoint*/, ucs_status_t status) {
  const Link& self = *static_cast<Link*>(link);
  self.port.network.lose(self.pe, status);
}

ucp_request_param_t Link::begin(Operation* operation) {
  operation->link = this;
  ++port.unfinished;
  return {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
          .cb = {.send = guarded<on_sent>},
          .user_data = operation};
}

void Link::began(Operation* operation, ucs_status_ptr_t result) {
  if (!UCS_PTR_IS_PTR(result)) finish(operation, UCS_PTR_STATUS(result));
}

void Link::on_sent(void* request, ucs_status_t status, void* operation) {
  ucp_request_free(request);
  auto* finished = static_cast<Operation*>(operation);
  finished->link->finish(finished, status);
}

void Link::on_fetched(void* request, ucs_status_t status, size_t /*bytes*/, void* operation) {
  on_sent(request, status, operation);
}

// Whoever waits for an operation that failed goes on waiting, until the job ends.
void Link::finish(Operation* operation, ucs_status_t status) {
  --port.unfinished;
  if (operation->fetches) {
    --fetching_;
    unsettle();  // UCX has yet to tell the sender
  }
  if (status == UCS_OK) {
    operation->succeeded();
  } else {
    port.network.lose(pe, status);
  }
  operation->release();
}

void Link::fetch(void* descriptor, void* dest, size_t bytes, Operation* operation) {
  operation->fetches = true;
  ++fetching_;
  ucp_request_param_t params = begin(operation);
  params.cb.recv_am = guarded<on_fetched>;
  began(operation, ucp_am_recv_data_nbx(port.worker().get(), descriptor, dest, bytes, &params));
}

void Link::append_data(Record record, const char* data, size_t bytes) {
  for (size_t piece = 0; bytes != 0; data += piece, record.place += piece, bytes -= piece) {
    piece = std::min(bytes, kMaxPayload);
    append(record, data, piece);
  }
}

void Link::begin_parcel() {
  // A message to this PE is served inside the send, and its answer begins a parcel.
  while (parcel_ != nullptr) send_parcel();
  parcel_ = port.new_parcel(*this);
}

void Link::send_gathered() {
  if (parcels_queued_ == 0) send_parcel();
}

void Link::send_parcel() {
  Parcel* parcel = parcel_.release();
  if (parcel == nullptr) return;
  ++parcels_queued_;
  send(parcel->data.data(), parcel->used, UCP_AM_SEND_FLAG_EAGER, parcel);
}

void Link::send_body(const Envelope& envelope, const void* data, size_t bytes, Sending* operation) {
  send_parcel();
  operation->envelope = envelope;
  send(data, bytes, UCP_AM_SEND_FLAG_RNDV, operation);
}

void Link::send(const void* data, size_t bytes, uint32_t protocol, Sending* operation) {
  Envelope& envelope = operation->envelope;
  envelope.pe = my_pe();
  envelope.port = port.number;
  envelope.sequence = sent_++;
  start(operation, [&](ucp_ep_h endpoint, ucp_request_param_t& params) {
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = protocol;
    return ucp_am_send_nbx(endpoint, Worker::kMessageId, &envelope, sizeof envelope, data, bytes,
                           &params);
  });
}

Mark Link::mark() {
  struct Flush : Operation {
    explicit Flush(uint64_t number) : ticket(number) {}
    void succeeded() override { link->reached_.native = std::max(link->reached_.native, ticket); }

    uint64_t ticket;
  };

  if (std::exchange(messages_unmarked_, false)) {
    append({.op = Op::kConfirm, .place = ++marked_.messages});
    send_gathered();
  }
  if (std::exchange(native_unmarked_, false)) {
    start(new Flush(++marked_.native), [](ucp_ep_h endpoint, const ucp_request_param_t& params) {
      return ucp_ep_flush_nbx(endpoint, &params);
    });
  }
  return marked_;
}

bool Link::settle() {
  if (std::exchange(unsettled_, false)) owe_message();
  return has_reached(mark()) && fetching_ == 0;
}

const Key& Link::key(Region region) {
  const auto [entry, is_new] = keys_.try_emplace(region);
  if (is_new) append({.op = Op::kAskKey, .segment = region.segment, .place = region.number});
  return entry->second;
}

}  // namespace ucx
