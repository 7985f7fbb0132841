#include "runtime/handles/wildcards.hpp"

#include <algorithm>
#include <utility>

#include "framework/diag/messages.hpp"

namespace systole {
namespace {

bool have_same_key(const Wildcards::Packet& a, const Wildcards::Packet& b) {
  return a.context == b.context && a.tag == b.tag;
}

}  // namespace

const Stack::Module& Wildcards::server(int pe) const {
  return modules_.stack("channel")->server(pe, offsetof(systole_channel_module_t, recv));
}

const Component* Wildcards::obstacle(int pe) const {
  const Stack::Module& module = server(pe);
  return module.as<systole_channel_module_t>().probe == nullptr ? module.component : nullptr;
}

void Wildcards::require(const char* function, int pe) {
  const auto check = [&](int peer) {
    if (const Component* component = obstacle(peer)) {
      fail(function, "the channel component ", component->name, ", which serves PE ", peer,
           ", has no probe or cancel; allow another one in the parameter channel");
    }
  };
  if (pe >= 0) return check(pe);
  const std::scoped_lock lock(mutex_);
  if (!turns_.front().senders.empty()) return;
  Turn turn;
  for (int peer = 0; peer < job_.n_pes; ++peer) {
    const auto table = [&](int it) { return &modules_.channel(it); };
    if (std::ranges::count(turn.senders, table(peer), table) != 0) continue;
    check(peer);
    turn.senders.push_back(peer);
  }
  turns_.fill(turn);
}

bool Wildcards::find(Packet& packet, bool takes_it) {
  if (packet.peer >= 0) return modules_.channel(packet.peer).probe(&packet, 0) != 0;
  Turn& turn = turns_.at((packet.context + packet.tag) % turns_.size());
  const auto has_packet = [&](int peer, int any_peer) {
    Packet found{.peer = peer, .context = packet.context, .tag = packet.tag};
    found.function = packet.function;
    if (modules_.channel(peer).probe(&found, any_peer) == 0) return false;
    packet.peer = found.peer;
    packet.bytes = found.bytes;
    return true;
  };
  const int probed = std::exchange(turn.probed, -1);
  if (takes_it && probed >= 0 && has_packet(probed, 0)) return true;
  const auto last = std::ranges::find_if(turn.senders, [&](int it) { return has_packet(it, 1); });
  if (last == turn.senders.end()) return false;
  *last = packet.peer;
  std::rotate(last, last + 1, turn.senders.end());
  if (!takes_it) turn.probed = packet.peer;
  return true;
}

bool Wildcards::probe(Packet& packet) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(entries_,
                              [&](const Entry& it) {
                                return !it.is_matched && have_same_key(*it.packet, packet);
                              }) &&
         find(packet, false);
}

void Wildcards::receive(Packet& packet) {
  const std::scoped_lock lock(mutex_);
  entries_.push_back({&packet});
  any_pending_.store(true, std::memory_order_relaxed);
  advance_locked();
}

bool Wildcards::cancel(Packet& packet) {
  const std::scoped_lock lock(mutex_);
  if (const auto entry = std::ranges::find(entries_, &packet, &Entry::packet);
      entry != entries_.end()) {
    if (entry->is_matched) return false;
    entries_.erase(entry);
    advance_locked();
    return true;
  }
  return obstacle(packet.peer) == nullptr && modules_.channel(packet.peer).cancel(&packet) != 0;
}

bool Wildcards::match(Entry& entry) {
  Packet& inner = entry.inner = *entry.packet;
  if (!find(inner, true)) return false;
  inner.bytes = entry.packet->bytes;
  inner.callback = nullptr;
  const systole_channel_module_t& module = modules_.channel(inner.peer);
  module.recv(&inner);
  // Another thread's receive may have taken the packet first.
  entry.is_matched = job_.threads == 0 || is_done(inner) || module.cancel(&inner) == 0;
  return entry.is_matched;
}

bool Wildcards::advance() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && advance_locked();
}

bool Wildcards::advance_locked() {
  bool moved = false;
  std::vector<const Packet*> waiting;
  std::erase_if(entries_, [&](Entry& entry) {
    Packet& packet = *entry.packet;
    if (!entry.is_matched) {
      if (std::ranges::any_of(waiting, [&](auto* it) { return have_same_key(*it, packet); }))
        return false;
      if (packet.peer >= 0) {
        modules_.channel(packet.peer).recv(&packet);
        return moved = true;
      }
      if (!match(entry)) {
        waiting.push_back(&packet);
        return false;
      }
      moved = true;
    }
    if (!is_done(entry.inner)) return false;
    // Relaxed: a wait may be looking at whom it awaits.
    __atomic_store_n(&packet.peer, entry.inner.peer, __ATOMIC_RELAXED);
    packet.bytes = entry.inner.bytes;
    systole_channel_complete(&packet);
    return moved = true;
  });
  any_pending_.store(!entries_.empty(), std::memory_order_relaxed);
  return moved;
}

}  // namespace systole
