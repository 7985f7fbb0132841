// The connection to the launcher's PMIx server. No other file calls PMIx.
#pragma once

#include <algorithm>
#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <systole/mca/support/services.hpp>
#include <vector>

namespace pmix {

using Clock = std::chrono::steady_clock;
using namespace systole::support;

template <class Result>
bool ready(const std::future<Result>& result, Clock::duration within = {}) {
  return result.wait_for(within) == std::future_status::ready;
}

// Methods throw Error, and may be called from any thread.
class Client {
 public:
  Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // The function is called on PMIx's thread.
  void on_lost_server(void (*function)());
  // Tells the launcher that the process ends in good order.
  void disconnect();

  int pe() const { return pe_; }
  int n_pes() const { return n_pes_; }
  bool is_local(int pe) const;
  // Each PE's host, as the number of its first PE. If the launcher does not say, each has its own.
  std::vector<int> hosts() const;
  bool on_one_host() const { return std::ssize(locals_) == n_pes_; }
  // "PE 3 on node7".
  std::string name(int pe) const;

  void put(const std::string& key, const std::string& value) const;
  // Yields nothing if the server does not find the key; `at_once` forbids it to wait or ask.
  std::future<std::optional<std::string>> get(int pe, const std::string& key,
                                              bool at_once = false) const;
  // Collective: brings what all PEs have put to every host.
  std::future<void> collect() const;

  void abort(int status) const noexcept;

 private:
  std::string nspace_;
  int pe_ = 0;
  int n_pes_ = 0;
  std::vector<int> locals_;  // sorted
  std::optional<size_t> handler_;
};

}  // namespace pmix
