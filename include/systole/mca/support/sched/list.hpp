// The operations on lists, for a component that transfers some items itself (its Carrier) and
// leaves the rest to the channels (the Relay).
//
// Host is as in graph.hpp, with the component's kName and a class Carrier, which has:
//   Carrier(list, items)          collective
//   bool takes(size_t item)       the same at both ends
//   void start(first, count)      those of them that it takes
//   bool advance(complete)        appends to the vector; whether anything moved
#pragma once

#include <systole/mca/support/background.hpp>
#include <systole/mca/support/sched/arrays.hpp>
#include <systole/mca/support/sched/records.hpp>
#include <systole/mca/support/sched/relay.hpp>

namespace systole::support {

template <class Host>
class List {
 public:
  List(const systole_sched_list_t& list, std::span<const systole_sched_item_t> items)
      : carrier_(list, items), relay_(list.context), log_(Host::kName, list.context, items) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (!carrier_.takes(i)) relay_.add(i, items[i]);
    }
    relay_.allocate();
    complete_.reserve(items.size());
  }

  // The caller holds `lock` for each of these.
  void start(size_t first, size_t count) {
    in_flight_ += count;
    for (size_t i = first; log_.on() && i < first + count; ++i) {
      if (carrier_.takes(i)) log_.started(i);
    }
    // Before any packing, which the carrier's peers need not wait for.
    carrier_.start(first, count);
    for (size_t i = first; i < first + count; ++i) {
      if (!carrier_.takes(i)) relay_.start();
    }
  }

  bool advance() {
    const size_t before = complete_.size();
    const bool carried = carrier_.advance(complete_);
    for (size_t i = before; log_.on() && i < complete_.size(); ++i) {
      log_.completed(complete_[i]);
    }
    const bool relayed = relay_.advance(complete_);
    in_flight_ -= complete_.size() - before;
    return carried || relayed;
  }

  bool busy() const { return in_flight_ != 0; }
  bool needs_channels() const { return relay_.in_flight(); }

  size_t report(size_t* complete) {
    const size_t count = complete_.size();
    std::ranges::copy(complete_, complete);
    complete_.clear();
    return count;
  }

  typename Host::Lock lock;
  bool listed = false;

 private:
  typename Host::Carrier carrier_;
  Relay<Host> relay_;
  TransferLog log_;
  std::vector<size_t> complete_;  // and not yet reported
  size_t in_flight_ = 0;
};

// The entries of the module's table.
template <class Host>
class Lists {
 public:
  static void open() { background_ = new Background<List<Host>>; }
  static void close() { delete std::exchange(background_, nullptr); }
  static bool advance() { return background_->advance(); }

  static void* create(const systole_sched_list_t* list) {
    background_->expect();
    return new List<Host>(*list, read_array(list->items, list->n_items, list->item_size));
  }

  static void destroy(void* handle) {
    background_->forget(cast(handle));
    delete &cast(handle);
  }

  static void start(void* handle, size_t first, size_t count) {
    List<Host>& list = cast(handle);
    list.lock.lock();
    list.start(first, count);
    list.lock.unlock();
    background_->add(list);
  }

  static size_t poll(void* handle, size_t* complete, int* moved) {
    List<Host>& list = cast(handle);
    std::unique_lock guard(list.lock, std::try_to_lock);
    if (!guard) return 0;  // another thread is moving it on
    if (list.advance()) {
      *moved = 1;
    } else if (list.needs_channels()) {
      guard.unlock();
      if (services->progress() != 0) *moved = 1;
      guard.lock();
    }
    return list.report(complete);
  }

 private:
  static List<Host>& cast(void* handle) { return *static_cast<List<Host>*>(handle); }

  static inline Background<List<Host>>* background_ = nullptr;
};

}  // namespace systole::support
