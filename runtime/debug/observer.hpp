// Sees each transfer and collective while base_check, base_trace or base_stats is on.
#pragma once

#include <optional>

#include "framework/modules.hpp"
#include "runtime/debug/trace_file.hpp"
#include "runtime/handles/teams.hpp"
#include "runtime/memory/memory.hpp"

namespace systole {

struct OneSided {
  enum Kind { kPut, kGet, kPutSignal, kAtomic };

  Kind kind;
  const char* function;
  const systole_mca_module_t* module;
  int pe;
  size_t bytes;
  const void* buffer = nullptr;  // the caller's own
  size_t buffer_bytes = 0;
  uint64_t start = 0;
};

class Observer {
 public:
  // Which of the three are on, which all PEs must agree on; empty for none.
  static std::string wanted(const Params& params);

  // There is one at a time, as the modules call it through plain functions.
  Observer(const Params& params, const Modules& modules, const systole_mca_job_t& job,
           Traces& trace, Statistics& statistics);

  // The steps of the runtime's life, in order. All but the first are collective.
  void intercept(Stack& channel, const Progress& progress, const Memory& memory);
  void started();
  void leaving();
  void finish_checks();
  void report();
  void rescue_trace();

  // Whether the direct path has to be closed.
  bool sees_accesses() const {
    return counts_ || memory_->bounds() != nullptr || trace_[Layer::kRma].on();
  }

  void adopt(Team& team);
  void forget(Team& team);

  // Starts a nonblocking collective, by calling `dispatch` now or later.
  void start(Team& team, const systole_coll_request_t& request, std::function<void()> dispatch);
  void transferred(const OneSided& access);
  // For the progress engine. Whether anything moved.
  bool advance_checks();

 private:
  friend class ObservedAccess;

  // What a receive had in place of the callback that traces it.
  struct Receipt {
    void (*callback)(systole_channel_request_t*);
    void* user;
  };

  static void run(void* team, systole_coll_request_t& request);
  static void send(systole_channel_request_t* packet);
  static void recv(systole_channel_request_t* packet);
  static void received(systole_channel_request_t* packet);
  void trace_packet(TraceEvent::Kind kind, const systole_channel_request_t& packet);
  // `module` is the table that was called, if that may be the one for device memory.
  void count(const Stack& stack, const void* module, size_t entry, const char* operation, int pe,
             size_t bytes) const;
  void count(const Team& team, const systole_coll_request_t& request) const;
  void print_counts();

  const Modules& modules_;
  const int pe_;
  const Traces& trace_;
  const Statistics& statistics_;
  const Memory* memory_ = nullptr;
  const uint64_t init_began_ = Trace::now();
  uint64_t finalize_began_ = 0;
  std::unique_ptr<TraceFile> trace_file_;
  std::unique_ptr<TransferCounts> counts_;
  std::unique_ptr<DebugChannel> channel_;
  Pool<Receipt> receipts_;

  std::mutex checks_mutex_;
  std::vector<CallCheck*> checks_;
  std::atomic_flag advancing_;
};

// Lives as long as a one-sided call on the checked path, which it costs two tests when all is off.
class ObservedAccess {
 public:
  [[gnu::always_inline]] ObservedAccess(const Observer* observer, const OneSided& access) {
    if (observer != nullptr) [[unlikely]]
      begin(access);
  }
  [[gnu::always_inline]] ~ObservedAccess() {
    if (access_) [[unlikely]]
      end();
  }
  ObservedAccess(const ObservedAccess&) = delete;
  ObservedAccess& operator=(const ObservedAccess&) = delete;

 private:
  // By value, so that the caller need not make it before the test.
  [[gnu::cold]] void begin(OneSided access);
  [[gnu::cold]] void end() const;

  std::optional<OneSided> access_;
};

}  // namespace systole
