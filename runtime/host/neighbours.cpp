#include "runtime/host/neighbours.hpp"

#include <sched.h>

#include <algorithm>

#include "runtime/host/machine.hpp"

namespace systole {
namespace {

struct Card {
  cpu_set_t cpus;
  uint64_t flags;
  bool cpus_known;
};

struct Survey {
  uint64_t flags;
  int pes_per_cpu;
  bool has_places;
};

Card card_of(const systole_boot_module_t& boot, int pe) {
  Card card{};
  boot.get(pe, "card", &card, sizeof card);
  return card;
}

}  // namespace

Neighbours::Neighbours(const systole_boot_module_t& boot, bool threads, bool has_fabric)
    : boot_(boot), flags_((threads ? kThreads : 0) | (has_fabric ? 0 : kNoFabric)) {
  for (int pe = 0; pe < boot.n_pes(); ++pe) {
    if (boot.is_local(pe) != 0) pes_.push_back(pe);
  }
  Card mine{.flags = flags_};
  mine.cpus_known = sched_getaffinity(0, sizeof mine.cpus, &mine.cpus) == 0;
  boot.put("card", &mine, sizeof mine);
}

void Neighbours::survey() const {
  Card all{.cpus_known = true};
  std::vector<Cpus> bindings;
  for (const int pe : pes_) {
    const Card card = card_of(boot_, pe);
    all.flags |= card.flags;
    all.cpus_known &= card.cpus_known;
    CPU_OR(&all.cpus, &all.cpus, &card.cpus);
    if (count() <= SYSTOLE_MCA_FEW_PES) continue;
    Cpus& cpus = bindings.emplace_back();
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &card.cpus)) cpus.push_back(cpu);
    }
  }
  const int pes_per_cpu = all.cpus_known ? (count() - 1) / CPU_COUNT(&all.cpus) + 1 : 1;
  const Survey survey{all.flags, pes_per_cpu, !bindings.empty() && pes_per_cpu == 1};
  boot_.put("host", &survey, sizeof survey);
  if (!survey.has_places) return;
  const std::vector<systole_mca_place_t> places = places_of(bindings);
  boot_.put("places", places.data(), places.size() * sizeof places[0]);
}

void Neighbours::meet(control::Control* control) {
  Survey survey{};
  boot_.get(first(), "host", &survey, sizeof survey);
  pes_per_cpu_ = survey.pes_per_cpu;
  flags_ = count() < boot_.n_pes() ? on_any_pe(boot_, control, flags_) : survey.flags;
  if (!survey.has_places) return;
  places_.resize(pes_.size());
  boot_.get(first(), "places", places_.data(), places_.size() * sizeof places_[0]);
}

int Neighbours::rank_of(int pe) const {
  const auto found = std::ranges::lower_bound(pes_, pe);
  return found != pes_.end() && *found == pe ? static_cast<int>(found - pes_.begin()) : -1;
}

systole_mca_place_t Neighbours::place_of(int pe) const {
  const auto rank = static_cast<size_t>(rank_of(pe));
  return rank < places_.size() ? places_[rank] : systole_mca_place_t{};
}

CpuShare Neighbours::share() const {
  std::call_once(share_known_, [this] {
    const Card mine = card_of(boot_, boot_.pe());
    for (const int pe : pes_) {
      if (pe == boot_.pe()) share_.turn = share_.sharers;
      const Card card = card_of(boot_, pe);
      if (CPU_EQUAL(&card.cpus, &mine.cpus)) ++share_.sharers;
    }
  });
  return share_;
}

}  // namespace systole
