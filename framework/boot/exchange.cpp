#include "framework/boot/exchange.hpp"

#include <sched.h>

#include "framework/util/text.hpp"

namespace systole {
namespace {

// Collective. The flags go up a tree, a fence for each level, so that no PE reads many of them.
bool on_any_pe(const systole_boot_module_t& boot, const std::string& name, bool flag) {
  constexpr int64_t kChildren = 64;
  const int64_t me = boot.pe();
  for (int64_t stride = 1;; stride *= kChildren) {
    const std::string key = cat(name, ".", stride);
    if (me % stride == 0) boot.put(key.c_str(), &flag, sizeof flag);
    boot.fence();
    const auto flag_of = [&](int64_t pe) {
      bool theirs = false;
      boot.get(static_cast<int>(pe), key.c_str(), &theirs, sizeof theirs);
      return theirs;
    };
    if (stride >= boot.n_pes()) return flag_of(0);
    if (me % (stride * kChildren) != 0) continue;
    const int64_t end = std::min<int64_t>(me + stride * kChildren, boot.n_pes());
    for (int64_t child = me + stride; child < end && !flag; child += stride) flag = flag_of(child);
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
                           bool threads) {
  struct Card {
    cpu_set_t cpus;
    bool cpus_known;
    bool threads;
  } mine{};
  mine.cpus_known = sched_getaffinity(0, sizeof mine.cpus, &mine.cpus) == 0;
  mine.threads = threads;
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
    all.threads |= card.threads;
    all.cpus_known &= card.cpus_known;
    CPU_OR(&all.cpus, &all.cpus, &card.cpus);
  }
  if (count < boot.n_pes())
    all.threads =
        control != nullptr ? control->on_any_pe(threads) : on_any_pe(boot, "threads", threads);
  return {count, all.cpus_known && CPU_COUNT(&all.cpus) < count, all.threads, share};
}

}  // namespace systole
