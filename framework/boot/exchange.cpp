#include "framework/boot/exchange.hpp"

#include "framework/util/text.hpp"

namespace systole {

// Without job control the flags go up a tree, a fence for each level, so that no PE reads many of
// them.
uint64_t on_any_pe(const systole_boot_module_t& boot, control::Control* control, uint64_t flags) {
  if (control != nullptr) return control->on_any_pe(flags);
  constexpr int64_t kChildren = 64;
  const int64_t me = boot.pe();
  for (int64_t stride = 1;; stride *= kChildren) {
    const std::string key = cat("flags.", stride);
    if (me % stride == 0) boot.put(key.c_str(), &flags, sizeof flags);
    boot.fence();
    const auto flags_of = [&](int64_t pe) {
      uint64_t theirs = 0;
      boot.get(static_cast<int>(pe), key.c_str(), &theirs, sizeof theirs);
      return theirs;
    };
    if (stride >= boot.n_pes()) return flags_of(0);
    if (me % (stride * kChildren) != 0) continue;
    const int64_t end = std::min<int64_t>(me + stride * kChildren, boot.n_pes());
    for (int64_t child = me + stride; child < end; child += stride) flags |= flags_of(child);
  }
}

void agree(const systole_boot_module_t& boot, const std::string& key, const std::string& text) {
  propose(boot, key, text);
  boot.fence();
  compare(boot, key, text);
}

void propose(const systole_boot_module_t& boot, const std::string& key, const std::string& text) {
  if (boot.pe() == 0) boot.put(key.c_str(), text.data(), text.size());
}

void compare(const systole_boot_module_t& boot, const std::string& key, const std::string& text) {
  std::string first(static_cast<size_t>(std::max(boot.get(0, key.c_str(), nullptr, 0), 0L)), '\0');
  boot.get(0, key.c_str(), first.data(), first.size());
  if (text != first) {
    throw Error(cat("the PEs must agree on ", key, ", but PE 0 has '", first, "' and PE ",
                    boot.pe(), " has '", text, "'"));
  }
}

}  // namespace systole
