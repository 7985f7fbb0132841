#include "runtime/mailbox/mailbox.hpp"

#include <algorithm>
#include <cstring>

#include "framework/diag/messages.hpp"

namespace systole::mailbox {
namespace {

// Within a host a batch should stay in the cache. Between hosts each costs system calls, and one
// beyond the usual eager limits a handshake too.
constexpr size_t kSmallestBatch = 256;
constexpr size_t kLargestLocalBatch = 32 << 10;
constexpr size_t kLargestRemoteBatch = 56 << 10;
// A handler cannot be stopped, so it gets few enough for its replies to stay small.
constexpr size_t kItemsAtOnce = 512;
// One can arrive while the other is being handled.
constexpr size_t kPostedReceives = 2;
constexpr size_t kBatchesPerPeer = 1 + Traffic::kWindow + kPostedReceives;

struct alignas(std::max_align_t) BatchHeader {
  uint64_t phase;  // of its sender's team
};

// Before each part of an item, if they are framed. Parts are padded to its size.
struct Frame {
  uint32_t bytes : 31;
  uint32_t is_last : 1;
  int rank;
};

size_t padded(size_t bytes) { return (bytes + sizeof(Frame) - 1) / sizeof(Frame) * sizeof(Frame); }

template <class T>
T read(const char* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace

// ---- Its life ----

Mailbox::Mailbox(Runtime& runtime, Team& team, Traffic& traffic, size_t size, Handler handler)
    : systole_mailbox{.item_size = size},
      runtime_(runtime),
      team_(team),
      team_id_(team.view.id),
      rank_(team.view.rank),
      // A team's id is a hash, so the numbers after it are no other's context.
      context_(team.view.id + ++team.splits),
      traffic_(traffic),
      handler_(handler) {
  connect();
  lanes = lanes_.data();
  relays = relays_.data();
  // Threads need the lock, and statistics count each item.
  if (!is_framed_ && runtime.thread_level() != SHMEM_THREAD_MULTIPLE && !runtime.statistics().on())
    ranks = static_cast<unsigned>(team.view.size);

  for (Inlet& inlet : inlets_) {
    if (&inlet == own_inlet_) continue;
    post(inlet, Batch::kProbe, new_batch());
    for (size_t i = 0; i < kPostedReceives; ++i) {
      Batch& batch = new_batch();
      batch.own = std::make_unique_for_overwrite<char[]>(capacity(inlet.is_local));
      batch.data = batch.own.get();
      post(inlet, Batch::kItems, batch);
    }
  }
}

Mailbox::~Mailbox() = default;

void Mailbox::connect() {
  std::vector<int> hosts(static_cast<size_t>(team_.view.size));
  if (const auto host_of = runtime_.modules().boot()->host_of) {
    for (int rank = 0; rank < team_.view.size; ++rank)
      hosts[static_cast<size_t>(rank)] = host_of(team_.pe_of(rank));
  }
  const Routes routes(hosts, rank_);
  const size_t share = static_cast<size_t>(runtime_.parameter("base_mailbox_memory")) /
                       (kBatchesPerPeer * routes.most_peers) / 64 * 64;
  local_capacity_ = std::clamp(share, kSmallestBatch, kLargestLocalBatch);
  remote_capacity_ = std::clamp(share, kSmallestBatch, kLargestRemoteBatch);
  is_framed_ = item_size == 0 || item_size > local_capacity_ / 4;

  lanes_.resize(hosts.size());
  outlets_.reserve(routes.outlets.size());
  for (const auto& [rank, is_local, is_labelled] : routes.outlets) {
    Outlet& outlet = outlets_.emplace_back(Outlet{this, team_.pe_of(rank), is_local, is_labelled});
    outlet.lane = is_labelled ? &outlet.relay : &lanes_[static_cast<size_t>(rank)];
    if (is_local) may_share_ += Traffic::kWindow + 2;
  }
  outlet_of_ = routes.outlet_of;
  for (const size_t outlet : outlet_of_) relays_.push_back(&outlets_[outlet].relay);
  for (const auto& [rank, is_local, is_labelled] : routes.inlets)
    inlets_.push_back({this, team_.pe_of(rank), is_local, is_labelled});
  own_inlet_ = &*std::ranges::find(inlets_, runtime_.job().pe, &Inlet::pe);
}

Team& Mailbox::team(const char* function) const {
  if (!team_.router || !belongs_to(team_)) fail(function, "the mailbox's team has been destroyed");
  return team_;
}

void Mailbox::check_drained(const char* function) const {
  const char* remedy = "; all members must call systole_mailbox_drain first";
  if (!is_drained_) fail(function, "a mailbox has items that may be unhandled", remedy);
  for (const Inlet& inlet : inlets_) {
    if (inlet.is_listed) fail(function, "a mailbox has unhandled items from PE ", inlet.pe, remedy);
  }
}

void Mailbox::trim() {
  for (std::vector<Batch*>& spare : spare_) {
    for (; spare.size() > outlets_.size() * (Traffic::kWindow + 2); spare.pop_back())
      delete_batch(*spare.back());
  }
}

void Mailbox::close() {
  ranks = 0;
  if (team_.router && belongs_to(team_)) team_.mail.freed.push_back(context_);
  for (Inlet& inlet : inlets_) {
    if (inlet.probe != nullptr) inlet.queue.push_back(inlet.probe);
    for (Batch* batch : inlet.queue) {
      if (runtime_.wildcards().cancel(batch->request)) continue;
      batch->inlet = nullptr;
      traffic_.abandoned.push_back(std::move(batches_.extract(batch).mapped()));
    }
  }
  while (!batches_.empty()) delete_batch(*batches_.begin()->first);
}

// ---- Batches ----

Batch& Mailbox::new_batch() {
  auto batch = std::make_unique<Batch>();
  Batch* address = batch.get();
  return *(batches_[address] = std::move(batch));
}

void Mailbox::delete_batch(Batch& batch) {
  if (batch.data != nullptr && !batch.own) {
    runtime_.memory().free_scratch(batch.data);
    ++may_share_;
  }
  batches_.erase(&batch);
}

void Mailbox::give_back(Batch& batch, bool is_local) {
  spare_.at(is_local ? 1 : 0).push_back(&batch);
}

void Mailbox::start(Batch& batch, int pe, size_t bytes) {
  batch.request = {
      .peer = pe,
      .context = context_,
      .tag = batch.kind,
      .buffer = batch.kind == Batch::kProbe ? static_cast<void*>(&batch.prober) : batch.data,
      .bytes = bytes,
      .function = "a mailbox",
      .callback =
          [](systole_channel_request_t* request) {
            static_cast<Traffic*>(request->user)->complete.push(*reinterpret_cast<Batch*>(request));
          },
      .user = &traffic_};
  const systole_channel_module_t& channel = runtime_.modules().channel(pe);
  (batch.outlet != nullptr ? channel.send : channel.recv)(&batch.request);
}

void Mailbox::post(Inlet& inlet, Batch::Kind kind, Batch& batch) {
  batch.kind = kind;
  batch.inlet = &inlet;
  batch.has_arrived = false;
  kind == Batch::kProbe ? void(inlet.probe = &batch) : inlet.queue.push_back(&batch);
  start(batch, inlet.pe, kind == Batch::kProbe ? sizeof batch.prober : capacity(inlet.is_local));
}

// ---- Sending ----

// Seals the present batch, if there is one.
void Mailbox::open(Outlet& outlet) {
  const bool is_streaming = outlet.filling != nullptr;
  if (is_streaming) seal(outlet);
  const size_t bytes = capacity(outlet.is_local);
  if (std::vector<Batch*>& spare = spare_.at(outlet.is_local ? 1 : 0); !spare.empty()) {
    outlet.filling = spare.back();
    spare.pop_back();
  } else {
    Batch& batch = *(outlet.filling = &new_batch());
    // A neighbour copies it from there without a system call.
    if (outlet.is_local && may_share_ != 0)
      batch.data = static_cast<char*>(runtime_.memory().allocate_scratch(bytes));
    if (batch.data != nullptr) {
      --may_share_;
    } else {
      batch.own = std::make_unique_for_overwrite<char[]>(bytes);
      batch.data = batch.own.get();
    }
  }
  // A neighbour has read it. Taking its cache lines back at once is quicker than item by item.
  if (outlet.is_local && outlet.pe != own_inlet_->pe && is_streaming)
    std::memset(outlet.filling->data, 0, bytes);
  const size_t record =
      is_framed_ ? sizeof(Frame) : item_size + (outlet.is_labelled ? sizeof(int) : 0);
  outlet.lane->next = outlet.filling->data + sizeof(BatchHeader);
  outlet.lane->end = outlet.lane->next + (bytes - sizeof(BatchHeader)) / record * record;
  if (!std::exchange(outlet.is_listed, true)) open_.push_back(&outlet);
  is_drained_ = false;
}

void Mailbox::seal(Outlet& outlet) {
  Batch& batch = *std::exchange(outlet.filling, nullptr);
  const auto bytes = static_cast<size_t>(outlet.lane->next - batch.data);
  outlet.lane->next = outlet.lane->end = nullptr;
  new (batch.data) BatchHeader{team_.mail.phase};
  ++team_.mail.sent;
  ++traffic_.sealed;
  if (outlet.pe == own_inlet_->pe) {
    batch.request.bytes = bytes;
    batch.has_arrived = true;
    own_inlet_->queue.push_back(&batch);
    if (!std::exchange(own_inlet_->is_listed, true)) traffic_.ready.push_back(own_inlet_);
    return;
  }
  runtime_.statistics().count("mailbox", "batch", outlet.pe, bytes);
  ++in_flight_;
  if (++outlet.in_flight > Traffic::kWindow) traffic_.excess += capacity(outlet.is_local);
  batch.outlet = &outlet;
  start(batch, outlet.pe, bytes);
}

bool Mailbox::append(int rank, const void* item, size_t bytes) {
  Outlet& outlet = outlets_[outlet_of_[static_cast<size_t>(rank)]];
  const uint64_t before = traffic_.sealed;
  if (is_framed_) {
    append_framed(outlet, rank, {static_cast<const char*>(item), bytes});
    return traffic_.sealed != before;
  }
  if (outlet.lane->next == outlet.lane->end) open(outlet);
  std::memcpy(std::exchange(outlet.lane->next, outlet.lane->next + bytes), item, bytes);
  if (outlet.is_labelled)
    std::memcpy(std::exchange(outlet.lane->next, outlet.lane->next + sizeof rank), &rank,
                sizeof rank);
  return traffic_.sealed != before;
}

void Mailbox::append_framed(Outlet& outlet, int rank, std::string_view item) {
  do {
    if (static_cast<size_t>(outlet.lane->end - outlet.lane->next) <= sizeof(Frame)) open(outlet);
    const size_t bytes = item.copy(outlet.lane->next + sizeof(Frame),
                                   outlet.lane->end - outlet.lane->next - sizeof(Frame));
    item.remove_prefix(bytes);
    new (outlet.lane->next) Frame{static_cast<uint32_t>(bytes), item.empty() ? 1U : 0U, rank};
    outlet.lane->next += sizeof(Frame) + padded(bytes);
  } while (!item.empty());
}

bool Mailbox::flush() {
  return std::erase_if(open_, [&](Outlet* outlet) {
           if (outlet->in_flight != 0) return false;
           seal(*outlet);
           outlet->is_listed = false;
           return true;
         }) != 0;
}

void Mailbox::send_probe(Outlet& outlet, int prober) {
  Batch& batch = new_batch();
  batch.kind = Batch::kProbe;
  batch.prober = prober;
  batch.outlet = &outlet;
  ++team_.mail.sent;
  ++in_flight_;
  start(batch, outlet.pe, sizeof prober);
}

void Mailbox::on_sent(Batch& batch) {
  --in_flight_;
  if (batch.kind == Batch::kProbe) return delete_batch(batch);
  Outlet& outlet = *batch.outlet;
  if (outlet.in_flight-- > Traffic::kWindow) traffic_.excess -= capacity(outlet.is_local);
  give_back(batch, outlet.is_local);
}

Outlet& Mailbox::fullest() { return *std::ranges::max_element(outlets_, {}, &Outlet::in_flight); }

// ---- Receiving ----

void Mailbox::on_probe(Batch& batch) {
  ++team_.mail.received;
  post(*batch.inlet, Batch::kProbe, batch);
}

bool Mailbox::handle_next(Inlet& inlet) {
  Batch& batch = *inlet.queue.front();
  if (read<BatchHeader>(batch.data).phase > team("a mailbox").mail.phase ||
      traffic_.holds_back(inlet))
    return false;
  const auto records =
      std::string_view(batch.data, batch.request.bytes).substr(sizeof(BatchHeader));
  const TraceSpan span(runtime_.trace(Layer::kMailboxes), "mailbox handler", inlet.pe,
                       records.size());
  for (const uint64_t before = traffic_.sealed; inlet.handled != records.size();) {
    if (traffic_.holds_back(inlet)) return true;
    const std::string_view rest = records.substr(inlet.handled);
    inlet.handled += is_framed_ ? unpack_framed(inlet, rest) : unpack(inlet, rest);
    inlet.produces |= traffic_.sealed != before;
  }
  inlet.handled = 0;
  inlet.queue.pop_front();
  ++team_.mail.received;
  &inlet == own_inlet_ ? give_back(batch, true) : post(inlet, Batch::kItems, batch);
  return true;
}

size_t Mailbox::unpack(Inlet& inlet, std::string_view records) {
  const size_t record = item_size + (inlet.is_labelled ? sizeof(int) : 0);
  const size_t count = std::min(records.size() / record, kItemsAtOnce);
  if (!inlet.is_labelled) handler_.function(records.data(), count, handler_.user);
  for (size_t i = 0; inlet.is_labelled && i < count; ++i)
    append(read<int>(&records[i * record + item_size]), &records[i * record], item_size);
  return count * record;
}

size_t Mailbox::unpack_framed(Inlet& inlet, std::string_view records) {
  const auto frame = read<Frame>(&records.front());
  const size_t size = sizeof frame + padded(frame.bytes);
  std::string_view item = records.substr(sizeof frame, frame.bytes);
  // An item of a fixed size is copied for its alignment.
  if (frame.is_last == 0 || !inlet.parts.empty() || item_size != 0) {
    inlet.parts.insert(inlet.parts.end(), item.begin(), item.end());
    if (frame.is_last == 0) return size;
    item = {inlet.parts.data(), inlet.parts.size()};
  }
  if (frame.rank == rank_) {
    handler_.function(item.data(), item_size != 0 ? 1 : item.size(), handler_.user);
  } else {
    append(frame.rank, item.data(), item.size());
  }
  inlet.parts.size() > local_capacity_ ? void(inlet.parts = std::vector<char>())
                                       : inlet.parts.clear();
  return size;
}

}  // namespace systole::mailbox
