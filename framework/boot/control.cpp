// Control's function table, and its barriers.
#include "framework/boot/control.hpp"

#include <unistd.h>

#include <future>
#include <sstream>
#include <systole/mca/support/launcher.hpp>
#include <systole/mca/support/thread.hpp>

#include "framework/diag/messages.hpp"
#include "framework/util/streams.hpp"

namespace systole::control {
namespace {

using namespace std::chrono_literals;

constexpr const char* kCardKey = "control";
constexpr auto kTimeForNews = 500ms;

}  // namespace

Control::Control(Stack& boot, const systole_mca_services_t& services, Settings settings)
    : Post(services.job->pe, services.job->n_pes),
      launcher_(*boot.table<systole_boot_module_t>(0)),
      services_(services),
      settings_(std::move(settings)) {
  current_ = this;
  static constexpr auto locked = [](const auto& step) {
    Lock lock(current_->mutex_);
    return step(*current_, lock);
  };
  static constexpr systole_boot_module_t kOwn = {
      .put = [](const char* key, const void* value,
                size_t bytes) { current_->put(key, {static_cast<const char*>(value), bytes}); },
      .fence = [] { current_->fence(); },
      .get =
          [](int from, const char* key, void* value, size_t capacity) {
            return current_->get(from, key, static_cast<char*>(value), capacity);
          },
      .leave = [] { current_->meet(kLeave, {}); },
      .abort =
          [](int status) {
            return locked(
                [&](Control& it, Lock& lock) { return it.ending_.claim(lock, status) ? 1 : 0; });
          },
      .ending =
          [](int* status) {
            current_->drive_launcher();
            const std::optional<int> found = current_->ending_.status();
            *status = found.value_or(0);
            return found ? 1 : 0;
          },
      .any_departed =
          [] { return locked([](Control& it, Lock&) { return it.departures_.any() ? 1 : 0; }); },
      .set_idle =
          [](uint64_t stamp) {
            locked([&](Control& it, Lock&) {
              it.departures_.set_idle(stamp);
              if (it.departures_.has_news()) it.wake();
            });
          },
      .state =
          [](int other, uint64_t* stamp) {
            return locked([&](Control& it, Lock&) { return it.departures_.state(other, stamp); });
          },
      .before_exit = [] { locked([](Control& it, Lock& lock) { it.ending_.finish(lock); }); },
      .call_roll =
          [](uint64_t topic) {
            return locked([&](Control& it, Lock&) {
              if (it.ending_.is_connected || it.n_pes == 1) it.gathers_.offer(topic);
              return it.gathers_.root(topic) != SYSTOLE_BOOT_NOBODY ? 1 : 0;
            });
          },
      .chair =
          [](uint64_t topic) {
            return locked([&](Control& it, Lock&) { return it.gathers_.root(topic); });
          },
      .answer =
          [](uint64_t topic, const char* text, size_t bytes) {
            locked([&](Control& it, Lock&) {
              it.gathers_.answer(topic, std::string(std::string_view(text, bytes)));
            });
          },
      .heard =
          [](uint64_t topic, int other, char* text) {
            return locked(
                [&](Control& it, Lock&) { return it.gathers_.heard(topic, other, text); });
          }};
  const auto entries = std::bit_cast<std::array<uintptr_t, sizeof kOwn / sizeof(uintptr_t)>>(kOwn);
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i] != 0) boot.interpose(i * sizeof(uintptr_t), entries[i]);
  }
}

// ---- Keys. PE 0's are mostly for everyone, so they ride on the barrier. ----

void Control::put(const char* key, std::string_view value) {
  if (pe == 0) {
    root_keys_.append(key).append(1, '\0').append(cat(value.size(), " ")).append(value);
  } else {
    launcher_.put(key, value.data(), value.size());
    has_put_ = true;
  }
}

long Control::get(int from, const char* key, char* value, size_t capacity) {
  if (from != 0) return launcher_.get(from, key, value, capacity);
  const std::scoped_lock lock(mutex_);
  const auto found = from_root_.find(key);
  if (found == from_root_.end()) return -1;
  if (capacity != 0) found->second.copy(value, capacity);
  return static_cast<long>(found->second.size());
}

void Control::fence() {
  if (n_pes > 1 && !std::exchange(has_begun_, true)) connect();
  const Contribution all =
      meet(kFence, {std::exchange(has_put_, false) ? 1U : 0U, std::exchange(root_keys_, {})});
  if (all.flags != 0) launcher_.fence();
  const std::scoped_lock lock(mutex_);
  std::istringstream keys(all.text);
  size_t bytes = 0;
  for (std::string key; std::getline(keys, key, '\0') >> bytes;) {
    std::string& value = from_root_[key] = std::string(bytes, '\0');
    keys.ignore().read(value.data(), static_cast<std::streamsize>(bytes));
  }
}

// ---- Connecting ----

// A PE asks the launcher only for its parent's address. The others come over the tree.
void Control::connect() try {
  start();
  const std::string card = own_card(true);
  launcher_.put(kCardKey, card.data(), card.size());
  launcher_.fence();
  has_put_ = false;
  if (pe != 0) {
    const int parent = parent_of(pe);
    std::string text(static_cast<size_t>(std::max(launcher_.get(parent, kCardKey, nullptr, 0), 0L)),
                     '\0');
    launcher_.get(parent, kCardKey, text.data(), text.size());
    if (text.empty()) throw Error(cat("the launcher does not have the address of PE ", parent));
    const std::scoped_lock lock(mutex_);
    read_cards(text);
  }
  meet(kFence, {.text = own_card(pe == 0 || launcher_.is_local(pe - 1) == 0)});
} catch (const std::exception& error) {
  fatal(error.what());
}

void Control::connect_if_all_come(std::chrono::seconds within) {
  if (n_pes == 1 || launcher_.allows_thread == nullptr || launcher_.allows_thread() == 0 ||
      std::exchange(has_begun_, true)) {
    return;
  }
  std::packaged_task<void()> task([this] { connect(); });
  const std::future<void> done = task.get_future();
  support::start_helper("systole-join", std::move(task)).detach();
  done.wait_for(within);
}

// ---- Barriers ----

uint64_t Control::on_any_pe(uint64_t flags) { return meet(kFence, {flags}).flags; }

Control::Contribution Control::meet(Barrier barrier, const Contribution& own) {
  const Clock::time_point since = Clock::now();
  Lock lock(mutex_);
  std::optional<Contribution>& result = meetings_.at(barrier).result;
  arrive(barrier, own);
  while (!result) {
    if (barrier == kLeave) departures_.leaving(since);
    if (departures_.has_news()) wake();
    check_peers(barrier, lock);
    lock.unlock();
    services_.still_waiting();
    drive_launcher();
    const bool moved = barrier == kLeave && services_.progress() != 0;
    lock.lock();
    if (!moved && !result) news_.wait_for(lock, barrier == kLeave ? 500us : 10ms);
  }
  Contribution all = std::move(*result);
  result.reset();
  return all;
}

void Control::drive_launcher() const {
  if (int ignored = 0; launcher_.ending != nullptr) launcher_.ending(&ignored);
}

void Control::check_peers(Barrier barrier, Lock& lock) {
  const std::optional<int> status = ending_.status();
  const std::optional<int> gone = departures_.first_gone(barrier == kFence);
  if (!status && !gone) return;
  const std::string cause =
      !gone ? ""
            : cat("PE ", *gone, departures_.has_exited(*gone) ? " has exited" : " is exiting",
                  " while this PE waits for it to ",
                  barrier == kLeave ? "finalize" : "call shmem_init");
  lock.unlock();
  status ? exit_with_job(*status) : fatal(cause);
}

void Control::arrive(Barrier barrier, const Contribution& part) {
  Meeting& meeting = meetings_.at(barrier);
  meeting.gathered.flags |= part.flags;
  meeting.gathered.text += part.text;
  if (++meeting.arrived <= children_.size()) return;
  meeting.arrived = 0;
  Contribution all = std::exchange(meeting.gathered, {});
  if (pe == 0) return release(barrier, std::move(all));
  deliver(parent_of(pe), {{Kind::kArrive, pe, all.flags, barrier}, std::move(all.text)});
}

void Control::release(Barrier barrier, Contribution all) {
  if (n_pes > 1 && !std::exchange(ending_.is_connected, true)) read_cards(all.text);
  if (barrier == kLeave) {
    ++leaves_;
    departures_.all_have_left();
  }
  for (const int child : children_)
    deliver(child, {{Kind::kRelease, pe, all.flags, barrier}, all.text});
  meetings_.at(barrier).result = std::move(all);
}

// ---- Exiting ----

// The launcher would kill the other PEs before they had flushed their files.
void Control::exit(int status) {
  flush_streams();
  Lock lock(mutex_);
  if (status != 0 && !exiting_with_job() && (n_pes > 1 || support::launcher::is_srun()) &&
      ending_.claim(lock, status) && n_pes > 1) {
    say(cat("PE ", pe, " exited with status ", status));
  }
  ending_.finish(lock);
}

// Those that do start see its links close.
void Control::exit_unstarted() {
  connect_if_all_come(10s);
  if (launcher_.before_exit != nullptr) launcher_.before_exit();
}

void Control::leave_status_to_lost_pe() {
  if (!support::launcher::is_srun()) return;
  for (auto waited = 0ms; waited < kTimeForNews; waited += 10ms) {
    if (has_lost_a_pe_) _exit(1);
    std::this_thread::sleep_for(10ms);
  }
}

}  // namespace systole::control
