// The modules of one framework, by priority: chooses them, merges their tables, finalizes them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "framework/base/catalog.hpp"

namespace systole {

class Stack {
 public:
  // A module's table as words: its head, then function pointers.
  using Table = std::vector<uintptr_t>;

  struct Module {
    const Component* component;
    int priority;
    Table table;

    template <class T = systole_mca_module_t>
    const T& as() const {
      return *reinterpret_cast<const T*>(table.data());
    }
  };

  // A component that is not in use.
  struct Loser {
    std::string name;
    std::optional<int64_t> priority;  // unknown if it could not be loaded
    std::string reason;
    std::string faulty_file;  // empty unless it is at fault, rather than unsuited or outranked

    std::string why() const;
  };

  // Starts and queries each component that the filter allows, and finalizes those that lose. Throws
  // with every component's reason unless the rest can serve all `n_pes` peers, and also if one that
  // the filter asks for is faulty.
  Stack(const Framework& framework, const Catalog& catalog, const Filter& filter,
        const systole_mca_services_t& services, int n_pes);
  ~Stack() { finalize(); }
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  void enable();
  void finalize();

  const Framework& framework() const { return framework_; }
  // Those in use, highest priority first.
  const std::vector<Module>& modules() const { return modules_; }

  // The module for device memory, which is not among them, and its table; null if there is none.
  const Module* device_module() const { return device_module_ ? &*device_module_ : nullptr; }
  template <class T = systole_mca_module_t>
  const T* for_devices() const {
    return device_module_ ? &device_module_->as<T>() : nullptr;
  }
  // Puts that module in front in every peer's table, for a framework where it sees all calls.
  void lead_with_device_module();

  // The merged table for a peer. Its head is that of the best module.
  template <class T = void>
  const T* table(int pe) const {
    return reinterpret_cast<const T*>(route(pe).table.data());
  }
  // The same for the modules below one; null if that is not in this stack.
  const void* below(const systole_mca_component_t* component, int pe) const;

  // The component whose entry, at this offset of the table, serves a peer.
  const Component& provider(int pe, size_t offset) const;
  // The module that does that entry's work in the end, below any wrappers.
  const Module& server(int pe, size_t offset) const;
  // Replaces an entry in every merged table, but not in those that modules see below them.
  void interpose(size_t offset, uintptr_t function);

  // Such as "profiler,basic".
  std::string names() const;
  const std::vector<Loser>& losers() const { return losers_; }

 private:
  using Mask = uint64_t;  // a bit for each of modules_

  struct Route {
    Table table;
    std::vector<Table> below;  // by module
    Table for_host;            // without the module for device memory
  };

  const Route& route(int pe) const {
    return *routes_[framework_.choice == Choice::kPerPeer ? static_cast<size_t>(pe) : 0];
  }
  void query(const Component& component, const systole_mca_services_t& services);
  bool is_covered_above(int64_t priority, int n_pes) const;
  Mask reach(int pe) const;
  Table merge(Mask mask, Mask* used = nullptr) const;
  const char* missing_operation(const Table& table) const;
  void reject(const Component& component, const std::string& reason, bool faulty = false);
  void insist_on_named(const Filter& filter);
  void drop(size_t index, const std::string& reason);
  void choose(int n_pes);
  void choose_device_module(Module module);

  const Framework& framework_;
  std::vector<Module> modules_;
  std::optional<Module> device_module_;
  std::vector<Loser> losers_;
  std::map<Mask, Route> by_mask_;
  std::vector<const Route*> routes_;  // by peer
};

}  // namespace systole
