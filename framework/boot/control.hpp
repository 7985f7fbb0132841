// Job control, for a boot module that only names the job and exchanges keys: barriers, departures,
// endings and out-of-band gathers, the same under every launcher.
//
// The PEs connect to each other in the first fence, and a thread of each then serves the others
// whatever the program and the data components do.
#pragma once

#include <thread>

#include "framework/base/stack.hpp"
#include "framework/boot/ending.hpp"
#include "framework/boot/gathers.hpp"
#include "framework/boot/sockets.hpp"

namespace systole::control {

struct Settings {
  std::vector<std::string> interfaces;
  std::chrono::milliseconds departure_delay;
};

// There is one at a time. Any thread may call it, but only one the collective functions.
class Control final : private Post {
 public:
  // Puts its own functions in the table of the stack, whose module is enabled.
  Control(Stack& boot, const systole_mca_services_t& services, Settings settings);
  ~Control();
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;

  // Collective: the flags that are set on any PE.
  uint64_t on_any_pe(uint64_t flags);
  // For a PE that fails or exits before its first fence. The others may never come.
  void connect_if_all_come(std::chrono::seconds within);
  // For a PE that exits with this status and without a finalize, after its exit handlers.
  void exit(int status);
  // For a PE that exits without an init.
  void exit_unstarted();
  // From the handler of SIGTERM, which Slurm sends once a PE has been killed. It would report that
  // signal in place of the first, so this exits with 1 if news of such a PE comes.
  static void leave_status_to_lost_pe();

 private:
  enum Barrier : int32_t { kFence, kLeave };
  // What the PEs bring to a barrier: the union of their flags, and all their texts.
  struct Contribution {
    uint64_t flags = 0;
    std::string text;
  };
  struct Meeting {
    size_t arrived = 0;
    Contribution gathered;
    std::optional<Contribution> result;
  };

  // ---- The function table (control.cpp) ----

  void put(const char* key, std::string_view value);
  long get(int from, const char* key, char* value, size_t capacity);
  void fence();
  void connect();
  Contribution meet(Barrier barrier, const Contribution& own);
  void drive_launcher() const;
  // These three need the lock.
  void check_peers(Barrier barrier, Lock& lock);
  void arrive(Barrier barrier, const Contribution& part);
  void release(Barrier barrier, Contribution all);

  // ---- Letters, all under the lock (post.cpp) ----

  void start();
  void run();
  void wake();
  void send(int to, Kind kind, uint64_t number, const std::string& text) override;
  void broadcast(Kind kind, uint64_t number) override;
  bool is_sending() const override { return sockets_ && sockets_->is_dialling(); }
  void deliver(int to, Letter letter);
  void relay(Head head, int first, int until);
  void read(const Letter& letter);
  std::string own_card(bool is_whole) const;
  void read_cards(const std::string& cards);
  Address address_of(int other) const;

  static inline Control* current_ = nullptr;
  // Sequentially consistent: on no fast path.
  static inline std::atomic<bool> has_lost_a_pe_ = false;

  const systole_boot_module_t launcher_;
  const systole_mca_services_t& services_;
  const Settings settings_;
  const std::vector<int> children_ = children_of(pe, n_pes);

  std::mutex mutex_;
  std::condition_variable news_;
  std::unique_ptr<Sockets> sockets_;
  int doorbell_ = -1;
  bool stopping_ = false;
  std::thread thread_;

  std::string own_hosts_;
  std::vector<uint16_t> ports_;
  std::map<int, std::string> hosts_;  // of this PE and those after it, up to the next entry

  std::array<Meeting, 2> meetings_;
  int leaves_ = 0;         // after the second, PEs exit in good order
  std::string root_keys_;  // PE 0's, since the last fence
  std::map<std::string, std::string, std::less<>> from_root_;
  bool has_begun_ = false;
  bool has_put_ = false;  // since the launcher's last fence

  Departures departures_{*this, settings_.departure_delay};
  Ending ending_{*this, launcher_, departures_, news_};
  Gathers gathers_{*this};
};

}  // namespace systole::control
