// One question to all PEs, through the boot module, which works when nothing else moves.
#pragma once

#include <systole/mca/boot.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace systole {

class OobGather {
 public:
  using Clock = std::chrono::steady_clock;
  using Answers = std::vector<std::optional<std::string>>;  // by PE

  // Topics, besides the user's requests for a report.
  static constexpr uint64_t kHang = uint64_t{SYSTOLE_BOOT_LAST_REQUEST} + 1;
  // The same for texts that differ only in addresses.
  static uint64_t topic_of(std::string_view message);

  OobGather(const systole_boot_module_t& boot, uint64_t topic) : boot_(boot), topic_(topic) {}

  bool has_root() const { return root() != SYSTOLE_BOOT_NOBODY; }
  bool is_root() const { return root() == boot_.pe(); }
  // Becomes the root unless another PE does. False if this job has no out-of-band gathers.
  bool offer() const;
  void answer(std::string_view text = {}) const;

  // Ends when all have answered who can, when none has for so long, or when `enough` holds.
  Answers hear(Clock::duration patience,
               bool (*enough)(const systole_boot_module_t&) = nullptr) const;

 private:
  int root() const { return boot_.chair != nullptr ? boot_.chair(topic_) : SYSTOLE_BOOT_NOBODY; }
  bool cannot_answer(int pe) const;
  Clock::duration nap() const;

  const systole_boot_module_t& boot_;
  uint64_t topic_;
};

}  // namespace systole
