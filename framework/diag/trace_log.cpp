#include "framework/diag/trace_log.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <utility>

#include "framework/util/text.hpp"

namespace systole {
namespace {

constexpr size_t kLongestName = 1024;
// A thread's row is its id, and Linux has none this high.
constexpr Trace::Row kFirstExtraRow = 1 << 23;

}  // namespace

struct TraceLog::Record {
  uint32_t size;  // zero until the record is complete
  uint32_t name_bytes;
  TraceEvent event;
};

// calloc leaves the pages untouched until events reach them.
TraceLog::TraceLog(size_t bytes)
    : capacity_(bytes), memory_(static_cast<char*>(std::calloc(bytes, 1)), std::free) {
  if (!memory_) throw Error(cat("there is no memory for ", bytes, " bytes of base_trace_size"));
}

Trace::Row TraceLog::this_thread() {
  thread_local const Trace::Row row = gettid();
  thread_local uint64_t named_in = 0;
  if (std::exchange(named_in, born_) != born_) {
    std::array<char, 17> name{};
    prctl(PR_GET_NAME, name.data());
    add({.kind = TraceEvent::kRowName, .row = row}, row == getpid() ? "main" : name.data());
  }
  return row;
}

bool TraceLog::add(TraceEvent event, std::string_view name) {
  if (event.row == Trace::kThisThread) event.row = this_thread();
  name = name.substr(0, kLongestName);
  const size_t size = sizeof(Record) + (name.size() + 7) / 8 * 8;
  // Relaxed: these only hand out space, and count.
  const size_t at = used_.fetch_add(size, std::memory_order_relaxed);
  if (at + size > capacity_) {
    dropped_.fetch_add(1, std::memory_order_relaxed);
    return false;
  }
  auto* record = reinterpret_cast<Record*>(memory_.get() + at);
  record->name_bytes = static_cast<uint32_t>(name.size());
  record->event = event;
  name.copy(reinterpret_cast<char*>(record + 1), name.size());
  // Release: `each` may run while this thread is at work.
  __atomic_store_n(&record->size, static_cast<uint32_t>(size), __ATOMIC_RELEASE);
  return true;
}

Trace::Row TraceLog::row(std::string_view name) {
  const std::scoped_lock lock(rows_mutex_);
  const auto [entry, is_new] =
      rows_.try_emplace(std::string(name), kFirstExtraRow + static_cast<int>(rows_.size()));
  if (is_new) add({.kind = TraceEvent::kRowName, .row = entry->second}, name);
  return entry->second;
}

void TraceLog::each(const std::function<void(const TraceEvent&, std::string_view)>& visit) const {
  for (size_t at = 0; at + sizeof(Record) <= capacity_;) {
    const auto* record = reinterpret_cast<const Record*>(memory_.get() + at);
    const uint32_t size = __atomic_load_n(&record->size, __ATOMIC_ACQUIRE);  // pairs with add
    if (size == 0) return;
    visit(record->event, {reinterpret_cast<const char*>(record + 1), record->name_bytes});
    at += size;
  }
}

uint64_t Trace::now() {
  return static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch() /
                               std::chrono::nanoseconds(1));
}

Trace::Row Trace::row(std::string_view name) const { return on() ? log->row(name) : kThisThread; }

void Trace::span(std::string_view name, uint64_t start, uint64_t end, Row row, int peer,
                 size_t bytes) const {
  if (on()) log->add({TraceEvent::kSpan, row, peer, start, end, bytes}, name);
}

void Trace::arrow_from(uint64_t id, uint64_t time, Row row) const {
  if (on()) log->add({.kind = TraceEvent::kArrowFrom, .row = row, .start = time, .id = id});
}

void Trace::arrow_to(uint64_t id, uint64_t time, Row row) const {
  if (on()) log->add({.kind = TraceEvent::kArrowTo, .row = row, .start = time, .id = id});
}

uint64_t Trace::arrow_id(std::initializer_list<uint64_t> parts) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(parts.begin()), parts.size() * sizeof(uint64_t)});
}

void TransferCounts::add(std::string_view component, std::string_view operation, int peer,
                         size_t bytes) {
  const std::scoped_lock lock(mutex_);
  auto entry = totals_.find(std::tuple(peer, component, operation));
  if (entry == totals_.end()) {
    entry = totals_.try_emplace({peer, std::string(component), std::string(operation)}).first;
  }
  ++entry->second.operations;
  entry->second.bytes += bytes;
}

TransferCounts::Totals TransferCounts::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(totals_, {});
}

void Statistics::count(std::string_view component, std::string_view operation, int peer,
                       size_t bytes) const {
  if (on()) counts->add(component, operation, peer, bytes);
}

}  // namespace systole
