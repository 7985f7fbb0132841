// Finds a stream for each item of a list that one of its two ends can copy.
#pragma once

#include <systole/mca/sched.h>

#include <map>
#include <span>

#include "stream.hpp"

namespace basic {

// The streams from one sender, in its receiver's shared memory.
struct StreamSet {
  enum Copiers { kBoth, kSenderOnly, kReceiverOnly };

  std::array<StreamState, 3> streams;  // by Copiers
  std::atomic<bool> has_sender = true;
};

// Hands out stream sets, and keeps those of destroyed lists until their senders have let go too.
class StreamSetPool {
 public:
  StreamSetPool() = default;
  ~StreamSetPool();
  StreamSetPool(const StreamSetPool&) = delete;
  StreamSetPool& operator=(const StreamSetPool&) = delete;

  StreamSet* take();
  void give_back(StreamSet* set);

 private:
  SpinLock lock_;
  std::vector<StreamSet*> given_back_;
};

// The component's parameters.
struct StreamTuning {
  int64_t single_copy;
  int64_t pack_below;
};

// The Carrier of sched/list.hpp.
class ItemStreams {
 public:
  ItemStreams(const systole_sched_list_t& list, std::span<const systole_sched_item_t> items,
              StreamSetPool& pool, const StreamTuning& tuning);
  ~ItemStreams();
  ItemStreams(const ItemStreams&) = delete;
  ItemStreams& operator=(const ItemStreams&) = delete;

  bool takes(size_t item) const { return stream_of_[item] != nullptr; }
  void start(size_t first, size_t count);
  bool advance(std::vector<size_t>& complete);

 private:
  struct ItemInfo;
  // A strided send that neither end can copy by itself is packed where its receiver can read it.
  struct Packed {
    char* copy = nullptr;
    const char* buffer = nullptr;  // null unless it goes that way
    systole_layout_t layout{};
    const size_t* offsets = nullptr;
  };

  ItemInfo info_for(size_t index, const systole_sched_item_t& item, const StreamTuning& tuning);
  ItemStream* route(size_t index, const systole_sched_item_t& item, ItemInfo mine, ItemInfo theirs);
  bool copy_as(ItemStream::Role role);

  // Smaller ones are quicker as packets, which do not wait for their receive.
  static constexpr size_t kSmallestPacked = 8 << 10;

  StreamSetPool& pool_;
  size_t packing_room_ = size_t{64} << 20U;  // the rings need the shared memory too
  std::map<int, StreamSet*> incoming_;       // by peer
  std::map<int, StreamSet*> outgoing_;
  std::map<std::pair<StreamState*, ItemStream::End>, ItemStream> streams_;
  std::vector<ItemStream*> stream_of_;  // by item
  std::vector<Packed> packed_;          // the same
  std::vector<void*> shared_offsets_;   // copies of index lists, which peers read
  std::vector<ItemStream*> active_;     // those with items in flight
};

}  // namespace basic
