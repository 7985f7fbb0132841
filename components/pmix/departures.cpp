#include "departures.hpp"

namespace pmix {

void Departures::begin(Clock::duration patience) {
  const std::scoped_lock lock(mutex_);
  patience_ = patience;
}

void Departures::end() {
  const std::scoped_lock lock(mutex_);
  ++n_epochs_;
  epoch_ = {};
}

std::string Departures::next_key(int pe) {
  return any_left_key() + "." + std::to_string(pe) + "." + std::to_string(epoch_.peers[pe].changes);
}

void Departures::change(int pe, State state) {
  Peer& peer = epoch_.peers[pe];
  peer.state = state;
  ++peer.changes;
  epoch_.changed_at = Clock::now();
}

void Departures::announce(State state) {
  client_.publish(next_key(client_.pe()), std::string(1, static_cast<char>(state)));
  change(client_.pe(), state);
}

void Departures::leaving(Clock::time_point since) {
  const std::scoped_lock lock(mutex_);
  // The delay grows with the PE's number, which limits the rate of requests in a large job.
  if (Clock::now() - since < patience_ + std::chrono::milliseconds(client_.pe()) ||
      epoch_.peers[client_.pe()].state == State::kLeft) {
    return;
  }
  announce(State::kLeft);
  client_.publish(any_left_key(), "yes");
}

std::vector<std::string> Departures::wanted() {
  constexpr int kMostKeys = 8;
  const std::scoped_lock lock(mutex_);
  epoch_.asked.clear();
  if (!epoch_.any) return {any_left_key()};
  epoch_.asked_at = Clock::now();
  std::vector<std::string> keys;
  for (int turn = 0; turn < std::min(kMostKeys, client_.n_pes()); ++turn) {
    const int pe = last_asked_ = (last_asked_ + 1) % client_.n_pes();
    if (pe == client_.pe() || epoch_.peers[pe].state == State::kLeft) continue;
    epoch_.asked.push_back(pe);
    keys.push_back(next_key(pe));
  }
  return keys;
}

void Departures::read(const Published& published) {
  const std::scoped_lock lock(mutex_);
  if (published.contains(any_left_key())) epoch_.any = true;
  for (const int pe : epoch_.asked) {
    if (const auto found = published.find(next_key(pe)); found != published.end()) {
      change(pe, static_cast<State>(found->second[0]));
    } else if (!published.partial) {
      epoch_.peers[pe].confirmed = epoch_.asked_at;
    }
  }
  epoch_.asked.clear();
}

bool Departures::any() const {
  const std::scoped_lock lock(mutex_);
  return epoch_.any;
}

void Departures::set_idle(uint64_t stamp) {
  const std::scoped_lock lock(mutex_);
  // The upper half tells one wait from another, and may itself be zero.
  const uint64_t wait = stamp == 0 ? 0 : stamp >> 32U | 1U;
  Peer& me = epoch_.peers[client_.pe()];
  me.confirmed = Clock::now();
  if (wait != epoch_.wait) {
    epoch_.wait = wait;
    epoch_.waiting_since = Clock::now();
    if (me.state == State::kIdle) announce(State::kBusy);
  } else if (wait != 0 && me.state == State::kBusy &&
             Clock::now() - epoch_.waiting_since >= patience_ / 2) {
    announce(State::kIdle);
  }
}

systole_boot_state_t Departures::state(int pe, uint64_t* stamp) {
  const std::scoped_lock lock(mutex_);
  const Peer& peer = epoch_.peers[pe];
  // A PE publishes again when a poll succeeds. If it has not, well after the last change of any PE,
  // then nothing that they sent has woken it, and its polls go on failing.
  const bool stuck = peer.state == State::kIdle && peer.confirmed >= epoch_.changed_at + patience_;
  polls_ += 2;
  *stamp = stuck ? uint64_t{peer.changes} << 32U | polls_ : 0;
  return peer.state == State::kLeft ? SYSTOLE_BOOT_LEFT : SYSTOLE_BOOT_RUNNING;
}

}  // namespace pmix
