// Receives from any sender. Several modules may serve the senders, so such a receive waits here
// until a probe has found its packet. Later receives with its context and tag wait behind it.
#pragma once

#include <array>
#include <list>
#include <mutex>

#include "framework/modules.hpp"

namespace systole {

// Any thread may call it. A negative peer stands for any.
class Wildcards {
 public:
  using Packet = systole_channel_request_t;

  Wildcards(const Modules& modules, const systole_mca_job_t& job) : modules_(modules), job_(job) {}

  // The component that serves this peer, if it has no probe and cancel.
  const Component* obstacle(int pe) const;
  // Ends the job if there is one.
  void require(const char* function, int pe);

  // While it is true, every receive of the program has to come here. Relaxed: a thread that has
  // started one before sees its own.
  bool any_pending() const { return any_pending_.load(std::memory_order_relaxed); }
  void receive(Packet& packet);
  // Fills in the peer and the size.
  bool probe(Packet& packet);
  // Of any receive. False also if its module cannot.
  bool cancel(Packet& packet);

  // Whether anything moved.
  bool advance();

 private:
  struct Entry {
    Packet* packet;
    Packet inner{};  // what the module is given, once the sender is known
    bool is_matched = false;
  };

  const Stack::Module& server(int pe) const;
  bool find(Packet& packet, bool takes_it);
  bool match(Entry& entry);
  bool advance_locked();

  const Modules& modules_;
  const systole_mca_job_t& job_;
  std::mutex mutex_;
  std::list<Entry> entries_;
  std::atomic<bool> any_pending_ = false;
  struct Turn {
    // For each function table, the sender that was found last. The next to be asked comes first.
    std::vector<int> senders;
    int probed = -1;  // the next receive takes what a probe has just reported
  };
  // By context and tag, so that the traffic of one does not rob a sender of its turn in another.
  std::array<Turn, 61> turns_;
};

}  // namespace systole
