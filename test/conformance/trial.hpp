// What a rule works with on one PE: the tables under test, a way to talk to the other PEs that
// avoids those tables, and the verdict.
#pragma once

#include <systole/inspect.h>
#include <systole/mca/channel.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

#include "framework/util/text.hpp"
#include "test/conformance/suite.hpp"

namespace systole::check {

using Bytes = std::vector<uint8_t>;
using Action = std::function<void()>;

// No byte of it is 0, which buffers hold where nothing should be written.
Bytes pattern(size_t bytes, size_t seed);
double seconds_now();

class Trial {
 public:
  static constexpr int kThreads = 2;

  Trial(const char* framework, const char* component, int n_pes, bool threads)
      : framework(framework), component(component), n_pes(n_pes), threads(threads) {}

  // Initializes Systole, and ends the job unless the component has won.
  void start();
  void stop();
  void begin(const Rule& rule);
  void run(const Rule& rule);
  // From PE 0, to the tool.
  void announce(const char* event, const std::string& text = "") const;

  const std::string framework;
  const std::string component;
  const int n_pes;
  const bool threads;
  int me = 0;
  const systole_mca_services_t* services = nullptr;

  int right(int distance = 1) const { return (me + distance) % n_pes; }
  int left(int distance = 1) const { return (me + n_pes - distance) % n_pes; }

  // ---- The component ----

  template <class Module>
  const Module& own() const {
    return *reinterpret_cast<const Module*>(own_);
  }
  bool is_for_devices() const { return (own_->flags & SYSTOLE_MCA_DEVICE) != 0; }
  // The component's entry for a peer, or else the next module's, or null.
  template <class Module, class Entry>
  Entry entry(Entry Module::* member, int pe = 0) {
    const Entry mine = own<Module>().*member;
    if (mine == nullptr || (own_->reaches != nullptr && own_->reaches(pe) == 0))
      return static_cast<const Module*>(table_for(pe))->*member;
    note_served(true);
    return mine;
  }
  // Where one table serves all peers.
  template <class Member, class... Arguments>
  auto call(Member member, Arguments... arguments) {
    return entry(member)(arguments...);
  }
  // A rule in which no PE reaches the component is reported as skipped, not as kept.
  void note_served(bool served) {
    // Relaxed: it is read once the threads are joined.
    if (served) served_.store(true, std::memory_order_relaxed);
  }
  void forget_served() { served_ = false; }
  // The place of symmetric memory on a PE.
  systole_mca_remote_t remote(const void* address, int pe) const;

  // ---- The verdict ----

  template <class... Parts>
  void require(bool holds, const Parts&... complaint) const {
    if (!holds) broken(cat(complaint...));
  }
  template <class... Parts>
  void require_bytes(const void* found, const Bytes& wanted, const Parts&... what) const {
    const std::string difference = compare(found, wanted);
    require(difference.empty(), what..., ": ", difference);
  }

  // ---- Talking ----

  void tell(int pe, uint64_t value = 0);
  uint64_t hear(int pe);
  uint64_t sum(uint64_t value);  // collective
  void sync() { sum(0); }
  // Collective: every PE's value.
  std::vector<uint64_t> gather(uint64_t value);

  // ---- Scenes that several frameworks share ----

  // Drives progress meanwhile.
  void wait(const std::function<bool()>& is_done) const;
  void pass_time(double seconds) const;
  // Collective. Each PE in turn acts on its right neighbour, which then verifies the effect while
  // the first makes no progress call: only what the action completed can be there.
  void act_then_verify(const std::function<void(int target)>& act,
                       const std::function<void(int origin)>& verify);
  // Collective. One PE comes late to the meeting. Returns whether this PE left before it came.
  bool leaves_early(int late, const Action& meeting);
  void in_threads(const std::function<void(int thread)>& work) const;

 private:
  [[noreturn]] void broken(const std::string& complaint) const;
  static std::string compare(const void* found, const Bytes& wanted);
  const void* table_for(int pe) const;
  uint64_t exchange_packet(bool sends, int pe, uint64_t value) const;

  const systole_mca_module_t* own_ = nullptr;
  const char* rule_ = kStart.name;
  std::atomic<bool> served_ = false;
  bool holds_still_ = false;
  std::array<uint64_t, kMostPes> told_{};
  std::array<uint64_t, kMostPes> heard_{};
};

// Set by another thread's progress call, perhaps. Acquire: the data was written first.
inline bool is_set(const int& done) { return __atomic_load_n(&done, __ATOMIC_ACQUIRE) != 0; }
// The same for a word that a peer writes.
inline uint64_t peek(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }

}  // namespace systole::check
