// A reliable datagram endpoint, in a domain of its own.
//
// All messages are tagged. A few receives are always posted for the engine's messages and heads. A
// body is sent only when its receiver has posted its place and said so, because some providers
// copy a message that is unexpected, and others read nothing more from its connection.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <deque>
#include <map>
#include <vector>

#include "provider.hpp"

namespace ofi {

using engine::Operation;

struct Closer {
  template <class Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
};
template <class Object>
using Handle = std::unique_ptr<Object, Closer>;

// One operation of libfabric's, from before it is posted until its completion.
struct Transfer {
  // The provider's, under FI_CONTEXT or FI_CONTEXT2. Completions point to it.
  fi_context2 context;
  // The call that starts it, which may return -FI_EAGAIN.
  std::function<ssize_t(Transfer&)> post;
  // `error` is null on success.
  std::function<void(const fi_cq_tagged_entry&, const char* error)> complete;
  std::string text;               // a message of the adapter's own
  std::array<uint64_t, 3> words;  // an atomic's operand, comparand and result
};

// A registered range, as its peers name it.
struct Window {
  uint64_t address;
  uint64_t key;
};

class Worker final : public engine::Worker {
 public:
  Worker(const Provider& provider, engine::Inbox& inbox, engine::Purpose purpose);

  std::string address() const override { return address_; }
  std::unique_ptr<engine::Connection> connect(int pe, std::string_view address,
                                              engine::Peer& peer) override;
  void fetch(int pe, void* ticket, std::span<char> dest, Operation& operation) override;
  void discard(void* ticket) override { delete static_cast<Ticket*>(ticket); }
  std::string expose(std::span<char> range) override;
  bool poll() override;
  int arm() override;

  bool emulates_rma() const;
  fid_ep* endpoint() const { return endpoint_.get(); }
  const fi_info& info() const { return info_; }

  void send(fi_addr_t to, std::string_view message, Operation& operation);
  void send_large(fi_addr_t to, std::string_view head, std::string_view body, Operation& operation);
  // The caller sets `post` and `complete`, and starts it.
  Transfer& new_transfer();
  // Now, or from `poll` once the provider has room. `peer` only keeps others from waiting behind
  // it.
  void start(fi_addr_t peer, Transfer& transfer);

 private:
  struct Ticket {
    fi_addr_t sender;
    uint64_t body;
  };
  struct Body {
    fi_addr_t receiver;
    std::string_view data;
    Operation* operation;
  };

  struct Fetch {
    Ticket offer;
    std::span<char> dest;
    Operation* operation;
  };

  void open_completions(const Provider& provider);
  fi_addr_t resolve(std::string_view address);
  void listen(char* buffer);
  void receive(uint64_t tag, std::string_view message);
  void send_own(fi_addr_t to, uint64_t tag, std::string text);
  void start_fetches();
  void send_body(uint64_t number, uint64_t first_piece);
  // Calls post(transfer, offset, bytes, index) for each piece that fits in a message.
  // `unfinished` counts the pieces, unless it is null.
  template <class Post>
  void in_pieces(fi_addr_t peer, size_t bytes, Operation& operation, size_t* unfinished, Post post);
  bool try_posting(Transfer& transfer);
  void finish(Transfer& transfer, const fi_cq_tagged_entry& entry, const char* error);
  bool read_error();

  const fi_info& info_;
  engine::Inbox& inbox_;
  // Before the handles, so that they outlive the endpoint.
  std::unique_ptr<char[]> buffers_;
  std::deque<Transfer> transfers_;

  Handle<fid_fabric> fabric_;
  Handle<fid_domain> domain_;
  Handle<fid_av> peers_;
  Handle<fid_wait> wait_set_;
  Handle<fid_cq> completions_;
  Handle<fid_ep> endpoint_;
  std::vector<Handle<fid_mr>> registered_;
  std::string address_;
  int descriptor_ = kNoDescriptor;

  std::map<std::string, fi_addr_t, std::less<>> resolved_;
  std::map<fi_addr_t, engine::Peer*> connected_;  // the engine keeps them until the worker has gone
  std::vector<Transfer*> spare_;
  std::map<fi_addr_t, std::deque<Transfer*>> backlogs_;
  std::map<uint64_t, Body> bodies_;  // whose heads have gone
  std::deque<Fetch> fetches_;        // that wait for room among the receives
  size_t pieces_awaited_ = 0;
  uint32_t next_body_ = 0;
  uint32_t next_piece_ = 0;
};

}  // namespace ofi
