// The transfers of a list that go through channels, packed where they are not contiguous.
#pragma once

#include <systole/mca/channel.h>
#include <systole/mca/device.h>
#include <systole/mca/sched.h>

#include <bit>
#include <cstdlib>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include <systole/mca/support/sched/inbox.hpp>
#include <systole/mca/support/sched/layout.hpp>
#include <systole/mca/support/services.hpp>

namespace systole::support {

// The number of the device that holds an item's buffer; negative for the host.
inline int device_of(const systole_sched_item_t& item) {
  // Acquire: with the flag comes the chosen module.
  if (item.layout.bytes == 0 ||
      __atomic_load_n(&services->job->devices_in_use, __ATOMIC_ACQUIRE) == 0)
    return SYSTOLE_DEVICE_PAGEABLE;
  const int device = services->devices->locate(item.buffer);
  return device >= 0 ? device : SYSTOLE_DEVICE_PAGEABLE;
}

// Packing buffers of one size, in one kind of memory. There is one for every item, but the one that
// was freed last is taken first. So only as many are ever touched as were in flight at once.
template <class Host>
class PackPool {
 public:
  PackPool(int device, size_t bytes) : device_(device), bytes_(bytes) {}
  ~PackPool() {
    if (stream_ != nullptr) devices().stream_destroy(stream_);
    if (memory_ != nullptr) on_device() ? devices().free(device_, memory_) : std::free(memory_);
  }
  PackPool(const PackPool&) = delete;
  PackPool& operator=(const PackPool&) = delete;

  void expect() { ++count_; }
  void allocate() {
    if (size_t total = 0; !__builtin_mul_overflow(count_, bytes_, &total)) {
      memory_ = on_device() ? devices().alloc(device_, total) : std::malloc(total);
    }
    if (memory_ == nullptr) {
      fatal("there is no ", on_device() ? "device " : "", "memory to pack ", count_,
            " items of a schedule, of up to ", bytes_, " bytes each");
    }
    if (on_device()) stream_ = devices().stream_create(device_);
    unused_.reserve(count_);
    for (size_t i = count_; i-- > 0;) unused_.push_back(static_cast<char*>(memory_) + i * bytes_);
  }

  void* take() {
    void* buffer = unused_.back();
    unused_.pop_back();
    return buffer;
  }
  void give_back(void* buffer) { unused_.push_back(buffer); }

  // True if the copy is complete. A device's is not, and calls done(argument) later.
  bool copy(const layout::Cursor& to, const layout::Cursor& from, size_t bytes, void (*done)(void*),
            void* argument) const {
    if (!on_device()) {
      layout::for_each_stretch(to, from, bytes, Host::copy);
      return true;
    }
    layout::for_each_device_copy(
        to, from, bytes,
        [this](char* dest, const char* source, const systole_rma_blocks_t& blocks) {
          devices().copy(stream_, dest, source, &blocks);
        });
    devices().callback(stream_, done, argument);
    return false;
  }

 private:
  static const systole_device_module_t& devices() { return *services->devices; }
  bool on_device() const { return device_ >= 0; }

  int device_;
  size_t bytes_;
  size_t count_ = 0;
  void* memory_ = nullptr;
  void* stream_ = nullptr;
  std::vector<void*> unused_;
};

template <class Host>
class Relay {
 public:
  explicit Relay(uint64_t context) : context_(context) {}

  void add(size_t index, const systole_sched_item_t& item) {
    Transfer& transfer = transfers_.emplace_back(Transfer{
        index, item,
        static_cast<const systole_channel_module_t*>(services->table("channel", item.peer)), this});
    if (layout::is_contiguous(item.layout)) return;
    const int device = device_of(item);
    const size_t bytes = rounded(transfer.bytes());
    transfer.pool = &pools_.try_emplace({device, bytes}, device, bytes).first->second;
    transfer.pool->expect();
  }
  // After the last add.
  void allocate() {
    for (auto& [key, pool] : pools_) pool.allocate();
  }

  // Starts the next item.
  void start() {
    if (started_ == transfers_.size()) started_ = posted_ = 0;
    Transfer& transfer = transfers_[started_++];
    ++in_flight_;
    transfer.data = transfer.pool != nullptr ? transfer.pool->take() : transfer.item.buffer;
    const bool packs = transfer.pool != nullptr && transfer.sends();
    transfer.phase = packs && !transfer.convert() ? Phase::kPacking : Phase::kInChannel;
    post();
  }

  bool in_flight() const { return in_flight_ != 0; }

  // Appends the items that have become complete. Whether anything moved.
  bool advance(std::vector<size_t>& complete) {
    Transfer* next = inbox_.take_all();
    if (next == nullptr) return false;
    while (next != nullptr) {
      Transfer& transfer = *std::exchange(next, next->next);
      if (transfer.phase == Phase::kPacking) {
        transfer.phase = Phase::kInChannel;
        continue;
      }
      if (transfer.pool != nullptr) {
        if (!transfer.sends() && transfer.phase == Phase::kInChannel) {
          transfer.phase = Phase::kUnpacking;
          if (!transfer.convert()) continue;
        }
        transfer.pool->give_back(transfer.data);
      }
      --in_flight_;
      complete.push_back(transfer.index);
    }
    post();
    return true;
  }

 private:
  enum class Phase { kPacking, kInChannel, kUnpacking };

  struct Transfer {
    bool sends() const { return item.kind == SYSTOLE_SCHED_SEND; }
    size_t bytes() const { return systole_layout_size(&item.layout); }
    // Packs or unpacks; true if that is complete.
    bool convert() {
      const systole_layout_t flat = layout::contiguous(bytes());
      const layout::Cursor packed(data, flat);
      const layout::Cursor spread(item.buffer, item.layout, item.offsets);
      return pool->copy(sends() ? packed : spread, sends() ? spread : packed, flat.bytes, end_phase,
                        this);
    }

    size_t index;
    systole_sched_item_t item;
    const systole_channel_module_t* channel;
    Relay* owner;
    PackPool<Host>* pool;  // null if it needs no packing
    void* data;            // what the channel is given
    Phase phase;
    Transfer* next;  // in the inbox
    systole_channel_request_t request;
  };

  // Up by at most an eighth, so that items of about one size share their buffers.
  static size_t rounded(size_t bytes) {
    const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 64);
    return (bytes + step - 1) / step * step;
  }

  // From any thread, inside a channel or device module.
  static void end_phase(void* argument) {
    Transfer& transfer = *static_cast<Transfer*>(argument);
    transfer.owner->inbox_.push(transfer);
  }

  // In list order and under one tag: a channel keeps the order, which is what matches items.
  void post() {
    while (posted_ != started_ && transfers_[posted_].phase != Phase::kPacking) {
      Transfer& transfer = transfers_[posted_++];
      transfer.request = {.peer = transfer.item.peer,
                          .context = context_,
                          .buffer = transfer.data,
                          .bytes = transfer.bytes(),
                          .function = "a schedule",
                          .callback = [](auto* request) { end_phase(request->user); },
                          .user = &transfer};
      (transfer.sends() ? transfer.channel->send : transfer.channel->recv)(&transfer.request);
    }
  }

  uint64_t context_;
  std::deque<Transfer> transfers_;
  std::map<std::pair<int, size_t>, PackPool<Host>> pools_;  // by device and size
  size_t started_ = 0;
  size_t posted_ = 0;
  size_t in_flight_ = 0;
  Inbox<Transfer> inbox_;
};

}  // namespace systole::support
