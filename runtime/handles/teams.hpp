// Teams, and the teams that stand behind active sets.
#pragma once

#include <systole/shmem/types.h>
#include <systole/window.h>

#include <atomic>
#include <map>
#include <memory>

#include "framework/coll/call_check.hpp"
#include "framework/util/pool.hpp"

// What shmem_team_t points at.
struct systole_team {
  // The rank of a PE of the job, or -1.
  int rank_of(int pe) const;
  int pe_of(int rank) const { return systole_coll_team_pe(&view, rank); }
  // For arguments that all members must share, but that no module sees. Returns the signature.
  uint64_t agree_on(const systole::CollectiveCall& call) const;

  systole_coll_team_t view{};
  std::unique_ptr<systole::Router> router;  // null once the team is destroyed
  shmem_team_t handle = SHMEM_TEAM_INVALID;
  shmem_team_config_t config{};
  uint64_t splits = 0;
  uint64_t split_signature = 0;            // of the call that is splitting it
  std::atomic<size_t> in_flight = 0;       // nonblocking collectives
  std::vector<size_t> counts_and_offsets;  // kept between calls of shmem_collect
  struct {
    int64_t sent, received;       // batches, in all its mailboxes
    uint64_t phase;               // counts its mailboxes' creations and drains
    std::vector<uint64_t> freed;  // contexts of mailboxes that other members may still have
  } mail{};
  systole_window_t on_streams{};  // for barriers there, from the first on; kept until finalize
  char* scratch = nullptr;  // for reductions on streams; the next team in this slot inherits it
  std::vector<int> members;
  std::vector<void*> state;
  std::unique_ptr<systole::CallCheck> check;  // null without base_check
};

namespace systole {

using Team = systole_team;

// The ranks start, start + stride, ... of some team.
struct Triplet {
  int start;
  int stride;
  int size;

  bool fits_in(int ranks) const;
  int index_of(int rank) const;  // -1 if it is not among them
  auto operator<=>(const Triplet&) const = default;
};

class Teams {
 public:
  // Called for each team once it exists, and before the program destroys it.
  struct Hooks {
    std::function<void(Team&)> created;
    std::function<void(Team&)> destroying;
  };

  // Collective: makes the predefined teams. `shared` lists the PEs whose heaps are mapped here.
  Teams(const Stack& coll, const Progress& progress, const Devices& devices, size_t slots, int pe,
        int n_pes, std::vector<int> shared, Hooks hooks);
  ~Teams();
  Teams(const Teams&) = delete;
  Teams& operator=(const Teams&) = delete;

  Team& world() const { return *world_; }

  // Ends the job unless the handle names a live team.
  Team& get(const char* function, shmem_team_t handle) const {
    return handle == SHMEM_TEAM_WORLD ? *world_ : get_other(function, handle);
  }

  // All of the parent's members call it in the same order; the new team's members synchronize.
  // Null on a PE that is not among them.
  Team* split(Team& parent, Triplet ranks);
  void destroy(Team& team);

  // Made at its first use, which is collective, and kept. Each key is a team of its own.
  Team& active_set(Triplet pes, uint64_t key);

 private:
  Team& get_other(const char* function, shmem_team_t handle) const;
  Team& create(systole_coll_team_t view, std::vector<int> members = {});

  const Stack& coll_;
  const Progress& progress_;
  const Devices& devices_;
  size_t slots_;
  const Hooks hooks_;
  Pool<Team> pool_;
  Team* world_;
  Team* shared_;
  std::mutex active_mutex_;
  std::map<std::pair<Triplet, uint64_t>, Team*> active_;
};

}  // namespace systole
