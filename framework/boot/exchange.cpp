#include "framework/boot/exchange.hpp"

#include <sched.h>

#include "framework/base/text.hpp"

namespace systole {

void agree(const systole_boot_module_t& boot, const std::string& key, const std::string& text) {
  if (boot.pe() == 0) boot.put(key.c_str(), text.data(), text.size());
  boot.fence();
  std::string first(static_cast<size_t>(std::max(boot.get(0, key.c_str(), nullptr, 0), 0L)), '\0');
  boot.get(0, key.c_str(), first.data(), first.size());
  if (text != first) {
    throw Error(cat("the PEs must agree on ", key, ", but PE 0 has '", first, "' and PE ",
                    boot.pe(), " has '", text, "'"));
  }
}

Neighbours meet_neighbours(const systole_boot_module_t& boot, bool threads) {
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
  for (int pe = 0; pe < boot.n_pes(); ++pe) {
    Card card{};
    boot.get(pe, "card", &card, sizeof card);
    all.threads |= card.threads;
    if (boot.is_local(pe) == 0) continue;
    ++count;
    all.cpus_known &= card.cpus_known;
    CPU_OR(&all.cpus, &all.cpus, &card.cpus);
  }
  return {count, all.cpus_known && CPU_COUNT(&all.cpus) < count, all.threads};
}

}  // namespace systole
