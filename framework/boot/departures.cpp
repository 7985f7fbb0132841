#include "framework/boot/departures.hpp"

#include <utility>

namespace systole::control {
namespace {

// If the PE was killed, its launcher knows the signal, and should speak first.
constexpr std::chrono::seconds kTimeForLauncher{2};

}  // namespace

void Departures::merge(const Entry& entry) {
  if (entry.state != State::kExited && entry.barriers != barriers_) return;
  Peer& peer = peers_[entry.pe];
  if (entry.version <= peer.version) return;
  const Clock::time_point now = Clock::now();
  if (entry.changes != peer.changes) changed_at_ = now;
  peer = {entry, now};
  any_left_ |= entry.state == State::kLeft;
  if (entry.state == State::kExited && !first_exit) first_exit = now;
  news_.insert(entry.pe);
}

void Departures::announce(State state) {
  const Peer& me = peers_[post_.pe];
  merge({post_.pe, me.version + 1, me.changes + (state != me.state ? 1 : 0), state, barriers_});
}

void Departures::leaving(Clock::time_point since) {
  if (Clock::now() - since >= delay_ && peers_[post_.pe].state != State::kLeft)
    announce(State::kLeft);
}

void Departures::all_have_left() {
  ++barriers_;
  any_left_ = false;
  std::erase_if(peers_, [](const auto& it) { return it.second.state != State::kExited; });
  std::erase_if(news_, [&](int pe) { return !peers_.contains(pe); });
}

void Departures::note_exit(int pe) { merge({pe, UINT32_MAX, UINT32_MAX, State::kExited}); }

bool Departures::has_exited(int pe) const {
  const auto found = peers_.find(pe);
  return found != peers_.end() && found->second.state == State::kExited;
}

void Departures::read(const Letter& letter) {
  for (size_t at = 0; at + sizeof(Entry) <= letter.text.size(); at += sizeof(Entry)) {
    Entry entry{};
    letter.text.copy(reinterpret_cast<char*>(&entry), sizeof entry, at);
    merge(entry);
  }
}

void Departures::tell_neighbours() {
  std::string text;
  for (const int pe : std::exchange(news_, {})) {
    const Entry& entry = peers_[pe];
    text.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  }
  if (post_.pe != 0) post_.send(parent_of(post_.pe), Kind::kStates, 0, text);
  for (const int child : children_of(post_.pe, post_.n_pes))
    post_.send(child, Kind::kStates, 0, text);
}

bool Departures::any() const {
  return any_left_ || (first_exit && Clock::now() - *first_exit > kTimeForLauncher);
}

// A PE that stays idle says so again and again, so that an outage cannot make it seem so.
void Departures::set_idle(uint64_t stamp) {
  // The upper half tells one wait from another, and may itself be zero.
  const uint64_t wait = stamp == 0 ? 0 : stamp >> 32U << 1U | 1U;
  const Clock::time_point now = Clock::now();
  const Peer& me = peers_[post_.pe];
  if (std::exchange(wait_, wait) != wait) {
    waiting_since_ = now;
    if (me.state == State::kIdle) announce(State::kBusy);
  } else if (wait != 0 && me.state != State::kLeft &&
             now - std::max(waiting_since_, me.heard_at) >=
                 delay_ / 4 + std::chrono::microseconds(100) * post_.n_pes) {
    announce(State::kIdle);
  }
}

systole_boot_state_t Departures::state(int pe, uint64_t* stamp) {
  *stamp = 0;
  const auto found = peers_.find(pe);
  if (found == peers_.end()) return SYSTOLE_BOOT_RUNNING;
  const Peer& peer = found->second;
  // If it is still idle well after the last change of any PE, nothing that they sent has woken it.
  if (peer.state == State::kIdle && peer.heard_at >= changed_at_ + delay_)
    *stamp = uint64_t{peer.changes} << 32U | (polls_ += 2);
  if (peer.state == State::kExited && Clock::now() - peer.heard_at > kTimeForLauncher)
    return SYSTOLE_BOOT_EXITED;
  return peer.state == State::kLeft ? SYSTOLE_BOOT_LEFT : SYSTOLE_BOOT_RUNNING;
}

std::optional<int> Departures::first_gone(bool counts_leavers) {
  for (uint64_t stamp = 0; const auto& [pe, peer] : peers_) {
    const systole_boot_state_t found = state(pe, &stamp);
    if (found == SYSTOLE_BOOT_EXITED || (found == SYSTOLE_BOOT_LEFT && counts_leavers)) return pe;
  }
  return std::nullopt;
}

}  // namespace systole::control
