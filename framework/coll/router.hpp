// One team's view of the coll modules: which of them runs a request, and in how many pieces.
#pragma once

#include <systole/mca/coll.h>

#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "framework/base/progress.hpp"
#include "framework/base/stack.hpp"
#include "framework/coll/call_log.hpp"
#include "framework/device/devices.hpp"

namespace systole {

class Router {
 public:
  struct Route {
    const systole_coll_module_t* module;
    size_t piece;  // the most elements in one request
  };

  // Collective over the team.
  Router(const Stack& stack, const Progress& progress, const Devices& devices,
         systole_coll_team_t& team);
  // Collective too, unless it is the end of the job.
  void close(bool last);

  // Ends the job if no module can run it.
  Route route(const systole_coll_request_t& request) const;

  bool names_device_memory(const systole_coll_request_t& request) const;

  // The part of a request that starts at an element.
  static systole_coll_request_t piece(const systole_coll_request_t& whole, Route route,
                                      size_t first);

  // Enters a call in the log, before its first piece is dispatched.
  void sign(systole_coll_request_t& request);

  void dispatch(const systole_coll_module_t& module, systole_coll_request_t& request) {
    request.team = &team_;
    request.tag = ++(&module == for_devices_.module ? device_requests_ : requests_);
    module.dispatch(&request);
  }

  // Signs, dispatches and waits.
  [[gnu::always_inline]] void run(systole_coll_request_t& request) {
    const Offer& best = best_[request.op];
    if (request.count * request.element_size <= best.max_bytes && best.module != nullptr &&
        !devices_.in_use()) [[likely]] {
      request.signature = log.add(CollectiveCall::of(request, team_.size, false));
      request.polled = best.module->poll != nullptr ? 1 : 0;
      request.team = &team_;
      request.tag = ++requests_;
      best.module->dispatch(&request);
      finish(*best.module, request);
    } else {
      run_slowly(request);
    }
  }

  // Small collectives on host memory, which the best module may do without a request.
  [[gnu::always_inline]] bool has_shortcuts() const {
    return shortcuts_ != nullptr && !devices_.in_use();
  }
  [[gnu::always_inline]] void barrier(const char* function) {
    if (!has_shortcuts()) [[unlikely]]
      return barrier_by_request(function);
    shortcut(
        [=] { return systole_coll_request_t{.op = SYSTOLE_COLL_BARRIER, .function = function}; },
        [&](uint64_t signature) { return shortcuts_->try_barrier(&team_, signature); });
  }
  // These two need `has_shortcuts`.
  [[gnu::always_inline]] void broadcast(const char* function, void* dest, const void* source,
                                        size_t bytes, int root) {
    shortcut(
        [=] {
          return systole_coll_request_t{.op = SYSTOLE_COLL_BROADCAST,
                                        .root = root,
                                        .function = function,
                                        .dest = dest,
                                        .source = source,
                                        .count = bytes,
                                        .element_size = 1};
        },
        [&](uint64_t signature) {
          return shortcuts_->try_broadcast(&team_, signature, dest, source, bytes, root);
        });
  }
  [[gnu::always_inline]] void allreduce_one(const char* function, void* dest, const void* source,
                                            size_t size, systole_type_t type,
                                            systole_reduction_t reduction) {
    shortcut(
        [=] {
          return systole_coll_request_t{.op = SYSTOLE_COLL_ALLREDUCE,
                                        .function = function,
                                        .dest = dest,
                                        .source = source,
                                        .count = 1,
                                        .element_size = size,
                                        .type = type,
                                        .reduction = reduction};
        },
        [&](uint64_t signature) {
          return shortcuts_->try_allreduce(&team_, signature, dest, source, type, reduction);
        });
  }

  // From now on `run` leaves each request to the detour, which calls run_pieces for it.
  using Detour = void (*)(void* argument, systole_coll_request_t& request);
  void divert(Detour detour, void* argument);
  void run_pieces(const systole_coll_request_t& request);

  void* lend(size_t bytes);      // null if there is no memory
  bool take_back(void* buffer);  // false if it was not lent

  const systole_coll_team_t& team() const { return team_; }
  int pe_of(int rank) const { return systole_coll_team_pe(&team_, rank); }

  const char* name = nullptr;  // of a predefined team
  CallLog log;

 private:
  struct Offer {
    const systole_coll_module_t* module;
    uint64_t operations;
    size_t max_bytes;
  };

  // The request is made twice, so that it is never in memory unless the attempt fails.
  [[gnu::always_inline]] void shortcut(const auto& make_request, const auto& attempt) {
    const uint64_t signature = log.add(CollectiveCall::of(make_request(), team_.size, false));
    if (attempt(signature) == 0) [[unlikely]]
      return resume(make_request());
    if (++requests_ % kRequestsBetweenPolls == 0) [[unlikely]]
      poll();
  }
  void resume(systole_coll_request_t&& request);
  void barrier_by_request(const char* function);
  void poll() const;

  // A loop of collectives that never have to wait must still drive progress now and then.
  static constexpr uint64_t kRequestsBetweenPolls = 32;

  static bool takes(const Offer& offer, int op);
  void run_slowly(systole_coll_request_t& request);
  [[gnu::always_inline]] void finish(const systole_coll_module_t& module,
                                     systole_coll_request_t& request) {
    if (!is_done(request) || request.tag % kRequestsBetweenPolls == 0) wait(module, request);
  }
  void wait(const systole_coll_module_t& module, systole_coll_request_t& request);

  const Progress& progress_;
  const Devices& devices_;
  systole_coll_team_t& team_;
  uint64_t requests_ = 0;
  uint64_t device_requests_ = 0;
  const systole_coll_module_t* shortcuts_ = nullptr;
  Offer for_devices_{};
  std::array<Offer, SYSTOLE_COLL_N_OPS> best_{};
  std::vector<Offer> offers_;  // highest priority first
  Detour detour_ = nullptr;
  void* detour_argument_ = nullptr;
  std::mutex lent_mutex_;
  std::map<void*, const systole_coll_module_t*> lent_;  // null: from malloc
};

}  // namespace systole
