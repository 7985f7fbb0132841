// Tells the user, on PE 0's standard error, what the program is doing.
#pragma once

#include <cerrno>
#include <cstdio>

#include "contrib/apps/common/app.hpp"

namespace graph {

class Progress {
 public:
  explicit Progress(bool is_quiet) : is_shown_(!is_quiet && shmem_my_pe() == 0) {}

  void begin(const char* phase) {
    phase_ = phase;
    show("");
  }

  // At most one a second is shown.
  void update(const auto&... parts) {
    if (is_shown_ && Clock::now() - last_ >= std::chrono::seconds(1))
      show(app::cat(": ", parts...));
  }

 private:
  using Clock = std::chrono::steady_clock;

  void show(const std::string& news) {
    last_ = Clock::now();
    if (!is_shown_) return;
    std::fprintf(stderr, "%s: %.1f s: %s%s\n", program_invocation_short_name,
                 std::chrono::duration<double>(last_ - start_).count(), phase_, news.c_str());
  }

  bool is_shown_;
  const char* phase_ = "";
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_;
};

}  // namespace graph
