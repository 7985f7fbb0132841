// base_strict: one-sided operations complete as late, and in as odd an order, as the specification
// allows, so that a missing fence or quiet shows on one host.
//
// Updates are held until a quiet, or for some milliseconds, as a peer may be waiting for them. Then
// one that was issued late goes first, and the others follow after a pause, shuffled. Nonblocking
// gets and fetches deliver their results only in a quiet.
#pragma once

#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "framework/modules.hpp"
#include "framework/rma/ordering.hpp"

namespace systole {

// Any thread may call any member.
class Strict {
 public:
  using Action = std::function<void()>;

  // Puts itself in front of the modules, and sends all that it releases on the default context.
  // There is one at a time.
  Strict(uint64_t seed, const systole_mca_job_t& job, const Progress& progress, Stack& rma,
         Stack& atomics, Ordering& ordering, systole_mca_ctx_t& standard);
  ~Strict() { stop_thread(); }
  Strict(const Strict&) = delete;
  Strict& operator=(const Strict&) = delete;

  // The thread releases updates while the program is outside the library.
  void start_thread();
  void stop_thread();
  // For a process that fails, and so must not wait for a thread that may wait for a peer.
  void abandon_thread() { stopping_ = true; }

  // Unless `copies` is set, the source is read when the put is released.
  void put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                  size_t bytes, const systole_rma_signal_t& signal, bool copies);
  // Runs it in the next quiet of the context that covers the PE; -1 stands for any.
  void at_quiet(systole_mca_ctx_t* ctx, int pe, Action action);
  // For the progress engine. Whether it released anything.
  bool release_if_due();
  // The program has a pointer to symmetric memory, and a fence must order its stores too.
  void expect_stores() { has_pointers_ = true; }

 private:
  using Clock = std::chrono::steady_clock;
  class Turn;

  struct Update {
    uint64_t number;
    Action send;
  };
  // The updates to one PE between two fences.
  struct Epoch {
    uint64_t fences;
    std::vector<Update> updates;
  };
  struct Held {
    uint64_t fences = 0;
    std::map<int, std::deque<Epoch>> by_pe;
    std::multimap<int, Action> results;
  };

  template <bool kCopies>
  static void put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                  size_t bytes);
  static void get(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes);
  static void get_nbi(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
                      size_t bytes);
  template <Amo kOp>
  static void update(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value,
                     size_t size);
  template <auto kEntry, class... Rest>
  static uint64_t fetching(systole_mca_ctx_t* ctx, systole_mca_remote_t word, Rest... rest);
  static void fence(systole_mca_ctx_t* ctx);
  static void quiet(systole_mca_ctx_t* ctx, int pe);

  const systole_rma_module_t& rma(int pe) const { return rma_[static_cast<size_t>(pe)]; }

  // These need a Turn.
  void hold(systole_mca_ctx_t* ctx, int pe, size_t bytes, Action send);
  void release(Held& held, int pe);
  void release_one_early(Held& held, int pe);
  void release_epoch(std::deque<Epoch>& epochs);
  void release_all();
  Clock::duration allowance();

  const systole_mca_job_t& job_;
  const Progress& progress_;
  systole_mca_ctx_t* const standard_;
  const Ordering ordering_;
  const systole_atomic_module_t atomic_;
  std::vector<systole_rma_module_t> rma_;  // by PE

  std::mutex mutex_;
  std::map<systole_mca_ctx_t*, Held> held_;
  std::mt19937_64 random_;
  uint64_t n_updates_ = 0;
  uint64_t n_early_ = 0;
  size_t n_held_ = 0;
  size_t held_bytes_ = 0;  // since there were last none
  Clock::duration delay_{};
  Clock::duration credit_;
  Clock::time_point credited_at_ = Clock::now();
  // Sequentially consistent: this is no fast path.
  std::atomic<Clock::time_point> due_ = Clock::time_point::max();
  std::atomic<bool> has_pointers_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace systole
