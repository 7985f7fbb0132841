#include "framework/boot/exchange.hpp"

#include <sched.h>

#include "framework/util/text.hpp"

namespace systole {
namespace {

// Collective. The flags go up a tree, a fence for each level, so that no PE reads many of them.
uint64_t on_any_pe(const systole_boot_module_t& boot, uint64_t flags) {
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

}  // namespace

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

Neighbours meet_neighbours(const systole_boot_module_t& boot, control::Control* control,
                           bool threads, bool has_fabric) {
  constexpr uint64_t kThreads = 1;
  constexpr uint64_t kNoFabric = 2;
  struct Card {
    cpu_set_t cpus;
    bool cpus_known;
    uint64_t flags;
  } mine{};
  mine.cpus_known = sched_getaffinity(0, sizeof mine.cpus, &mine.cpus) == 0;
  mine.flags = (threads ? kThreads : 0) | (has_fabric ? 0 : kNoFabric);
  boot.put("card", &mine, sizeof mine);
  boot.fence();

  Card all = mine;
  int count = 0;
  CpuShare share{};
  for (int pe = 0; pe < boot.n_pes(); ++pe) {
    if (boot.is_local(pe) == 0) continue;
    Card card{};
    boot.get(pe, "card", &card, sizeof card);
    ++count;
    if (pe == boot.pe()) share.turn = share.sharers;
    if (pe == boot.pe() || CPU_EQUAL(&card.cpus, &mine.cpus)) ++share.sharers;
    all.flags |= card.flags;
    all.cpus_known &= card.cpus_known;
    CPU_OR(&all.cpus, &all.cpus, &card.cpus);
  }
  if (count < boot.n_pes())
    all.flags = control != nullptr ? control->on_any_pe(mine.flags) : on_any_pe(boot, mine.flags);
  return {count, all.cpus_known && CPU_COUNT(&all.cpus) < count, (all.flags & kThreads) != 0,
          (all.flags & kNoFabric) == 0, share};
}

}  // namespace systole
