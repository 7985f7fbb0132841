#include "framework/coll/call_check.hpp"

#include <algorithm>

#include "framework/coll/describe.hpp"
#include "framework/diag/messages.hpp"
#include "framework/diag/trace.hpp"

namespace systole {
namespace {

// A signature and a verdict go opposite ways, and so can share a tag.
constexpr uint64_t kCallTag = 0;
constexpr uint64_t kCountsTag = 1;

uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

}  // namespace

// Only the root of wait_all may wait, and it has no data to spoil.
CallCheck::Call CallCheck::call_of(const systole_coll_request_t& request) const {
  return {.function = request.function,
          .arguments = arguments_text(request, router_.team().size) +
                       (router_.names_device_memory(request) ? ", in device memory" : ""),
          .is_held = request.op != SYSTOLE_COLL_WAIT_ALL || holds_back()};
}

void CallCheck::agree(const char* function, const std::string& arguments) {
  submit({.function = function, .arguments = arguments, .is_held = true});
  wait(function, n_held_);
}

void CallCheck::agree(const systole_coll_request_t& request) {
  submit(call_of(request), &request);
  wait(request.function, n_held_);
}

void CallCheck::agree(const systole_coll_request_t& request, std::function<void()> dispatch) {
  Call call = call_of(request);
  if (call.is_held) call.dispatch = std::exchange(dispatch, nullptr);
  submit(std::move(call), &request);
  if (dispatch) dispatch();
}

void CallCheck::announce(const char* function) { submit({.function = function}); }

void CallCheck::skip(const char* function, const std::string& arguments) {
  const std::scoped_lock lock(mutex_);
  skipped_ = cat(" after ", function, "(", arguments, "), which does nothing");
}

void CallCheck::drain() { wait("shmem_finalize", n_unchecked_); }

void CallCheck::wait(const char* function, const std::atomic<size_t>& count) {
  const Progress& progress = channel_.progress();
  Waiter waiter(progress, {function, this,
                           [](void* self, int pe) {
                             return static_cast<CallCheck*>(self)->awaits(pe) ? 1 : 0;
                           },
                           [](void* self) { return static_cast<CallCheck*>(self)->describe(); }});
  while (count != 0) waiter.after_poll(progress.run());
}

DebugChannel::Packet& CallCheck::packet(Call& call, int rank, uint64_t tag, void* buffer,
                                        size_t bytes) const {
  return call.packets.emplace_back(
      DebugChannel::Packet{.peer = router_.pe_of(rank),
                           .context = router_.team().id ^ DebugChannel::kContext,
                           .tag = tag,
                           .buffer = buffer,
                           .bytes = bytes,
                           .function = call.function});
}

void CallCheck::submit(Call new_call, const systole_coll_request_t* request) {
  const std::scoped_lock lock(mutex_);
  Call& call = calls_.emplace_back(std::move(new_call));
  call.number = ++n_submitted_;
  ++n_unchecked_;
  if (call.is_held) ++n_held_;

  const bool judges = router_.team().rank == 0;
  const auto size = static_cast<size_t>(router_.team().size);
  call.signatures.resize(judges ? size : 1);
  Signature& own = call.signatures[0];
  own.hash = hash_of(
      cat(family_of(call.function), request != nullptr ? request->op + 1 : 0, "(", call.arguments));
  cat(call.function, "(", call.arguments, ")", std::exchange(skipped_, {}))
      .copy(own.text.data(), own.text.size() - 1);
  if (request != nullptr && request->op == SYSTOLE_COLL_ALLGATHERV) {
    own.hash ^=
        hash_of({reinterpret_cast<const char*>(request->dest_counts), size * sizeof(size_t)});
  } else if (request != nullptr && request->op == SYSTOLE_COLL_ALLTOALLV) {
    auto& counts = call.counts.emplace_back(request->source_counts, request->source_counts + size);
    counts.insert(counts.end(), request->dest_counts, request->dest_counts + size);
  }

  if (judges) {
    for (int rank = 1; rank < router_.team().size; ++rank) {
      Signature& theirs = call.signatures[static_cast<size_t>(rank)];
      channel_.start_recv(packet(call, rank, kCallTag, &theirs, sizeof theirs));
    }
    return;
  }
  call.stage = Call::kVerdicts;
  channel_.start_recv(packet(call, 0, kCallTag, nullptr, 0));
  channel_.start_send(packet(call, 0, kCallTag, &own, sizeof own));
  for (std::vector<size_t>& counts : call.counts) {
    channel_.start_send(packet(call, 0, kCountsTag, counts.data(), 2 * size * sizeof(size_t)));
  }
}

// It does not wait for all, because a member that differs may be why another never comes.
void CallCheck::compare_signatures(const Call& call) const {
  const Signature& own = call.signatures[0];
  for (const DebugChannel::Packet& packet : call.packets) {
    const auto& theirs = *static_cast<const Signature*>(packet.buffer);
    if (!is_done(packet) || theirs.hash == own.hash) continue;
    fatal(cat("the PEs' collective calls on ", team_text(router_.team(), router_.name),
              " do not match (base_check):\n  PE ", router_.pe_of(0), " calls ", own.text.data(),
              "\n  PE ", packet.peer, " calls ", theirs.text.data()));
  }
}

void CallCheck::compare_counts(const Call& call) const {
  const size_t size = call.counts.size();
  for (size_t from = 0; from < size; ++from) {
    for (size_t to = 0; to < size; ++to) {
      const size_t sent = call.counts[from][to];
      const size_t expected = call.counts[to][size + from];
      if (sent == expected) continue;
      const int sender = router_.pe_of(static_cast<int>(from));
      const int receiver = router_.pe_of(static_cast<int>(to));
      fatal(cat("the PEs' collective calls on ", team_text(router_.team(), router_.name),
                " do not match (base_check):\n  PE ", sender, " calls ",
                call.signatures[from].text.data(), " with a count of ", sent, " for PE ", receiver,
                "\n  PE ", receiver, " calls ", call.signatures[to].text.data(),
                " with a count of ", expected, " from PE ", sender));
    }
  }
}

// On rank 0, when a stage's packets are complete: starts the next.
void CallCheck::judge(Call& call) const {
  call.packets.clear();
  if (call.stage == Call::kSignatures && !call.counts.empty()) {
    call.stage = Call::kCounts;
    for (int rank = 1; rank < router_.team().size; ++rank) {
      std::vector<size_t>& counts = call.counts.emplace_back(2 * call.signatures.size());
      channel_.start_recv(
          packet(call, rank, kCountsTag, counts.data(), counts.size() * sizeof(size_t)));
    }
    return;
  }
  compare_counts(call);
  call.stage = Call::kVerdicts;
  for (int rank = 1; rank < router_.team().size; ++rank) {
    channel_.start_send(packet(call, rank, kCallTag, nullptr, 0));
  }
}

bool CallCheck::advance() {
  if (n_unchecked_ == 0) return false;
  const std::scoped_lock lock(mutex_);
  bool moved = false;
  for (; !calls_.empty(); moved = true) {
    Call& call = calls_.front();
    // In this order, so that no signature comes in between and passes unread.
    const bool complete = std::ranges::all_of(call.packets, is_done<DebugChannel::Packet>);
    if (call.stage == Call::kSignatures) compare_signatures(call);
    if (!complete) break;
    if (call.stage != Call::kVerdicts) {
      judge(call);
      continue;
    }
    if (call.dispatch) call.dispatch();
    if (call.is_held) --n_held_;
    --n_unchecked_;
    calls_.pop_front();
  }
  return moved;
}

bool CallCheck::awaits(int pe) {
  const std::scoped_lock lock(mutex_);
  // Rank 0 answers even from its last finalize, so the others leave all judgement to it.
  if (calls_.empty() || router_.team().rank != 0) return false;
  return std::ranges::any_of(calls_.front().packets, [&](const DebugChannel::Packet& packet) {
    return packet.peer == pe && !is_done(packet);
  });
}

Description CallCheck::describe() {
  const std::scoped_lock lock(mutex_);
  const auto call = std::ranges::find_if(calls_, &Call::is_held);
  if (call == calls_.end()) return {};
  return describe_group_wait(collective_text(router_.team(), router_.name, call->arguments),
                             {router_.team().id, call->number}, members_of(router_.team()));
}

}  // namespace systole
