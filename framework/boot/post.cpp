// Control's thread, and the ways of its letters.
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cstring>
#include <sstream>
#include <systole/mca/support/silence.hpp>
#include <systole/mca/support/thread.hpp>

#include "framework/boot/control.hpp"
#include "framework/diag/messages.hpp"
#include "framework/util/streams.hpp"

namespace systole::control {
namespace {

using namespace std::chrono_literals;

// A PE that is stopped does not pass a broadcast on, so in most jobs nobody has to.
constexpr int kWidestBroadcast = 64;
constexpr auto kTick = 20ms;
// Without its descriptors, Open MPI keeps the program's thread for ever.
constexpr auto kIdleTick = 1s;

}  // namespace

void Control::start() {
  bool is_on_one_host = true;
  for (int other = 0; other < n_pes && is_on_one_host; ++other)
    is_on_one_host = launcher_.is_local(other) != 0;
  const std::chrono::seconds timeout(services_.job->peer_timeout);
  const auto lose = [this](int other, const std::string& why) {
    if (why.empty()) return departures_.note_exit(other);
    if (leaves_ >= 2 || ending_.status()) return;
    // The program and the progress thread may both be stuck in the network's library.
    const auto report = [text = cat("PE ", other, " cannot be reached: ", why)] { fatal(text); };
    support::start_helper("systole-lost", report).detach();
  };
  const std::scoped_lock lock(mutex_);
  if (!is_on_one_host) own_hosts_ = own_hosts(settings_.interfaces);
  sockets_ = std::make_unique<Sockets>(
      pe, is_on_one_host, timeout == 0s ? 0s : support::longest_silence(timeout),
      Sockets::Owner{[this](int other) { return address_of(other); },
                     [this](const Letter& letter) { read(letter); }, lose});
  doorbell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (doorbell_ < 0) throw Error(cat("eventfd: ", std::strerror(errno)));
  thread_ = support::start_helper("systole-control", [this] { run(); });

  // A forked child would keep the links open, and so hide this PE's end.
  static std::once_flag registered;
  std::call_once(registered, [] {
    pthread_atfork(
        [] {
          if (current_ != nullptr) current_->mutex_.lock();
        },
        [] {
          if (current_ != nullptr) current_->mutex_.unlock();
        },
        [] {
          if (current_ != nullptr && current_->sockets_) current_->sockets_->close_all();
          current_ = nullptr;
        });
  });
}

Control::~Control() {
  if (thread_.joinable()) {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
      wake();
    }
    thread_.join();
  }
  if (doorbell_ >= 0) close(doorbell_);
  current_ = nullptr;
}

void Control::wake() {
  if (doorbell_ < 0 || std::this_thread::get_id() == thread_.get_id()) return;
  check_descriptors();
  eventfd_write(doorbell_, 1);
}

void Control::run() {
  Clock::time_point next_bulletin;
  for (Lock lock(mutex_); !stopping_;) {
    std::vector<pollfd> watched = sockets_->watched();
    const bool is_busy =
        watched[0].fd < 0 || sockets_->is_dialling() || departures_.has_news() || ending_.status();
    watched.push_back({doorbell_, POLLIN, 0});
    lock.unlock();
    poll(watched.data(), watched.size(), static_cast<int>((is_busy ? kTick : kIdleTick) / 1ms));
    check_descriptors();
    if (eventfd_t rings = 0; watched.back().revents != 0) eventfd_read(doorbell_, &rings);
    watched.pop_back();
    lock.lock();
    if (stopping_) return;
    sockets_->serve(watched);
    if (departures_.has_news() && ending_.is_connected && Clock::now() >= next_bulletin) {
      next_bulletin = Clock::now() + kTick;
      departures_.tell_neighbours();
    }
    news_.notify_all();
    ending_.attend(lock);
    // The launcher may be about to kill this PE.
    if (departures_.first_exit && leaves_ < 2 && !has_lost_a_pe_.exchange(true)) {
      lock.unlock();
      flush_streams();
      lock.lock();
    }
  }
}

// ---- Sending ----

void Control::deliver(int to, Letter letter) {
  if (to == pe) return read(letter);
  if (!ending_.is_connected && (letter.head.kind != Kind::kArrive)) return;
  wake();
  if (!departures_.has_exited(to)) sockets_->send(to, std::move(letter));
}

void Control::send(int to, Kind kind, uint64_t number, const std::string& text) {
  deliver(to, {{kind, pe, number}, text});
}

void Control::broadcast(Kind kind, uint64_t number) {
  send(pe, kind, number, {});
  relay({kind, pe, number}, 0, n_pes);
}

// The first living PE of each part of the range serves the rest of that part.
void Control::relay(Head head, int first, int until) {
  const int part = (until - first + kWidestBroadcast - 1) / kWidestBroadcast;
  for (int to = first; to < until; to = head.until) {
    head.until = std::min(to + part, until);
    while (to < head.until && (to == pe || departures_.has_exited(to))) ++to;
    if (to < head.until) deliver(to, {head});
  }
}

void Control::read(const Letter& letter) {
  const Head& head = letter.head;
  const auto barrier = head.until == kLeave ? kLeave : kFence;
  if (head.kind == Kind::kArrive) return arrive(barrier, {head.number, letter.text});
  if (head.kind == Kind::kRelease) return release(barrier, {head.number, letter.text});
  relay(head, pe + 1, std::min(head.until, n_pes));
  if (head.kind == Kind::kStates) return departures_.read(letter);
  if (head.kind == Kind::kOffer || head.kind == Kind::kAnswer) return gathers_.read(letter);
  ending_.read(letter);
  if (head.kind == Kind::kVerdict) gathers_.set_default_root(ending_.winner());
  news_.notify_all();
}

// ---- Addresses ----

// A line: the PE, its port and token, and its host's addresses unless those of the PE before it do.
std::string Control::own_card(bool is_whole) const {
  return cat(pe, " ", sockets_->port(), is_whole ? cat(" ", sockets_->token, " ", own_hosts_) : "",
             "\n");
}

// First the parent's alone, and then everyone's. PE 0's token becomes the job's.
void Control::read_cards(const std::string& cards) {
  ports_.resize(static_cast<size_t>(n_pes));
  for (const std::string& card : split(cards, "\n")) {
    std::istringstream fields(card);
    int other = 0;
    fields >> other;
    fields >> ports_.at(static_cast<size_t>(other));
    uint64_t token = 0;
    if (!(fields >> token)) continue;
    std::getline(fields, hosts_[other]);
    if (other == 0 || !ending_.is_connected) sockets_->job_token = token;
  }
}

Address Control::address_of(int other) const {
  return {
      ports_.at(static_cast<size_t>(other)), sockets_->job_token,
      launcher_.is_local(other) != 0 ? "127.0.0.1" : std::prev(hosts_.upper_bound(other))->second};
}

}  // namespace systole::control
