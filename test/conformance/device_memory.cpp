// The rules of rma, atomic and channel modules with the flag SYSTOLE_MCA_DEVICE. They call the
// public routines, which hand such a module whatever names device memory.
#include <shmemx.h>
#include <systole/channel.h>

#include <algorithm>
#include <deque>

#include "test/conformance/on_device.hpp"

namespace systole::check {
namespace {
namespace device_memory {

constexpr std::array<size_t, 4> kSizes = {8, 1, 70001, 3'000'001};
constexpr size_t kMargin = 3;

// Symmetric, and cleared. Collective.
class Symmetric {
 public:
  Symmetric(Trial& trial, size_t bytes, bool on_device)
      : memory_(shmem_malloc_with_hints(bytes, on_device ? SHMEMX_MALLOC_DEVICE : 0)) {
    trial.require(memory_ != nullptr, "the symmetric heap has no room for ", bytes, " bytes");
    copy_now(memory_, Bytes(bytes).data(), bytes);
    trial.note_served(true);
    trial.sync();
  }
  ~Symmetric() { shmem_free(memory_); }
  Symmetric(const Symmetric&) = delete;
  Symmetric& operator=(const Symmetric&) = delete;

  template <class T = uint8_t>
  T* data() const {
    return static_cast<T*>(memory_);
  }

 private:
  void* memory_;
};

// Every size, with device memory at one end or both.
void each_case(const std::function<void(size_t bytes, bool here, bool there)>& visit) {
  for (const size_t bytes : kSizes) {
    for (const unsigned ends : {1, 2, 3}) visit(bytes, (ends & 1U) != 0, (ends & 2U) != 0);
  }
}

Bytes with_margins(const Bytes& data) {
  Bytes image(data.size() + 2 * kMargin);
  std::ranges::copy(data, &image[kMargin]);
  return image;
}

void put(Trial& trial) {
  each_case([&](size_t bytes, bool here, bool there) {
    for (const bool blocks : {true, false}) {
      const Symmetric dest(trial, bytes + 2 * kMargin, there);
      Placed source(pattern(bytes, trial.me), here);
      trial.act_then_verify(
          [&](int target) {
            (blocks ? shmem_putmem : shmem_putmem_nbi)(dest.data() + kMargin, source.data(), bytes,
                                                       target);
            if (blocks) source.spoil();
            shmem_quiet();
          },
          [&](int origin) {
            const Bytes wanted = with_margins(pattern(bytes, origin));
            trial.require_bytes(fetched(dest.data(), wanted.size()).data(), wanted,
                                "after its quiet, a put from PE ", origin);
          });
    }
  });
}

void get(Trial& trial) {
  each_case([&](size_t bytes, bool here, bool there) {
    const Symmetric source(trial, bytes, there);
    copy_now(source.data(), pattern(bytes, trial.me).data(), bytes);
    trial.sync();
    for (const int pe : {trial.me, trial.right()}) {
      for (const bool blocks : {true, false}) {
        Placed dest(Bytes(bytes + 2 * kMargin), here);
        (blocks ? shmem_getmem : shmem_getmem_nbi)(dest.data() + kMargin, source.data(), bytes, pe);
        if (!blocks) shmem_quiet();
        trial.require_bytes(dest.content().data(), with_margins(pattern(bytes, pe)),
                            "a get from PE ", pe);
      }
    }
    trial.sync();
  });
}

void signal(Trial& trial) {
  each_case([&](size_t bytes, bool here, bool there) {
    const Symmetric dest(trial, bytes, there);
    const Symmetric flag(trial, 8, false);
    Placed source(pattern(bytes, trial.me), here);
    shmem_putmem_signal(dest.data(), source.data(), bytes, flag.data<uint64_t>(), 1,
                        SHMEM_SIGNAL_SET, trial.right());
    shmem_signal_wait_until(flag.data<uint64_t>(), SHMEM_CMP_EQ, 1);
    trial.require_bytes(fetched(dest.data(), bytes).data(), pattern(bytes, trial.left()),
                        "the signal is here before the data");
  });
}

template <class Word>
void values_of(Trial& trial) {
  const Symmetric words(trial, 3 * sizeof(Word), true);
  Word* word = words.data<Word>() + 1;
  const int pe = trial.right();
  const auto expect = [&](const char* name, Word old, Word wanted) {
    trial.require(old == wanted, name, " on ", sizeof(Word), " bytes returns ", old, ", not ",
                  wanted);
  };
  expect("swap", shmem_atomic_swap(word, ~Word{0}, pe), 0);
  expect("fadd", shmem_atomic_fetch_add(word, Word{7}, pe), ~Word{0});
  expect("fetch_or", shmem_atomic_fetch_or(word, Word{3}, pe), 6);
  expect("fetch_and", shmem_atomic_fetch_and(word, Word{13}, pe), 7);
  expect("fetch_xor", shmem_atomic_fetch_xor(word, Word{6}, pe), 5);
  expect("cswap", shmem_atomic_compare_swap(word, Word{2}, Word{9}, pe), 3);
  expect("cswap", shmem_atomic_compare_swap(word, Word{3}, Word{0}, pe), 3);
  expect("fetch", shmem_atomic_fetch(word, pe), 0);
  trial.sync();
  trial.require_bytes(fetched(words.data(), 3 * sizeof(Word)).data(), Bytes(3 * sizeof(Word)),
                      "around the word");
}

void values(Trial& trial) {
  values_of<uint32_t>(trial);
  values_of<uint64_t>(trial);
}

void no_lost_update(Trial& trial) {
  constexpr uint64_t kRounds = 100;
  const Symmetric word(trial, 8, true);
  for (uint64_t round = 0; round < kRounds; ++round) {
    shmem_uint64_atomic_add(word.data<uint64_t>(), 1, 0);
    shmem_uint64_atomic_fetch_inc(word.data<uint64_t>(), 0);
  }
  shmem_quiet();
  const uint64_t wanted = trial.sum(2 * kRounds);
  const uint64_t found = shmem_uint64_atomic_fetch(word.data<uint64_t>(), 0);
  trial.require(found == wanted, "lost update: ", wanted, " adds left ", found);
}

// All under one tag, so that packets of different memory and size have the chance to overtake.
void packets(Trial& trial) {
  trial.note_served(true);
  for (const int distance : {0, 1}) {
    std::deque<Placed> out;
    std::deque<Placed> in;
    std::vector<systole_request_t> sends;
    each_case([&](size_t bytes, bool here, bool /*there*/) {
      uint8_t* data = out.emplace_back(pattern(bytes, sends.size()), here).data();
      sends.push_back(systole_isend(SHMEM_TEAM_WORLD, data, bytes, trial.right(distance), 0));
    });
    each_case([&](size_t bytes, bool /*here*/, bool there) {
      const size_t index = in.size();
      Placed& dest = in.emplace_back(Bytes(bytes + 2 * kMargin), there);
      const size_t found = systole_recv(SHMEM_TEAM_WORLD, dest.data() + kMargin, bytes + kMargin,
                                        trial.left(distance), 0);
      trial.require(found == bytes, "packet ", index, " has ", found, " bytes, not ", bytes);
      trial.require_bytes(dest.content().data(), with_margins(pattern(bytes, index)), "packet ",
                          index);
      systole_wait(&sends[index]);
      out[index].spoil();
    });
  }
}

constexpr Rule kRma[] = {
    {"device_put", "a put from or to device memory is there after quiet", put},
    {"device_get", "a get from or to device memory moves just its bytes", get},
    {"device_signal", "a signal arrives after its data in device memory", signal}};
constexpr Rule kAtomic[] = {
    {"device_values", "operations on device memory return the old value", values},
    {"device_updates", "no update of a word in device memory is lost", no_lost_update}};
constexpr Rule kChannel[] = {
    {"device_packets", "packets from or to device memory arrive whole and in order", packets}};

}  // namespace device_memory
}  // namespace

constexpr std::span<const Rule> kRmaDeviceRules = device_memory::kRma;
constexpr std::span<const Rule> kAtomicDeviceRules = device_memory::kAtomic;
constexpr std::span<const Rule> kChannelDeviceRules = device_memory::kChannel;

}  // namespace systole::check
