// What all of a PE's ports share: the adapter, the memory, the peers' addresses and their loss.
#pragma once

#include <mutex>
#include <optional>

#include "memory.hpp"

namespace systole::engine {

inline void wake_after(Clock::duration time) {
  services->wake_after(time / std::chrono::nanoseconds(1));
}

class Network : Pinned {
 public:
  // The name tells its keys from those of another component's engine.
  Network(Adapter& started, std::string name)
      : adapter(started), traits(started.traits()), name_(std::move(name)) {}

  // Strings in the boot module's table. look_up ends the job if the PE has published none.
  void publish(const char* key, const std::string& value) const;
  std::string look_up(int pe, const char* key);

  bool has_thread() const { return traits.allows_thread && traits.thread_serves; }
  bool needs_keys() const { return traits.key_grain != 0 && (native_rma || native_atomics); }
  // Whether the adapter may be given this source, or only a copy.
  bool can_lend(std::string_view source) const {
    return !traits.registers_buffers || is_writable(source);
  }
  bool is_body(std::string_view data) const {
    return data.size() >= traits.zero_copy && can_lend(data);
  }

  // The job will end, unless it is finalizing.
  void lose(int pe, std::string_view why);
  // The progress thread's duty.
  void report_loss();
  // Some PE is past the barrier of its last finalize, so connections close in good order.
  void expect_losses() { finalizing_ = true; }

  // Whether both the puts and the atomics to this PE come here.
  bool carries_all_to(int pe) const;
  // Whether the job's module for a PE is this one, with no other in front.
  static bool leads(const systole_mca_module_t* module, const char* framework, int pe);
  // Where the CPU can reach a word, or null.
  char* mapped(systole_mca_remote_t word) const {
    if (word.pe == my_pe()) return memory.find(word, 0, false);
    return !is_mapped.empty() && is_mapped[static_cast<size_t>(word.pe)] ? map(word) : nullptr;
  }

  Adapter& adapter;
  const Traits traits;
  const Memory memory;

  // Each module sets its own when it is enabled.
  const systole_mca_module_t* rma = nullptr;
  const systole_mca_module_t* atomic = nullptr;
  bool native_rma = false;
  bool native_atomics = false;
  std::vector<bool> is_mapped;  // by PE

 private:
  struct Loss {
    std::string text;
    Clock::time_point reported_at;
  };

  static bool is_writable(std::string_view range);
  static char* map(systole_mca_remote_t word);

  const std::string name_;
  std::mutex directory_mutex_;

  std::mutex loss_mutex_;
  std::optional<Loss> loss_;
  std::atomic<bool> finalizing_ = false;
};

}  // namespace systole::engine
