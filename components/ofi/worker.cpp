#include "worker.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>

#include <systole/mca/support/limits.hpp>
#include <systole/mca/support/thread.hpp>

#include "connection.hpp"

namespace ofi {
namespace {

// A tag is a kind in its low bits, and above them a 32-bit number, which every provider has room
// for.
constexpr uint64_t kMessage = 0;
constexpr uint64_t kHead = 1;         // of that body; after the sender's address
constexpr uint64_t kClearToSend = 2;  // that body; holds the number of its first piece
constexpr uint64_t kPiece = 4;
constexpr unsigned kKindBits = 3;

constexpr uint64_t tag_for(uint64_t kind, uint64_t number) {
  return uint64_t{static_cast<uint32_t>(number)} << kKindBits | kind;
}
constexpr uint64_t kAnyButPieces = tag_for(kHead | kClearToSend, UINT32_MAX);

template <class Object, class Open>
Handle<Object> opened(const char* call, const Open& open) {
  Object* object = nullptr;
  check(open(&object), call);
  return Handle<Object>(object);
}

}  // namespace

Worker::Worker(const Provider& provider, engine::Inbox& inbox, engine::Purpose purpose)
    : info_(*provider.info()), inbox_(inbox) {
  const HelperMask for_new_threads;
  fi_info* info = provider.info();
  fabric_ = opened<fid_fabric>(
      "fi_fabric", [&](auto out) { return fi_fabric(info->fabric_attr, out, nullptr); });
  domain_ = opened<fid_domain>(
      "fi_domain", [&](auto out) { return fi_domain(fabric_.get(), info, out, nullptr); });
  // Peers are added on first contact, and a peer's contexts may have endpoints of their own.
  fi_av_attr table{.type = FI_AV_TABLE,
                   .count = purpose == engine::Purpose::kHeartbeats
                                ? 2
                                : static_cast<size_t>(services->job->n_pes)};
  peers_ = opened<fid_av>(
      "fi_av_open", [&](auto out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  open_completions(provider);
  endpoint_ = opened<fid_ep>(
      "fi_endpoint", [&](auto out) { return fi_endpoint(domain_.get(), info, out, nullptr); });
  check(fi_ep_bind(endpoint(), &peers_->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(endpoint(), &completions_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  check(fi_enable(endpoint()), "fi_enable");

  std::array<char, 128> name{};
  size_t bytes = name.size();
  check(fi_getname(&endpoint_->fid, name.data(), &bytes), "fi_getname");
  address_ = cat(info->fabric_attr->prov_name, "/", info->addr_format, " ",
                 std::string_view(name.data(), bytes));

  const size_t receives = purpose == engine::Purpose::kHeartbeats ? 2 : 32;
  buffers_ = std::make_unique_for_overwrite<char[]>(receives * engine::kLargestMessage);
  for (size_t i = 0; i < receives; ++i) listen(&buffers_[i * engine::kLargestMessage]);
}

void Worker::open_completions([[maybe_unused]] const Provider& provider) {
  fi_cq_attr queue{.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
#if FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 19
  // Its fi_trywait does nothing, so the descriptor would stay readable. fi_wait clears it.
  if (provider.core() == "net" || std::string_view(info_.fabric_attr->prov_name) == "tcp") {
    fi_wait_attr set{.wait_obj = FI_WAIT_FD};
    wait_set_ = opened<fid_wait>("fi_wait_open",
                                 [&](auto out) { return fi_wait_open(fabric_.get(), &set, out); });
    queue.wait_obj = FI_WAIT_SET;
    queue.wait_set = wait_set_.get();
  }
#endif
  completions_ = opened<fid_cq>("fi_cq_open", [&](auto out) {
    if (fi_cq_open(domain_.get(), &queue, out, nullptr) == 0) return 0;
    queue.wait_obj = FI_WAIT_NONE;  // as efa may need
    return fi_cq_open(domain_.get(), &queue, out, nullptr);
  });
  if (queue.wait_obj == FI_WAIT_NONE ||
      fi_control(wait_set_ ? &wait_set_->fid : &completions_->fid, FI_GETWAIT, &descriptor_) != 0)
    descriptor_ = kNoDescriptor;
}

bool Worker::emulates_rma() const {
  if (std::string_view(info_.fabric_attr->prov_name) != "efa") return false;
  bool emulates = true;
#if FI_MAJOR_VERSION > 1 || FI_MINOR_VERSION >= 18
  size_t bytes = sizeof emulates;
  fi_getopt(&endpoint_->fid, FI_OPT_ENDPOINT, FI_OPT_EFA_EMULATED_WRITE, &emulates, &bytes);
#endif
  return emulates;
}

fi_addr_t Worker::resolve(std::string_view address) {
  if (const auto found = resolved_.find(address); found != resolved_.end()) return found->second;
  const size_t name = address_.find(' ') + 1;
  if (!address.starts_with(std::string_view(address_).substr(0, name)) ||
      address.size() != address_.size()) {
    throw Error(cat("this PE uses libfabric's provider and address format ",
                    address_.substr(0, name - 1), ", but a peer uses ",
                    address.substr(0, address.find(' ')),
                    "; set rma_ofi_provider and rma_ofi_domain"));
  }
  fi_addr_t peer = FI_ADDR_NOTAVAIL;
  const std::string aligned(address.substr(name));
  if (fi_av_insert(peers_.get(), aligned.data(), 1, &peer, 0, nullptr) != 1)
    throw Error("libfabric refuses a peer's address");
  return resolved_[std::string(address)] = peer;
}

std::unique_ptr<engine::Connection> Worker::connect(int /*pe*/, std::string_view address,
                                                    engine::Peer& peer) {
  const fi_addr_t to = resolve(address);
  connected_[to] = &peer;
  return std::make_unique<Connection>(*this, to);
}

std::string Worker::expose(std::span<char> range) {
  const int mode = info_.domain_attr->mr_mode;
  fid_mr* region = nullptr;
  if (const int result =
          fi_mr_reg(domain_.get(), range.data(), range.size(), FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
                    registered_.size(), 0, &region, nullptr);
      result != 0) {
    fatal("libfabric cannot register ", range.size(),
          " bytes of symmetric memory: ", fi_strerror(-result), lock_limit_hint());
  }
  registered_.emplace_back(region);
  if ((mode & FI_MR_ENDPOINT) != 0) {
    check(fi_mr_bind(region, &endpoint_->fid, 0), "fi_mr_bind");
    check(fi_mr_enable(region), "fi_mr_enable");
  }
  const Window window{(mode & FI_MR_VIRT_ADDR) != 0 ? reinterpret_cast<uintptr_t>(range.data()) : 0,
                      fi_mr_key(region)};
  return {reinterpret_cast<const char*>(&window), sizeof window};
}

// ---- Transfers ----

Transfer& Worker::new_transfer() {
  if (spare_.empty()) return transfers_.emplace_back();
  Transfer& transfer = *spare_.back();
  spare_.pop_back();
  return transfer;
}

void Worker::finish(Transfer& transfer, const fi_cq_tagged_entry& entry, const char* error) {
  transfer.complete(entry, error);
  spare_.push_back(&transfer);
}

bool Worker::try_posting(Transfer& transfer) {
  const ssize_t result = transfer.post(transfer);
  if (result == -FI_EAGAIN) return false;
  if (result == -FI_ENOMEM) check(result, "libfabric cannot start a transfer");
  if (result != 0) finish(transfer, {}, fi_strerror(static_cast<int>(-result)));
  return true;
}

void Worker::start(fi_addr_t peer, Transfer& transfer) {
  if (backlogs_.contains(peer) || !try_posting(transfer)) backlogs_[peer].push_back(&transfer);
}

bool Worker::read_error() {
  fi_cq_err_entry entry{};
  if (fi_cq_readerr(completions_.get(), &entry, 0) != 1) return false;
  // ofi_rxm gives no context with this one, so the receive would never finish.
  if (entry.err == FI_ENOMEM) check(-FI_ENOMEM, "libfabric cannot register a buffer");
  // An injected message has no context. The engine notices that it is missing.
  if (entry.op_context != nullptr)
    finish(*static_cast<Transfer*>(entry.op_context), {}, fi_strerror(entry.err));
  return true;
}

bool Worker::poll() {
  std::array<fi_cq_tagged_entry, 16> entries;
  const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
  if (count != -FI_EAGAIN && count != -FI_EAVAIL) check(count, "fi_cq_read");
  bool moved = count > 0 || (count == -FI_EAVAIL && read_error());
  for (const auto& entry :
       std::span(entries).first(static_cast<size_t>(std::max<ssize_t>(count, 0))))
    finish(*static_cast<Transfer*>(entry.op_context), entry, nullptr);
  start_fetches();
  for (auto it = backlogs_.begin(); it != backlogs_.end();) {
    std::deque<Transfer*>& backlog = it->second;
    for (; !backlog.empty() && try_posting(*backlog.front()); backlog.pop_front()) moved = true;
    it = backlog.empty() ? backlogs_.erase(it) : std::next(it);
  }
  return moved;
}

int Worker::arm() {
  // Nothing tells when the provider has room again, or has connected.
  if (descriptor_ < 0 || !backlogs_.empty()) return kNoDescriptor;
#if FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 19
  if (wait_set_) return fi_wait(wait_set_.get(), 0) == -FI_ETIMEDOUT ? descriptor_ : kBusy;
#endif
  fid* queue = &completions_->fid;
  return fi_trywait(fabric_.get(), &queue, 1) == 0 ? descriptor_ : kBusy;
}

// ---- Messages ----

void Worker::listen(char* buffer) {
  Transfer& transfer = new_transfer();
  transfer.post = [this, buffer](Transfer& self) {
    return fi_trecv(endpoint(), buffer, engine::kLargestMessage, nullptr, FI_ADDR_UNSPEC, kMessage,
                    kAnyButPieces, &self.context);
  };
  transfer.complete = [this, buffer](const fi_cq_tagged_entry& entry, const char* error) {
    // A receive fails when its sender goes in mid-message, which the engine will notice.
    if (error == nullptr) receive(entry.tag, {buffer, entry.len});
    listen(buffer);
  };
  if (const ssize_t result = transfer.post(transfer); result == -FI_EAGAIN) {
    backlogs_[FI_ADDR_UNSPEC].push_back(&transfer);
  } else {
    check(result, "fi_trecv");
  }
}

void Worker::receive(uint64_t tag, std::string_view message) {
  const uint64_t number = tag >> kKindBits;
  if ((tag & kClearToSend) != 0) return send_body(number, std::stoul(std::string(message)));
  if ((tag & kHead) == 0) return inbox_.arrive(message);
  const fi_addr_t sender = resolve(message.substr(0, address_.size()));
  inbox_.arrive(message.substr(address_.size()), new Ticket{sender, number});
}

void Worker::send(fi_addr_t to, std::string_view message, Operation& operation) {
  if (message.size() <= info_.tx_attr->inject_size && !backlogs_.contains(to) &&
      fi_tinject(endpoint(), message.data(), message.size(), to, kMessage) == 0)
    return operation.finish();
  Transfer& transfer = new_transfer();
  transfer.post = [this, to, message](Transfer& self) {
    return fi_tsend(endpoint(), message.data(), message.size(), nullptr, to, kMessage,
                    &self.context);
  };
  transfer.complete = [&operation](const fi_cq_tagged_entry&, const char* error) {
    operation.finish(error);
  };
  start(to, transfer);
}

// Its failure cannot finish the operation that it is for, whose pieces may still be posted.
void Worker::send_own(fi_addr_t to, uint64_t tag, std::string text) {
  Transfer& transfer = new_transfer();
  transfer.text = std::move(text);
  transfer.post = [this, to, tag](Transfer& self) {
    return fi_tsend(endpoint(), self.text.data(), self.text.size(), nullptr, to, tag,
                    &self.context);
  };
  transfer.complete = [peer = connected_.at(to)](const fi_cq_tagged_entry&, const char* error) {
    if (error != nullptr) peer->lose(error);
  };
  start(to, transfer);
}

// ---- Bodies ----

template <class Post>
void Worker::in_pieces(fi_addr_t peer, size_t bytes, Operation& operation, size_t* unfinished,
                       Post post) {
  struct Whole {
    size_t pieces;
    const char* error;
  };
  const size_t most = info_.ep_attr->max_msg_size;
  const size_t pieces = (bytes - 1) / most + 1;
  const auto whole = std::make_shared<Whole>(Whole{pieces, nullptr});
  if (unfinished != nullptr) *unfinished += pieces;
  for (size_t i = 0; i < pieces; ++i) {
    Transfer& transfer = new_transfer();
    transfer.post = [=](Transfer& self) {
      return post(self, i * most, std::min(most, bytes - i * most), i);
    };
    transfer.complete = [whole, unfinished, &operation](const fi_cq_tagged_entry&,
                                                        const char* error) {
      if (unfinished != nullptr) --*unfinished;
      if (error != nullptr) whole->error = error;
      if (--whole->pieces == 0) operation.finish(whole->error);
    };
    start(peer, transfer);
  }
}

void Worker::send_large(fi_addr_t to, std::string_view head, std::string_view body,
                        Operation& operation) {
  bodies_[++next_body_] = {to, body, &operation};
  send_own(to, tag_for(kHead, next_body_), cat(address_, head));
}

void Worker::fetch(int pe, void* ticket, std::span<char> dest, Operation& operation) {
  if (ticket == nullptr) fatal("a message from PE ", pe, " lacks its body");
  const std::unique_ptr<Ticket> offer(static_cast<Ticket*>(ticket));
  fetches_.push_back({*offer, dest, &operation});
  start_fetches();
}

// Pieces may take only half of the receive queue. If they crowded out the listening receives, two
// PEs could each wait for the other to hear that it may send.
void Worker::start_fetches() {
  while (!fetches_.empty() && pieces_awaited_ <= info_.rx_attr->size / 2) {
    const Fetch next = fetches_.front();
    fetches_.pop_front();
    const uint32_t first = next_piece_;
    next_piece_ += static_cast<uint32_t>((next.dest.size() - 1) / info_.ep_attr->max_msg_size + 1);
    // Both in one backlog, so that the answer follows the receives.
    in_pieces(next.offer.sender, next.dest.size(), *next.operation, &pieces_awaited_,
              [this, first, dest = next.dest](Transfer& self, size_t at, size_t bytes, size_t i) {
                return fi_trecv(endpoint(), &dest[at], bytes, nullptr, FI_ADDR_UNSPEC,
                                tag_for(kPiece, first + i), 0, &self.context);
              });
    send_own(next.offer.sender, tag_for(kClearToSend, next.offer.body), cat(first));
  }
}

void Worker::send_body(uint64_t number, uint64_t first_piece) {
  const auto entry = bodies_.extract(number);
  if (!entry) throw Error("a peer asked for a body that was not offered");
  const Body body = entry.mapped();
  in_pieces(body.receiver, body.data.size(), *body.operation, nullptr,
            [=, this](Transfer& self, size_t at, size_t bytes, size_t i) {
              return fi_tsend(endpoint(), &body.data[at], bytes, nullptr, body.receiver,
                              tag_for(kPiece, first_piece + i), &self.context);
            });
}

}  // namespace ofi
