// base_trace: turns the PEs' logs into one file of Trace Event JSON, on PE 0's clock.
#pragma once

#include "framework/channel/debug_channel.hpp"
#include "framework/diag/trace_log.hpp"

namespace systole {

class TraceFile {
 public:
  // On PE 0 it creates the file, or throws. An init after a finalize continues it.
  TraceFile(const systole_boot_module_t& boot, const std::string& path, size_t log_bytes);

  TraceLog& log() { return log_; }

  // Both are collective: for the end of the start-up, and after all communication.
  void align_clocks(const DebugChannel& channel);
  void write(const DebugChannel& channel);
  // Instead of `write`, if the job ends early: adds this PE's events, if it can see PE 0's file.
  void rescue();

 private:
  struct Reading {
    int64_t time;    // on this host
    int64_t offset;  // from there to PE 0's clock
  };

  Reading compare_clocks(const DebugChannel& channel) const;
  int64_t job_time(uint64_t time) const;
  void emit_events(const DebugChannel::Sink& emit) const;
  std::string head() const;
  void create() const;
  void append(std::string_view events) const;

  const systole_boot_module_t& boot_;
  TraceLog log_;
  // These three are PE 0's.
  std::string path_;
  uint64_t origin_ = 0;
  uint64_t salt_ = 0;  // keeps this init's arrows apart from another's

  Reading first_{};
  double drift_ = 0;
  // Sequentially consistent. It publishes the fields above, and goes to the one that writes.
  std::atomic<bool> ready_ = false;
};

// The text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace systole
