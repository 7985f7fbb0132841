// The rules of the boot framework.
#include <shmem.h>
#include <systole/mca/boot.h>
#include <unistd.h>

#include "test/conformance/trial.hpp"

namespace systole::check {
namespace {
namespace boot {

using Module = systole_boot_module_t;

constexpr int kAbortStatus = 42;

void publish(Trial& trial, const std::string& key, Bytes value) {
  std::string name = key;
  trial.call(&Module::put, name.c_str(), value.data(), value.size());
  // Neither is the module's once put has returned.
  value.assign(value.size(), 0);
  name.assign(name.size(), '?');
}

void fence(Trial& trial) { trial.call(&Module::fence); }

void identity(Trial& trial) {
  const int n_pes = trial.call(&Module::n_pes);
  trial.require(n_pes == trial.n_pes, "n_pes is ", n_pes, " in a job of ", trial.n_pes);
  const std::vector<uint64_t> numbers = trial.gather(trial.call(&Module::pe));
  for (int pe = 0; pe < n_pes; ++pe) {
    trial.require(numbers[pe] == static_cast<uint64_t>(pe), "PE ", pe, " now has number ",
                  numbers[pe]);
  }
}

void locality(Trial& trial) {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  const std::vector<uint64_t> hosts = trial.gather(std::hash<std::string>()(name.data()));
  const auto is_local = trial.entry(&Module::is_local);
  uint64_t mine = 0;
  for (int pe = 0; pe < trial.n_pes; ++pe) mine |= is_local(pe) != 0 ? 1U << pe : 0;
  trial.require(is_local(trial.me) != 0, "is_local is false of the PE itself");

  const std::vector<uint64_t> neighbours = trial.gather(mine);
  const auto host_of = trial.entry(&Module::host_of);
  for (int pe = 0; pe < trial.n_pes; ++pe) {
    const bool local = is_local(pe) != 0;
    trial.require(!local || hosts[pe] == hosts[trial.me], "PE ", pe,
                  " counts as local, but its host has another name");
    trial.require(!local || neighbours[pe] == mine, "PE ", pe,
                  " counts as local, but has other neighbours");
    for (int other = 0; host_of != nullptr && other < trial.n_pes; ++other) {
      trial.require((host_of(pe) == host_of(other)) == ((neighbours[pe] >> other & 1U) != 0),
                    "host_of gives ", host_of(pe), " for PE ", pe, " and ", host_of(other),
                    " for PE ", other, ", against is_local");
    }
  }
}

void keys(Trial& trial) {
  // Longest first, so that a key is not taken for one that starts with it.
  const std::array<std::pair<const char*, size_t>, 4> entries = {
      {{"check.key.long", 4000}, {"check.key", 100}, {"check key 1", 1}, {"check", 0}}};
  const auto value = [](int pe, size_t bytes) {
    Bytes data = pattern(bytes, pe + bytes);
    if (bytes > 2) data[1] = 0;
    return data;
  };
  for (size_t round = 0; round < entries.size(); ++round) {
    publish(trial, entries[round].first, value(trial.me, entries[round].second));
    fence(trial);
    for (int pe = 0; pe < trial.n_pes; ++pe) {
      for (const auto& [key, bytes] : std::span(entries).first(round + 1)) {
        Bytes found(bytes + 1);
        const long size = trial.call(&Module::get, pe, key, found.data(), found.size());
        trial.require(size == static_cast<long>(bytes), "get returns ", size, " for the ", bytes,
                      " bytes that PE ", pe, " put under '", key, "'");
        trial.require_bytes(found.data(), value(pe, bytes), "PE ", pe, "'s '", key, "'");
      }
    }
  }
}

void capacity(Trial& trial) {
  publish(trial, "check.capacity", pattern(64, trial.me));
  fence(trial);
  for (const size_t room : {0, 1, 63, 64, 100}) {
    Bytes found(128);
    Bytes wanted = pattern(std::min<size_t>(room, 64), trial.right());
    wanted.resize(found.size());
    const long size = trial.call(&Module::get, trial.right(), "check.capacity",
                                 room != 0 ? found.data() : nullptr, room);
    trial.require(size == 64, "get with a capacity of ", room, " returns ", size, ", not 64");
    trial.require_bytes(found.data(), wanted, "get with a capacity of ", room);
  }
}

void missing_key(Trial& trial) {
  if (trial.me == 0) publish(trial, "check.only0", pattern(8, 0));
  fence(trial);
  for (int pe = 0; pe < trial.n_pes; ++pe) {
    const char* key = pe == 0 ? "check.nobody" : "check.only0";
    const long size = trial.call(&Module::get, pe, key, nullptr, 0);
    trial.require(size == -1, "get returns ", size, " for a key that PE ", pe, " never put");
  }
}

void fence_waits(Trial& trial) {
  for (int late = 0; late < trial.n_pes; ++late) {
    trial.require(!trial.leaves_early(late, [&] { fence(trial); }), "fence returned before PE ",
                  late, " had called it");
  }
}

void running(Trial& trial) {
  const auto ending = trial.entry(&Module::ending);
  const auto departed = trial.entry(&Module::any_departed);
  const auto set_idle = trial.entry(&Module::set_idle);
  const auto state = trial.entry(&Module::state);
  int status = 0;
  trial.require(ending == nullptr || ending(&status) == 0, "ending says that the job is over");
  trial.require(departed == nullptr || departed() == 0, "any_departed says that a PE has left");
  for (int pe = 0; state != nullptr && pe < trial.n_pes; ++pe) {
    uint64_t stamp = 0;
    trial.require(state(pe, &stamp) == SYSTOLE_BOOT_RUNNING, "PE ", pe, " counts as gone");
  }
  if (state == nullptr || set_idle == nullptr) return;
  uint64_t stamp = 1;
  set_idle(uint64_t{5} << 32U);
  set_idle(0);
  state(trial.me, &stamp);
  trial.require(stamp == 0, "state gives the stamp ", stamp, " for a PE at work");
}

void leave_waits(Trial& trial) {
  trial.entry(&Module::leave);
  const int late = trial.n_pes - 1;
  trial.require(!trial.leaves_early(late, [&] { trial.stop(); }), "leave returned before PE ", late,
                " had called it");
  trial.start();
}

void abort_ends_all(Trial& trial) {
  trial.entry(&Module::abort);
  if (trial.me == trial.n_pes - 1) shmem_global_exit(kAbortStatus);
}

constexpr Rule kRules[] = {
    {"identity", "each PE has a number of its own, below the job's size", identity},
    {"locality", "is_local and host_of divide the PEs into the same hosts", locality},
    {"keys", "after a fence, every PE gets each value that was put before it", keys},
    {"capacity", "get returns the whole size, and copies at most its capacity", capacity},
    {"missing_key", "get returns -1 for a key that the PE did not put", missing_key},
    {"fence", "no PE leaves a fence before all have come", fence_waits},
    {"running", "while all PEs run, none counts as gone", running},
    {"leave", "no PE leaves the last barrier before all have come", leave_waits},
    {"abort", "one PE's abort ends all, with its status", abort_ends_all, false, kAbortStatus}};

}  // namespace boot
}  // namespace

constexpr std::span<const Rule> kBootRules = boot::kRules;

}  // namespace systole::check
