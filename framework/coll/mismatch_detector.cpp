#include "framework/coll/mismatch_detector.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "framework/coll/describe.hpp"
#include "framework/diag/messages.hpp"

namespace systole {
namespace {

// A member's log of one team, as it travels.
struct Account {
  struct Line {
    uint64_t first;
    uint64_t signature;
    uint64_t hash;
    std::string text;
  };

  static Account of(const Router& router) {
    const uint64_t count = router.log.count();
    return of(router, count, router.log.recent());
  }

  static Account of(const Router& router, uint64_t count,
                    const std::vector<CallLog::Series>& recent) {
    Account account{router.team().id, count};
    for (const auto& [first, signature, hash, call] : recent) {
      account.lines.push_back(
          {first, signature, hash, cat(call.function, "(", call.arguments(), ")")});
    }
    return account;
  }

  std::string written() const {
    std::string text = cat(team, " ", count, " ", lines.size(), "\n");
    for (const Line& line : lines)
      text += cat(line.first, " ", line.signature, " ", line.hash, " ", line.text, "\n");
    return text;
  }

  bool read(std::istream& text) {
    size_t size = 0;
    text >> team >> count >> size;
    lines.resize(size);
    for (Line& line : lines)
      std::getline(text >> line.first >> line.signature >> line.hash >> std::ws, line.text);
    return !text.fail();
  }

  // Null if the call with this number is too old.
  const Line* line_of(uint64_t number) const {
    const auto after = std::ranges::upper_bound(lines, number, {}, &Line::first);
    return after == lines.begin() ? nullptr : &after[-1];
  }

  uint64_t team = 0;
  uint64_t count = 0;
  std::vector<Line> lines;
};

int neighbour_in(const Router& router, int step) {
  return router.pe_of((router.team().rank + router.team().size + step) % router.team().size);
}

[[noreturn]] void report_mismatch(const Router& router, const Account& own, const Account& theirs) {
  const std::string head =
      cat("the PEs' collective calls on ", team_text(router.team(), router.name), " do not match");
  const int me = neighbour_in(router, 0);
  const int other = neighbour_in(router, -1);
  const uint64_t oldest = std::max(own.lines.front().first, theirs.lines.front().first);
  std::set<uint64_t> starts;
  for (const Account* account : {&own, &theirs}) {
    for (const Account::Line& line : account->lines) starts.insert(std::max(line.first, oldest));
  }
  for (const uint64_t number : starts) {
    const Account::Line& ours = *own.line_of(number);
    const Account::Line& others = *theirs.line_of(number);
    if (ours.signature == others.signature) continue;
    // With equal calls here, the difference is older than the logs.
    if (ours.hash == others.hash) break;
    const auto [low, high] = std::minmax({std::pair(me, ours.text), std::pair(other, others.text)});
    fatal(cat(head, ":\n  PE ", low.first, " calls ", low.second, "\n  PE ", high.first, " calls ",
              high.second, "\n  This is call ", number, " on that team."));
  }
  fatal(cat(head, ": PEs ", std::min(me, other), " and ", std::max(me, other),
            " differ before call ", oldest, "; base_check shows where"));
}

// Up to the last call that both have made. A log that has lost that call shows nothing.
void compare_calls(const Router& router, const Account& theirs) {
  const uint64_t number = std::min(router.log.count(), theirs.count);
  const std::vector<CallLog::Series> own = router.log.recent();
  const auto after = std::ranges::upper_bound(own, number, {}, &CallLog::Series::first);
  const Account::Line* line = theirs.line_of(number);
  if (after != own.begin() && line != nullptr && after[-1].signature != line->signature)
    report_mismatch(router, Account::of(router, number, own), theirs);
}

}  // namespace

void MismatchDetector::adopt(Router& router) {
  if (router.team().size == 1) return;
  const std::scoped_lock lock(mutex_);
  teams_[router.team().id] = &router;
}

void MismatchDetector::close(Router& router, const char* function) {
  if (router.team().size == 1) return;
  router.log.add({function});
  messages_.send(neighbour_in(router, 1), router.team().id, Account::of(router).written());
  int from = neighbour_in(router, -1);
  std::optional<std::string> message;
  for (Waiter waiter(progress_, {function, &from, awaits_just});
       !(message = messages_.take(from, router.team().id));) {
    waiter.after_poll(progress_.run());
  }
  std::istringstream text(*message);
  Account theirs;
  theirs.read(text);
  compare_calls(router, theirs);
  if (const uint64_t count = router.log.count(); count != theirs.count) {
    fatal(cat("the PEs' collective calls on ", team_text(router.team(), router.name),
              " do not match: before ", function, ", PE ", from, " makes ", theirs.count - 1,
              " and PE ", neighbour_in(router, 0), " makes ", count - 1));
  }
  const std::scoped_lock lock(mutex_);
  teams_.erase(router.team().id);
}

// In the order of their ids, which is the same on all PEs.
void MismatchDetector::close_all(const char* function) {
  while (!teams_.empty()) close(*teams_.begin()->second, function);
}

void MismatchDetector::attend() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const Clock::time_point start = Clock::now();
  if (!lock || start < next_look_) return;
  tell_readers();
  hear_writers();
  // With thousands of teams a look is slow, and the wait must not suffer.
  next_look_ = start + std::max<Clock::duration>(kLongWait / 3, (Clock::now() - start) * 20);
}

void MismatchDetector::tell_readers() {
  std::map<int, std::vector<const Router*>> by_reader;
  for (const auto& [id, router] : teams_) by_reader[neighbour_in(*router, 1)].push_back(router);
  for (const auto& [pe, routers] : by_reader) {
    Reader& reader = readers_[pe];
    if (reader.has_unread && !messages_.take(pe, DebugMessages::kCallsRead)) continue;
    uint64_t calls = 0;
    for (const Router* router : routers) calls += router->log.count() * (router->team().id | 1U);
    reader.has_unread = std::exchange(reader.told, calls) != calls;
    if (!reader.has_unread) continue;
    std::string text;
    for (const Router* router : routers) text += Account::of(*router).written();
    messages_.send(pe, DebugMessages::kCalls, std::move(text));
  }
}

void MismatchDetector::hear_writers() {
  for (const auto& [id, router] : teams_) heard_.try_emplace(neighbour_in(*router, -1));
  for (auto& [pe, last] : heard_) {
    if (std::optional<std::string> message = messages_.take(pe, DebugMessages::kCalls)) {
      last = std::move(*message);
      messages_.send(pe, DebugMessages::kCallsRead, {});
    }
    // An old message too, as this PE may have caught up with it since.
    std::istringstream text(last);
    for (Account theirs; theirs.read(text);) {
      if (const auto entry = teams_.find(theirs.team); entry != teams_.end())
        compare_calls(*entry->second, theirs);
    }
  }
}

}  // namespace systole
