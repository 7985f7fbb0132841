// The job's hosts, and how many PEs each gets.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace systole::oshrun {

// For any launcher. oshrun itself starts at most SYSTOLE_LAUNCH_MAX_PES.
constexpr int kMostPes = 1 << 24;

struct HostLimits {
  int hosts = 1 << 18;
  int slots_of_one = 1 << 16;
  int slots = kMostPes;
};

struct Host {
  std::string name;
  int slots = 1;
  bool is_counted = false;  // the user gave its slots
  std::optional<int> max_slots;
  std::string user;  // for ssh, like the next
  std::optional<int> port;

  bool operator==(const Host&) const = default;
};

class Hosts {
 public:
  Hosts() = default;
  explicit Hosts(HostLimits limits) : limits_(limits) {}

  // A name that comes again adds its slots: batch systems write one for each slot. Throws if that
  // passes a limit, or contradicts what was said of the host before.
  // Returns the host's index.
  int add(const Host& host);

  // Each once, in the order of first mention.
  const std::vector<Host>& all() const { return all_; }
  const HostLimits& limits() const { return limits_; }
  int slots() const { return slots_; }

  // Nothing if the hosts leave that to the number of cores.
  std::optional<int> pes_asked_for() const;
  // The PEs of each host. They fill the slots in order, and any more are shared out evenly.
  std::vector<int> shares_of(int n_pes) const;
  // The index of each PE's host. In turn, each host with room gets one PE before any gets another.
  std::vector<int> place(int n_pes, bool in_turn) const;

 private:
  void check_room_for(int n_pes) const;
  int room_on(const Host& host) const { return host.max_slots.value_or(limits_.slots_of_one); }

  HostLimits limits_;
  std::vector<Host> all_;
  std::unordered_map<std::string, size_t> index_;  // by name in lower case
  int slots_ = 0;
};

}  // namespace systole::oshrun
