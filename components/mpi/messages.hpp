// Puts, gets and atomics as records that the target carries out, in the order sent.
#pragma once

#include <systole/mca/rma.h>

#include <unordered_map>

#include "amo.hpp"
#include "wire.hpp"

namespace mpi {

// This PE's own address of a place.
inline char* local_address(systole_mca_remote_t place) {
  return static_cast<char*>(services->segment(place.segment)->base) + place.offset;
}

class Messages final : Wire::Handler {
 public:
  Messages();
  ~Messages();

  // Unless `blocking`, these are complete only after quiet.
  void put(systole_mca_remote_t dest, const void* source, size_t bytes, bool blocking);
  void get(void* dest, systole_mca_remote_t source, size_t bytes, bool blocking);
  void update(systole_mca_remote_t word, const Amo& amo);
  uint64_t fetch(systole_mca_remote_t word, const Amo& amo);

  // Completes what was sent to the PEs for which `chosen(pe)` holds.
  template <class Chosen>
  void quiet(const Chosen& chosen) {
    // Acquire: another thread may have completed this one's gets.
    if (!any_unconfirmed_.load(std::memory_order_acquire)) return;
    std::vector<Goal> goals;
    {
      const std::scoped_lock guard(lock_);
      for (const auto& [pe, account] : unconfirmed_) {
        if (chosen(pe)) goals.push_back(ask(pe));
      }
    }
    await(goals);
  }

  Engine& engine() const { return *wire_->engine; }

 private:
  enum Kind : uint8_t { kPut, kGet, kAtomic, kReply, kAsk, kConfirm };

  // Operations are numbered across all peers, so an account can be closed and opened again.
  struct Account {
    uint64_t last = 0;
    uint64_t asked = 0;
    uint64_t confirmed = 0;
  };
  struct Goal {
    int pe;
    uint64_t number;
  };

  void issue(int pe, const Record& record, const void* payload, Completion sent = {});
  void request(int pe, const Record& record, const void* payload);
  Goal ask(int pe);
  void await(std::vector<Goal>& goals);
  void handle(const Wire::Arrival& arrival) override;

  Shared<Wire> wire_;
  std::mutex& lock_;
  std::unordered_map<int, Account> unconfirmed_;
  std::atomic<bool> any_unconfirmed_ = false;
  uint64_t issued_ = 0;
};

}  // namespace mpi
