#include "persistent.hpp"

#include <optional>

#include <systole/mca/support/engine.hpp>
#include <systole/mca/support/sched/relay.hpp>

#include "types.hpp"

namespace mpi {
namespace {

// A poll tests this many requests in a place, so that its cost does not grow with the list.
constexpr size_t kTestedAtOnce = 64;
constexpr size_t kSendsAtOnce = 64;

MPI_Request request_for(const systole_sched_item_t& item, int tag, MPI_Comm comm) {
  std::optional<Datatype> derived;
  if (!layout::is_contiguous(item.layout) || item.layout.bytes > INT_MAX)
    derived.emplace(item.layout);
  const int count = derived ? 1 : static_cast<int>(item.layout.bytes);
  MPI_Datatype type = derived ? derived->handle() : MPI_BYTE;
  MPI_Request request = MPI_REQUEST_NULL;
  check(item.kind == SYSTOLE_SCHED_SEND
            ? PMPI_Send_init(item.buffer, count, type, item.peer, tag, comm, &request)
            : PMPI_Recv_init(item.buffer, count, type, item.peer, tag, comm, &request),
        "make a persistent request for", item.peer);
  return request;
}

}  // namespace

int ListTags::take() {
  const std::scoped_lock guard(mutex_);
  if (unused_.empty()) {
    if (made_ > largest_tag()) fatal("MPI has no tags for more than ", made_, " schedules at once");
    return static_cast<int>(made_++);
  }
  const int tag = unused_.back();
  unused_.pop_back();
  return tag;
}

void ListTags::give_back(int tag) {
  const std::scoped_lock guard(mutex_);
  unused_.push_back(tag);
}

Persistent::Persistent(const systole_sched_list_t& list,
                       std::span<const systole_sched_item_t> items, ListTags& tags)
    : tags_(tags), tag_(tags.take()), requests_(items.size(), MPI_REQUEST_NULL) {
  constexpr int kRelayed = -1;
  std::vector<int> mine;
  for (const systole_sched_item_t& item : items) {
    mine.push_back(systole::support::device_of(item) >= 0 || item.offsets != nullptr ? kRelayed
                                                                                     : tag_);
    entries_.push_back({item.peer, systole_layout_size(&item.layout), false});
  }
  std::vector<int> theirs(items.size());
  list.swap(&list, mine.data(), theirs.data(), sizeof(int));
  for (size_t i = 0; i < items.size(); ++i) {
    if (mine[i] == kRelayed || theirs[i] == kRelayed) continue;
    const bool sends = items[i].kind == SYSTOLE_SCHED_SEND;
    requests_[i] = request_for(items[i], sends ? theirs[i] : tag_, tags.comm);
    if (!sends) continue;
    entries_[i].outbox = &outboxes_[items[i].peer];
    entries_[i].outbox->items.push_back(i);
  }
  backlogged_.reserve(outboxes_.size());
}

Persistent::~Persistent() {
  for (MPI_Request& request : requests_) {
    if (request != MPI_REQUEST_NULL) PMPI_Request_free(&request);
  }
  tags_.give_back(tag_);
}

void Persistent::post(size_t item) {
  check(PMPI_Start(&requests_[item]), "start a transfer with", entries_[item].peer);
}

void Persistent::post_from(Outbox& outbox) {
  auto& [items, oldest, posted, started, completed] = outbox;
  while (oldest < posted && !entries_[items[oldest]].in_flight) ++oldest;
  while (posted < std::min(started, oldest + kSendsAtOnce)) post(items[posted++]);
}

void Persistent::start(size_t first, size_t count) {
  if (first == 0) oldest_ = 0;
  started_ = first + count;
  // One by one, because MPI_Startall keeps no order.
  for (size_t i = first; i < started_; ++i) {
    if (!takes(i)) continue;
    entries_[i].in_flight = true;
    bytes_in_flight_ += entries_[i].bytes;
    Outbox* outbox = entries_[i].outbox;
    if (outbox == nullptr) {
      post(i);
      continue;
    }
    if (i == outbox->items.front()) outbox->oldest = outbox->posted = outbox->started = 0;
    if (outbox->posted != outbox->started++) continue;
    post_from(*outbox);
    if (outbox->posted != outbox->started) backlogged_.push_back(outbox);
  }
}

void Persistent::test_from(size_t first, std::vector<size_t>& complete) {
  std::array<int, kTestedAtOnce> done;
  int count = 0;
  check(PMPI_Testsome(static_cast<int>(std::min(kTestedAtOnce, started_ - first)),
                      &requests_[first], &count, done.data(), MPI_STATUSES_IGNORE),
        "complete a schedule's transfer");
  if (count == MPI_UNDEFINED) return;
  for (const int offset : std::span(done.data(), static_cast<size_t>(count))) {
    const size_t item = first + static_cast<size_t>(offset);
    entries_[item].in_flight = false;
    bytes_in_flight_ -= entries_[item].bytes;
    complete.push_back(item);
    // Only now would a confirmation follow all the data.
    if (Outbox* outbox = entries_[item].outbox;
        outbox != nullptr && ++outbox->completed % outbox->items.size() == 0) {
      systole::engine::expect_receipt(entries_[item].peer);
    }
  }
}

bool Persistent::advance(std::vector<size_t>& complete) {
  while (oldest_ < started_ && !entries_[oldest_].in_flight) ++oldest_;
  if (oldest_ == started_) return false;
  const size_t before = complete.size();
  test_from(oldest_, complete);
  std::erase_if(backlogged_, [&](Outbox* outbox) {
    test_from(outbox->items[outbox->oldest], complete);
    post_from(*outbox);
    return outbox->posted == outbox->started;
  });
  // Where the oldest are held up, the newest are the likeliest; the rest get their turn too.
  if (complete.size() == before && started_ - oldest_ > kTestedAtOnce) {
    test_from(started_ - kTestedAtOnce, complete);
    roving_ += kTestedAtOnce;
    if (roving_ <= oldest_ || roving_ >= started_) roving_ = oldest_ + kTestedAtOnce;
    test_from(roving_, complete);
  }
  if (complete.size() != before) return true;
  keep_polling(bytes_in_flight_, idle_polls_);
  return false;
}

}  // namespace mpi
