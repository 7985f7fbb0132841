// When a port's one-sided operations leave, and how fence and quiet order and complete them.
#include <algorithm>

#include "port.hpp"

namespace systole::engine {
namespace {

using namespace std::chrono_literals;

// A small update that is alone, or follows a fence, is likely to be a flag for which its target
// spins. Such flags go at once, at a rate that leaves most of the time to the program.
constexpr size_t kLargestFlag = 256;
constexpr auto kTimePerFlag = 25us;
constexpr int kFlagsInARow = 8;

}  // namespace

bool Port::spend_on(size_t bytes) {
  if (!network.has_thread()) return true;
  if (at_once_ != 0) {
    --at_once_;
    return true;
  }
  if (bytes > kLargestFlag) return false;
  const auto now = Clock::now();
  if (flags_paid_until_ > now) return false;
  flags_paid_until_ = std::max(flags_paid_until_, now - kFlagsInARow * kTimePerFlag) + kTimePerFlag;
  return true;
}

void Port::prepare(Link& link) {
  if (!std::exchange(link.is_in_use, true)) link.is_shared = !network.carries_all_to(link.pe);
  if (const uint64_t fences = fences_; link.fences != fences) {
    // Messages keep their order. Native operations keep none, short of completing.
    if (network.native_rma || network.native_atomics) complete(link, "shmem_fence");
    link.fences = std::max(link.fences, fences);
    link.fences_body = link.has_new_fence = true;
  }
  if (!std::exchange(link.is_listed_as_owing, true)) owing_.push_back(&link);
  owes_on_shared_ = owes_on_shared_ || link.is_shared;
}

void Port::hold_back(Link& link) {
  link.unpaced = 0;
  const Mark before = std::exchange(link.pace, link.mark());
  advance();
  wait("a put or get", [&] { return link.has_reached(before); });
}

// A link honours the fence at its next operation, but another component would not know to.
void Port::fence() {
  ++fences_;
  if (owes_on_shared_) quiet(-1);
}

void Port::await_signals(Link& link, const char* function) {
  const uint64_t all = link.signals_sent + link.signals.size();
  wait(function, [&] { return link.signals_sent >= all; });
}

void Port::complete(Link& link, const char* function) {
  await_signals(link, function);
  link.small_puts = 0;
  const Mark mark = link.mark();
  wait(function, [&] { return link.has_reached(mark); });
}

void Port::quiet(int pe) {
  if (pe >= 0) {
    const auto found = links_.find(name_of(pe, 0));
    if (found != links_.end()) complete(found->second, "shmem_pe_quiet");
    return;
  }
  // A copy, so that other threads' later operations do not prolong the wait.
  std::vector<std::pair<Link*, Mark>> awaited;
  awaited.reserve(owing_.size());
  for (Link* link : owing_) awaited.emplace_back(link, Mark{});
  for (auto& [link, mark] : awaited) {
    await_signals(*link, "shmem_quiet");
    link->small_puts = 0;
    mark = link->mark();
  }
  wait("shmem_quiet", [&] {
    while (!awaited.empty() && awaited.back().first->has_reached(awaited.back().second)) {
      awaited.pop_back();
    }
    return awaited.empty();
  });
  std::erase_if(owing_, [](Link* link) { return !(link->is_listed_as_owing = link->owes()); });
  owes_on_shared_ = std::ranges::any_of(owing_, &Link::is_shared);
}

bool Port::settle() {
  bool settled = true;
  for (auto& [name, link] : links_) settled = link.settle() && settled;
  return settled;
}

}  // namespace systole::engine
