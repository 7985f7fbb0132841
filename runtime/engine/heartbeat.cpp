#include "heartbeat.hpp"

#include <systole/mca/support/launcher.hpp>
#include <systole/mca/support/silence.hpp>

namespace systole::engine {
namespace {

constexpr int kTicksInSilence = 32;
// An outage may begin just before a beat, and a beat may wait a tick to be seen.
constexpr int kMostSilentTicks = kTicksInSilence + 2;
constexpr std::chrono::seconds kTimeToConnect{2};

bool is_on_one_host() {
  for (int pe = 0; pe < services->job->n_pes; ++pe) {
    if (boot().is_local(pe) == 0) return false;
  }
  return true;
}

}  // namespace

Heartbeat::Heartbeat(Network& network)
    : previous_((my_pe() + services->job->n_pes - 1) % services->job->n_pes),
      next_((my_pe() + 1) % services->job->n_pes),
      network_(network) {
  if (next_ == my_pe()) return;
  const bool all_apart = network.traits.watches_own_host && is_on_one_host();
  listens_ = all_apart || boot().is_local(previous_) == 0;
  beats_ = all_apart || boot().is_local(next_) == 0;
  if (!listens_ && !beats_) return;
  // A PE without a thread is silent while it computes, and must not be taken for lost.
  const std::chrono::seconds timeout(services->job->peer_timeout);
  if (timeout.count() != 0 && network.traits.allows_thread) {
    interval_ = Clock::duration(longest_silence(timeout)) / kTicksInSilence;
    port_ = std::make_unique<Port>(network, 0, Purpose::kHeartbeats);
  }
  if (listens_) network.publish("listener", port_ ? "=" + port_->worker().address() : "");
  if (beats_) network.publish("host", port_ ? launcher::host_name() : "");
}

void Heartbeat::start() {
  if (!port_) return;
  if (listens_) previous_host_ = network_.look_up(previous_, "host");
  listens_ = !previous_host_.empty();
  const std::string listener = beats_ ? network_.look_up(next_, "listener") : "";
  beats_ = !listener.empty();
  if (beats_) port_->link_to(next_, 0).connect(listener.substr(1));
  is_connected_ = port_->worker().address().empty();
  settles_by_ = Clock::now() + kTimeToConnect;
}

void Heartbeat::attend() {
  if (!port_) return;
  const auto now = Clock::now();
  const bool ticks = now >= next_tick_;
  if (ticks) {
    next_tick_ = now + interval_;
    ++silent_ticks_;
    // Without its descriptors, Open MPI keeps the program's thread for ever.
    services->check_descriptors();
    if (beats_) port_->link_to(next_, 0).append({.op = Op::kCredit});
  }
  // Setting a connection up takes several steps, which must not wait a tick each.
  const auto is_connecting = [&] {
    return (listens_ && !port_->link_to(previous_, 0).is_open()) ||
           (beats_ && !port_->link_to(next_, 0).is_open());
  };
  if (ticks || is_connecting()) {
    while (port_->advance()) {
    }
    if (!is_connecting()) {
      is_connected_ = true;
    } else if (!port_->arm()) {
      wake_after(std::min<Clock::duration>(interval_, network_.traits.delay));
    }
  }
  if (std::exchange(arrivals_, port_->arrivals) != port_->arrivals) silent_ticks_ = 0;
  if (listens_ && silent_ticks_ > kMostSilentTicks) {
    fatal("PE ", previous_, " on host ", previous_host_,
          " does not answer: it has died, been stopped or been cut off. It has been silent for ",
          interval_ * kMostSilentTicks / std::chrono::seconds(1),
          " s, which no outage within base_peer_timeout (", services->job->peer_timeout,
          " s) would explain");
  }
  wake_after(next_tick_ - now);
}

}  // namespace systole::engine
