#include "runtime/debug/strict.hpp"

#include <algorithm>
#include <systole/mca/support/thread.hpp>

namespace systole {
namespace {

using namespace std::chrono_literals;
using Atomics = systole_atomic_module_t;

// Delays are paid from a credit that grows with time, so they slow a job by a third at most.
constexpr auto kLongestDelay = 20ms;
constexpr int kDelaysInCredit = 16;
constexpr int kShareOfTime = 4;
constexpr size_t kMostHeldBytes = size_t{64} << 20U;
constexpr size_t kBytesOfUpdate = 256;
// No element is larger, and none may be torn.
constexpr size_t kLargestElement = 16;
// A short program has few chances to fail, so these first ones all get the worst order.
constexpr uint64_t kFirstChances = 16;

Strict* the_strict = nullptr;

// A put's source, which may be a copy.
class Source {
 public:
  Source(const void* data, size_t bytes, bool copies) : data_(data) {
    if (copies && bytes != 0) copy_.assign(static_cast<const char*>(data), bytes);
  }
  const void* get() const { return copy_.empty() ? data_ : copy_.data(); }

 private:
  const void* data_;
  std::string copy_;
};

}  // namespace

// The lock. Modules may wait while it is held, and the program's callbacks must not come back here.
class Strict::Turn {
 public:
  explicit Turn(Strict& strict) : lock_(strict.mutex_) {}

 private:
  NoCallbacks no_callbacks_;
  std::scoped_lock<std::mutex> lock_;
};

Strict::Strict(uint64_t seed, const systole_mca_job_t& job, const Progress& progress, Stack& rma,
               Stack& atomics, Ordering& ordering, systole_mca_ctx_t& standard)
    : job_(job),
      progress_(progress),
      standard_(&standard),
      ordering_(ordering),
      atomic_(*atomics.table<Atomics>(0)),
      random_(seed * 0x9e3779b97f4a7c15 + static_cast<uint64_t>(job.pe)),
      credit_(kLongestDelay * kDelaysInCredit) {
  using Rma = systole_rma_module_t;
  for (int pe = 0; pe < job.n_pes; ++pe) rma_.push_back(*rma.table<Rma>(pe));
  const auto address = [](auto* function) { return reinterpret_cast<uintptr_t>(function); };
  rma.interpose(offsetof(Rma, put), address(put<true>));
  rma.interpose(offsetof(Rma, put_nbi), address(put<false>));
  rma.interpose(offsetof(Rma, put_blocks), 0);
  rma.interpose(offsetof(Rma, put_signal_nbi), 0);
  atomics.interpose(offsetof(Atomics, fetch_nbi), 0);
  rma.interpose(offsetof(Rma, get), address(get));
  rma.interpose(offsetof(Rma, get_nbi), address(get_nbi));
  atomics.interpose(offsetof(Atomics, fetch), address(fetching<&Atomics::fetch, size_t>));
  atomics.interpose(offsetof(Atomics, cswap),
                    address(fetching<&Atomics::cswap, uint64_t, uint64_t, size_t>));
#define SYSTOLE_HOLD(OP, PLAIN, FETCHING)                                \
  atomics.interpose(offsetof(Atomics, PLAIN), address(update<Amo::OP>)); \
  atomics.interpose(offsetof(Atomics, FETCHING),                         \
                    address(fetching<&Atomics::FETCHING, uint64_t, size_t>))
  SYSTOLE_HOLD(kSwap, set, swap);
  SYSTOLE_HOLD(kAdd, add, fadd);
  SYSTOLE_HOLD(kAnd, bit_and, fetch_and);
  SYSTOLE_HOLD(kOr, bit_or, fetch_or);
  SYSTOLE_HOLD(kXor, bit_xor, fetch_xor);
#undef SYSTOLE_HOLD
  ordering.lead_with(fence, quiet);
  the_strict = this;
}

void Strict::start_thread() {
  thread_ = support::start_helper("systole-strict", [this] {
    for (; !stopping_; std::this_thread::sleep_for(500us)) release_if_due();
  });
}

void Strict::stop_thread() {
  stopping_ = true;
  if (thread_.joinable() && thread_.get_id() != std::this_thread::get_id()) thread_.join();
}

// ---- Holding ----

void Strict::hold(systole_mca_ctx_t* ctx, int pe, size_t bytes, Action send) {
  Held& held = held_[ctx];
  std::deque<Epoch>& epochs = held.by_pe[pe];
  if (epochs.empty() || epochs.back().fences != held.fences) epochs.push_back({held.fences});
  epochs.back().updates.push_back({++n_updates_, std::move(send)});
  if (n_held_++ == 0) {
    held_bytes_ = 0;
    delay_ = allowance();
    due_ = Clock::now() + delay_;
  }
  held_bytes_ += bytes + kBytesOfUpdate;
  if (held_bytes_ > kMostHeldBytes) release_all();
}

// The end goes apart from the rest, for programs that watch the last word of a put.
template <bool kCopies>
void Strict::put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                 size_t bytes) {
  Strict& self = *the_strict;
  const Turn turn(self);
  const size_t end = (dest.offset + bytes - 1) / kLargestElement * kLargestElement;
  const size_t cut = std::max(end, dest.offset) - dest.offset;
  for (const auto& [offset, length] : {std::pair(size_t{0}, cut), std::pair(cut, bytes - cut)}) {
    if (length == 0) continue;
    const systole_mca_remote_t place{dest.pe, dest.segment, dest.offset + offset};
    // One that is too large to copy is released at once.
    Source data(static_cast<const char*>(source) + offset, length,
                kCopies && length <= kMostHeldBytes);
    self.hold(ctx, dest.pe, length, [&self, place, data = std::move(data), length = length] {
      self.rma(place.pe).put(self.standard_, place, data.get(), length);
    });
  }
}

void Strict::put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                        size_t bytes, const systole_rma_signal_t& signal, bool copies) {
  const Turn turn(*this);
  hold(ctx, dest.pe, bytes,
       [=, this, data = Source(source, bytes, copies && bytes <= kMostHeldBytes)] {
         if (bytes != 0) {
           rma(dest.pe).put(standard_, dest, data.get(), bytes);
           ordering_.fence(*standard_);
         }
         send_signal(atomic_, standard_, signal);
       });
}

template <Amo kOp>
void Strict::update(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value,
                    size_t size) {
  Strict& self = *the_strict;
  const Turn turn(self);
  self.hold(ctx, word.pe, 0, [=, &self] {
    call_atomic(self.atomic_, self.standard_, kOp, Result::kUnused, word, size, value);
  });
}

// It overtakes all but what a fence has put before it.
template <auto kEntry, class... Rest>
uint64_t Strict::fetching(systole_mca_ctx_t* ctx, systole_mca_remote_t word, Rest... rest) {
  Strict& self = *the_strict;
  self.release_if_due();
  {
    const Turn turn(self);
    Held& held = self.held_[ctx];
    std::deque<Epoch>& epochs = held.by_pe[word.pe];
    while (!epochs.empty() && epochs.front().fences != held.fences) self.release_epoch(epochs);
  }
  return (self.atomic_.*kEntry)(self.standard_, word, rest...);
}

void Strict::get(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes) {
  the_strict->release_if_due();
  the_strict->rma(source.pe).get(ctx, dest, source, bytes);
}

void Strict::get_nbi(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
                     size_t bytes) {
  Strict& self = *the_strict;
  self.at_quiet(ctx, source.pe, [=, &self] {
    get_nbi_of(self.rma(source.pe))(self.standard_, dest, source, bytes);
  });
}

void Strict::at_quiet(systole_mca_ctx_t* ctx, int pe, Action action) {
  const Turn turn(*this);
  held_[ctx].results.emplace(pe, std::move(action));
}

// ---- Releasing ----

void Strict::fence(systole_mca_ctx_t* ctx) {
  Strict& self = *the_strict;
  const Turn turn(self);
  Held& held = self.held_[ctx];
  ++held.fences;
  // What follows may be a store, or go to a device, and would not be held behind these.
  const int pe =
      self.has_pointers_ || __atomic_load_n(&self.job_.devices_in_use, __ATOMIC_ACQUIRE) != 0
          ? -1
          : self.job_.pe;
  self.release(held, pe);
  self.ordering_.quiet(*self.standard_, pe);
}

void Strict::quiet(systole_mca_ctx_t* ctx, int pe) {
  Strict& self = *the_strict;
  const Turn turn(self);
  Held& held = self.held_[ctx];
  std::erase_if(held.results, [&](const auto& result) {
    const bool is_covered = pe < 0 || result.first < 0 || result.first == pe;
    if (is_covered) result.second();
    return is_covered;
  });
  self.release(held, pe);
  self.ordering_.quiet(*self.standard_, pe);
  if (pe < 0) self.held_.erase(ctx);
}

bool Strict::release_if_due() {
  const Clock::time_point due = due_;
  if (due == Clock::time_point::max() || Clock::now() < due || NoCallbacks::here()) return false;
  const Turn turn(*this);
  if (due_.load() != due) return false;
  credit_ -= delay_;
  release_all();
  return true;
}

void Strict::release_all() {
  for (auto& [ctx, held] : held_) release(held, -1);
}

void Strict::release(Held& held, int pe) {
  release_one_early(held, pe);
  std::vector<std::deque<Epoch>*> targets;
  for (auto& [target, epochs] : held.by_pe) {
    if ((pe < 0 || target == pe) && !epochs.empty()) targets.push_back(&epochs);
  }
  std::ranges::shuffle(targets, random_);
  for (std::deque<Epoch>* epochs : targets) {
    while (!epochs->empty()) release_epoch(*epochs);
  }
}

// Gives its target the time to act on it, and to find that the others have not come.
void Strict::release_one_early(Held& held, int pe) {
  std::vector<Update*> free;  // of fences
  for (auto& [target, epochs] : held.by_pe) {
    if ((pe >= 0 && target != pe) || epochs.empty()) continue;
    for (Update& update : epochs.front().updates) free.push_back(&update);
  }
  if (free.size() < 2) return;
  Update& chosen = ++n_early_ <= kFirstChances || random_() % 2 == 0
                       ? **std::ranges::max_element(free, {}, &Update::number)
                       : *free[random_() % free.size()];
  std::exchange(chosen.send, [] {})();
  const Clock::time_point start = Clock::now();
  for (const auto end = start + allowance(); Clock::now() < end;) {
    if (!progress_.run()) std::this_thread::yield();
  }
  credit_ -= Clock::now() - start;
}

void Strict::release_epoch(std::deque<Epoch>& epochs) {
  std::vector<Update> updates = std::move(epochs.front().updates);
  epochs.pop_front();
  std::ranges::shuffle(updates, random_);
  for (const Update& update : updates) update.send();
  ordering_.fence(*standard_);
  n_held_ -= updates.size();
  if (n_held_ == 0) due_ = Clock::time_point::max();
}

Strict::Clock::duration Strict::allowance() {
  const Clock::time_point now = Clock::now();
  credit_ =
      std::min<Clock::duration>(credit_ + (now - std::exchange(credited_at_, now)) / kShareOfTime,
                                kLongestDelay * kDelaysInCredit);
  return credit_ / kDelaysInCredit;
}

}  // namespace systole
