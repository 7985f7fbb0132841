// The PMI-1 wire protocol: lines of NAME=VALUE on a socket that the launcher has left open. Hydra,
// Slurm's pmi2 plugin and Flux all speak it, so it needs no library.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <systole/mca/support/services.hpp>

namespace pmi {

using namespace systole::support;

// Methods throw Error, and may be called from any thread.
class Client : Pinned {
 public:
  // What one request can hold under every server.
  static constexpr size_t kLongestValue = 800;

  explicit Client(int fd);

  // Neither may have a blank or '='. Others can get the value after the next barrier.
  void put(const std::string& key, const std::string& value);
  std::optional<std::string> get(const std::string& key);
  void barrier();

  // These do nothing once the connection is gone.
  void finalize() noexcept;
  void abort(int status) noexcept;

 private:
  using Fields = std::map<std::string, std::string>;

  bool write(const std::string& request) const;
  Fields ask(const std::string& request, const char* reply);

  const int fd_;
  const ino_t inode_;
  std::timed_mutex mutex_;
  std::string space_;  // the name of the job's keys
};

}  // namespace pmi
