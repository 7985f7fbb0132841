// What rma/mpi and atomic/mpi share: the two ways to a peer's memory, and the order between them.
#pragma once

#include "messages.hpp"
#include "trial.hpp"
#include "windows.hpp"

namespace mpi {

class Access {
 public:
  // Collective. Each decides between windows and messages, and returns what ends the job, or null.
  const char* choose_for_puts(int64_t method);
  const char* choose_for_atomics(int64_t method);
  // What `auto` means for atomics.
  bool prefers_windows_for_atomics() const;

  bool is_self(int pe) const { return pe == messages.engine().session->pe; }
  // Access to this PE's own memory may be a loop that waits for a peer's update.
  void serve_peers() const {
    if (!messages.engine().has_thread()) messages.engine().poll();
  }

  // Where the CPU can reach the word, or null.
  void* mapped(systole_mca_remote_t word) const;
  void update(systole_mca_remote_t word, const Amo& amo);
  uint64_t fetch(systole_mca_remote_t word, const Amo& amo);

  void fence();
  void quiet(int pe);
  // The `settled` of both components.
  static int settled();

  Messages messages;
  std::unique_ptr<Windows> windows;

  // Set while the modules are enabled.
  bool puts_use_windows = false;
  bool windows_carry_all_puts = false;  // between any two PEs of the job
  bool atomics_use_windows = false;
  bool atomics_use_messages = false;    // and no wrapper comes first
  std::vector<bool> puts_use_messages;  // by peer, likewise

 private:
  bool all_agree(int64_t method) const;
  std::string open_windows(bool only_if_better);

  std::unique_ptr<Trial> trial_;
  bool all_have_threads_ =
      holds_for_all(messages.engine().session->comm, messages.engine().has_thread());
};

}  // namespace mpi
