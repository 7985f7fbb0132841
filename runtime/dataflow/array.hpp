// What prt_vsa_t points at: this process's VDPs, and the settings of their run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/dataflow/vdp.hpp"

namespace systole::prt {

class Run;

// A process of the array, and a worker in it. A process's threads come before its devices.
struct Place {
  int rank;
  int worker;
};

// Finds VDPs by tuple, and owns them.
class VdpTable {
 public:
  VdpTable() = default;
  ~VdpTable();
  VdpTable(const VdpTable&) = delete;
  VdpTable& operator=(const VdpTable&) = delete;

  Vdp* find(const int* tuple) const;
  // False if the tuple is taken.
  bool add(Vdp* vdp);
  // In the order added.
  const std::vector<Vdp*>& all() const { return all_; }

 private:
  // With the hash beside it, a search touches no VDP but the one that it finds.
  struct Entry {
    uint64_t hash;
    Vdp* vdp;
  };

  size_t search(const int* tuple, uint64_t hash) const;

  std::vector<Vdp*> all_;
  std::vector<Entry> entries_{16};
};

}  // namespace systole::prt

struct prt_vsa_s {
  // Ends the job if the mapping is out of range. `named_by` is the channel that asks, if any.
  systole::prt::Place place_of(const char* function, int* tuple,
                               const prt_channel_s* named_by = nullptr) const;
  int workers() const { return threads + devices; }
  // A queue to a device has one writer, so a VDP that feeds it must stay on its thread.
  bool is_balanced() const { return balances && threads > 1 && devices == 0; }
  // Such as "thread 0" or "device 1", counted within the process.
  std::string worker_name(int worker) const;

  shmem_team_t team;
  int rank;
  int size;
  int threads;
  int devices;
  void* global_store;
  prt_vdp_mapping_function_t mapping;
  int32_t high_water;
  bool balances;

  bool aggressive = false;
  bool traced = false;
  std::string svg_file;
  void (*thread_warmup)() = nullptr;
  void (*device_warmup)() = nullptr;

  systole::prt::VdpTable vdps;
  std::unique_ptr<systole::prt::Run> run;  // it stays, as VDPs may still hold its packets
  bool running = false;
  size_t outstanding = 0;  // once it is retired, the references to its packets
  std::optional<std::string> cancelled;
};

namespace systole::prt {

using Array = prt_vsa_s;

}  // namespace systole::prt
