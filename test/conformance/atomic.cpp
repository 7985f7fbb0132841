// The rules of the atomic framework.
#include <systole/mca/atomic.h>

#include <algorithm>
#include <numeric>

#include "test/conformance/contexts.hpp"

namespace systole::check {
namespace {
namespace atomic {

using Module = systole_atomic_module_t;

constexpr double kContention = 0.15;  // seconds

struct Update {
  systole_atomic_op_t op;
  const char* name;
  systole_atomic_fetching_t Module::* fetching;
  const char* plain_name;
  systole_atomic_update_t Module::* plain;
  uint64_t (*apply)(uint64_t word, uint64_t value);
};

constexpr Update kSwap = {SYSTOLE_ATOMIC_SWAP, "swap",
                          &Module::swap,       "set",
                          &Module::set,        [](uint64_t, uint64_t value) { return value; }};
constexpr Update kAdd = {
    SYSTOLE_ATOMIC_ADD, "fadd",
    &Module::fadd,      "add",
    &Module::add,       [](uint64_t word, uint64_t value) { return word + value; }};
constexpr Update kAnd = {
    SYSTOLE_ATOMIC_AND, "fetch_and",
    &Module::fetch_and, "bit_and",
    &Module::bit_and,   [](uint64_t word, uint64_t value) { return word & value; }};
constexpr Update kOr = {
    SYSTOLE_ATOMIC_OR, "fetch_or",      &Module::fetch_or,
    "bit_or",          &Module::bit_or, [](uint64_t word, uint64_t value) { return word | value; }};
constexpr Update kXor = {
    SYSTOLE_ATOMIC_XOR, "fetch_xor",
    &Module::fetch_xor, "bit_xor",
    &Module::bit_xor,   [](uint64_t word, uint64_t value) { return word ^ value; }};
constexpr std::array kUpdates = {kSwap, kAdd, kAnd, kOr, kXor};

// With carries out of both halves, and sign bits.
constexpr std::array<uint64_t, 4> kValues = {0x8123456789abcdef, 0xffffffffffffffff, 1,
                                             0x7f0ff0f0fffffff7};

void store(void* place, uint64_t value, size_t size) {
  const auto half = static_cast<uint32_t>(value);
  std::memcpy(place, size == 4 ? static_cast<const void*>(&half) : &value, size);
}

// A symmetric word of one PE.
class Word {
 public:
  Word(Trial& trial, const Context& context, const void* address, size_t size, int pe)
      : trial_(trial),
        table_(*static_cast<const Module*>(trial.services->table("atomic", pe))),
        view_(context.view()),
        place_(trial.remote(address, pe)),
        size_(size) {}

  int pe() const { return place_.pe; }
  uint64_t cut(uint64_t value) const { return size_ == 4 ? value & UINT32_MAX : value; }
  uint64_t fetch() const { return cut(entry(&Module::fetch)(view_, place_, size_)); }
  uint64_t cswap(uint64_t expected, uint64_t value) const {
    return cut(entry(&Module::cswap)(view_, place_, cut(expected), cut(value), size_));
  }
  uint64_t fetching(const Update& update, uint64_t value) const {
    return cut(entry(update.fetching)(view_, place_, cut(value), size_));
  }
  void plain(const Update& update, uint64_t value) const {
    const systole_atomic_update_t call = entry(update.plain);
    call != nullptr ? call(view_, place_, cut(value), size_) : void(fetching(update, value));
  }
  // The blocking forms stand in where the module has no such entry, as they do in the runtime.
  void fetch_nbi(systole_atomic_op_t op, void* result, uint64_t value,
                 uint64_t expected = 0) const {
    if (const auto call = entry(&Module::fetch_nbi)) {
      call(view_, op, result, place_, cut(expected), cut(value), size_);
    } else if (op == SYSTOLE_ATOMIC_FETCH || op == SYSTOLE_ATOMIC_CSWAP) {
      store(result, op == SYSTOLE_ATOMIC_FETCH ? fetch() : cswap(expected, value), size_);
    } else {
      store(result, fetching(*std::ranges::find(kUpdates, op, &Update::op), value), size_);
    }
  }

 private:
  // Trial::entry without its look-up, which would thin the contention out.
  template <class Entry>
  Entry entry(Entry Module::* member) const {
    trial_.note_served(trial_.own<Module>().*member != nullptr);
    return table_.*member;
  }

  Trial& trial_;
  const Module& table_;
  systole_mca_ctx_t* view_;
  systole_mca_remote_t place_;
  size_t size_;
};

// Collective. Each PE works on a word of its own on another. `steps` returns what it leaves there.
void on_each_word(Trial& trial, const std::function<uint64_t(const Word&, size_t)>& steps) {
  const Context context;
  each_round(trial, 64, [&](uint8_t* arena, int distance) {
    Bytes wanted = pattern(64, 0);
    std::memcpy(arena, wanted.data(), wanted.size());
    for (const auto& [offset, size] : {std::pair<size_t, size_t>{8, 8}, {24, 4}, {36, 4}}) {
      std::memset(arena + offset, 0, size);
      trial.sync();
      const uint64_t last =
          steps(Word(trial, context, arena + offset, size, trial.right(distance)), size);
      context.quiet();
      trial.sync();
      store(&wanted[offset], last, size);
      trial.require_bytes(arena, wanted, "around a word of ", size, " bytes at ", offset);
    }
  });
}

void fetching(Trial& trial) {
  on_each_word(trial, [&](const Word& word, size_t size) {
    uint64_t model = 0;
    for (const uint64_t value : kValues) {
      for (const Update& update : kUpdates) {
        const uint64_t operand = update.apply == kSwap.apply ? ~value >> 1U : value;
        const uint64_t old = word.fetching(update, operand);
        trial.require(old == model, update.name, " on ", size, " bytes returns ", old, ", not ",
                      model);
        model = word.cut(update.apply(model, operand));
        const uint64_t now = word.fetch();
        trial.require(now == model, "after ", update.name, " of ", word.cut(operand), " on ", old,
                      ", fetch on ", size, " bytes returns ", now, ", not ", model);
      }
    }
    return model;
  });
}

void plain(Trial& trial) {
  on_each_word(trial, [&](const Word& word, size_t size) {
    for (const Update& update : kUpdates) {
      word.fetching(kSwap, kValues.front());
      word.plain(update, kValues.back());
      shmem_quiet();
      const uint64_t model = word.cut(update.apply(kValues.front(), kValues.back()));
      const uint64_t now = word.fetching(kSwap, 0);
      trial.require(now == model, update.plain_name, " on ", size, " bytes leaves ", now, ", not ",
                    model);
    }
    return uint64_t{0};
  });
}

void compare_swap(Trial& trial) {
  on_each_word(trial, [&](const Word& word, size_t size) {
    uint64_t model = 0;
    for (const uint64_t value : kValues) {
      // The first two miss by the lowest and the highest bit.
      for (const uint64_t miss : {uint64_t{1}, uint64_t{1} << (8 * size - 1), uint64_t{0}}) {
        const uint64_t old = word.cswap(model ^ miss, value);
        trial.require(old == model, "cswap on ", size, " bytes returns ", old, ", not ", model);
      }
      model = word.cut(value);
    }
    return model;
  });
}

void fetch_nbi(Trial& trial) {
  constexpr size_t kResultAt = 8;
  on_each_word(trial, [&](const Word& word, size_t size) {
    uint64_t model = 0;
    size_t calls = 0;
    const auto fetches_model = [&](const char* name, systole_atomic_op_t op, uint64_t value,
                                   uint64_t expected = 0) {
      Bytes found = pattern(3 * kResultAt, ++calls);
      Bytes wanted = found;
      store(&wanted[kResultAt], model, size);
      word.fetch_nbi(op, &found[kResultAt], value, expected);
      Context().quiet(calls % 2 == 0 ? word.pe() : -1);
      trial.require_bytes(found.data(), wanted, "after quiet, a nonblocking ", name, " has its ",
                          size, " bytes of result at byte ", kResultAt);
    };
    for (const uint64_t value : kValues) {
      for (const Update& update : kUpdates) {
        const uint64_t operand = update.op == SYSTOLE_ATOMIC_SWAP ? ~value >> 1U : value;
        fetches_model(update.name, update.op, operand);
        model = word.cut(update.apply(model, operand));
      }
      fetches_model("cswap", SYSTOLE_ATOMIC_CSWAP, value, model ^ uint64_t{1} << (8 * size - 1));
      fetches_model("fetch", SYSTOLE_ATOMIC_FETCH, 0);
      fetches_model("cswap", SYSTOLE_ATOMIC_CSWAP, value, model);
      model = word.cut(value);
    }
    return model;
  });
}

// Collective. All PEs draw tickets from a counter on PE 0, many at once and one by a blocking call.
template <class Ticket>
void draw_tickets(Trial& trial, const Context& context) {
  static Ticket next;  // symmetric
  next = 0;
  trial.sync();
  const Word word(trial, context, &next, sizeof next, 0);
  std::array<Ticket, 100> tickets{};
  uint64_t drawn = 0;
  uint64_t total = 0;
  for (const double end = seconds_now() + kContention / 4; drawn < 500 || seconds_now() < end;) {
    for (Ticket& ticket : tickets) word.fetch_nbi(SYSTOLE_ATOMIC_ADD, &ticket, 1);
    total += word.fetching(kAdd, 1);
    context.quiet();
    total = std::accumulate(tickets.begin(), tickets.end(), total);
    drawn += tickets.size() + 1;
  }
  drawn = trial.sum(drawn);
  total = trial.sum(total);
  trial.require(trial.me != 0 || next == drawn, "lost update: nonblocking adds on ", sizeof next,
                " bytes left ", next, ", not ", drawn);
  trial.require(trial.me != 0 || total == drawn * (drawn - 1) / 2, "of ", drawn,
                " nonblocking adds on ", sizeof next,
                " bytes, not each fetched a value of its own");
}

void fetch_nbi_race(Trial& trial) {
  for (const Context& context : {Context(), Context(SHMEM_CTX_PRIVATE)}) {
    draw_tickets<uint32_t>(trial, context);
    draw_tickets<uint64_t>(trial, context);
  }
}

// Words on PE 0 that all contenders update at once, each in its own way.
class Contest {
 public:
  explicit Contest(Trial& trial) : trial_(trial) {
    words = {};
    trial.sync();
  }

  // Until the time is up. Each contender has a number of its own, below 32.
  void contend(const Context& context, int number) {
    const uint64_t bit = uint64_t{1} << number;
    const double end = seconds_now() + kContention;
    for (int round = 0; round < 50 || round % 16 != 0 || seconds_now() < end; ++round) {
      const size_t half = round % 2;
      const auto word = [&](Use use) { return at(context, use, half); };
      // Relaxed throughout: the totals are read once the threads are joined.
      const auto count = [&](Use use, uint64_t amount) {
        totals_.at(half).at(use).fetch_add(amount, std::memory_order_relaxed);
      };

      word(kFetchAdded).fetching(kAdd, 1);
      count(kFetchAdded, 1);
      word(kAdded).plain(kAdd, 1);
      count(kAdded, 1);
      const uint64_t seen = word(kCompared).fetch();
      count(kCompared, word(kCompared).cswap(seen, seen + 1) == seen ? 1 : 0);
      // Whatever one swap puts in, just one other takes out.
      const uint64_t token = round * 32 + number;
      count(kSwapped, token - word(kSwapped).fetching(kSwap, token));

      // Different operations share an atomicity domain, and a direct module shares the CPU's.
      word(kMixed).fetching(kAdd, 1);
      word(kMixed).plain(kAdd, 1);
      word(kMixed).fetching(kXor, 0);
      word(kMixed).cswap(UINT32_MAX, 0);
      half == 0 ? shmem_uint64_atomic_inc(&words.wide.at(kMixed), 0)
                : shmem_uint32_atomic_inc(&words.narrow.at(kMixed), 0);
      count(kMixed, 3);

      flip_own_bit(context, word(kBits), bit, round / 2 % 2 == 0);
    }
    context.quiet();
    shmem_quiet();
  }

  // Collective.
  void judge() {
    const std::array<const char*, kBits> names = {"fadd", "add", "cswap", "swap",
                                                  "a mix of operations"};
    for (size_t half = 0; half < 2; ++half) {
      for (size_t use = 0; use < kBits; ++use) {
        const uint64_t total = trial_.sum(totals_.at(half).at(use));
        const uint64_t wanted = half == 0 ? total : total & UINT32_MAX;
        const uint64_t found = half == 0 ? words.wide.at(use) : words.narrow.at(use);
        trial_.require(trial_.me != 0 || found == wanted, "lost update: ", names.at(use), " on ",
                       half == 0 ? 8 : 4, " bytes left ", found, ", not ", wanted);
      }
    }
  }

 private:
  enum Use { kFetchAdded, kAdded, kCompared, kSwapped, kMixed, kBits, kUses };
  struct Words {
    std::array<uint64_t, kUses> wide;
    std::array<uint32_t, kUses> narrow;
  };
  static inline Words words;  // symmetric

  Word at(const Context& context, Use use, size_t half) const {
    return half == 0 ? Word(trial_, context, &words.wide.at(use), 8, 0)
                     : Word(trial_, context, &words.narrow.at(use), 4, 0);
  }

  // Nobody else changes this bit, unless by writing back a stale word.
  void flip_own_bit(const Context& context, const Word& word, uint64_t bit, bool fetches) const {
    bool is_up = false;
    for (const Update& update : {kOr, kXor, kXor, kAnd}) {
      const uint64_t value = update.apply == kAnd.apply ? ~bit : bit;
      if (fetches) {
        trial_.require(((word.fetching(update, value) & bit) != 0) == is_up,
                       "lost update: another's bitwise operation undid this one's");
      } else {
        word.plain(update, value);
        context.fence();
      }
      is_up = !is_up;
    }
    if (!fetches) context.quiet(0);
  }

  Trial& trial_;
  std::array<std::array<std::atomic<uint64_t>, kBits>, 2> totals_{};
};

void no_lost_update(Trial& trial) {
  Contest contest(trial);
  contest.contend(Context(), trial.me);
  contest.judge();
}

void threads(Trial& trial) {
  Contest contest(trial);
  trial.in_threads([&](int thread) {
    const int number = trial.me * Trial::kThreads + thread;
    contest.contend(Context(), number);
    contest.contend(Context(SHMEM_CTX_PRIVATE), number);
  });
  contest.judge();
}

alignas(128) uint64_t counter;  // symmetric

void quiet_on(Trial& trial, const Context& context) {
  for (const Update& update : kUpdates) {
    for (const bool one_pe : {false, true}) {
      counter = kValues.front();
      trial.act_then_verify(
          [&](int target) {
            Word(trial, context, &counter, 8, target).plain(update, kValues.back());
            context.quiet(one_pe ? target : -1);
          },
          [&](int origin) {
            trial.require(peek(counter) == update.apply(kValues.front(), kValues.back()), "PE ",
                          origin, "'s quiet has returned, but its ", update.plain_name,
                          " is not here");
          });
    }
  }
}

void quiet(Trial& trial) { quiet_on(trial, Context()); }

void contexts(Trial& trial) {
  for (const long options : kContextOptions) quiet_on(trial, Context(options));
}

void fence(Trial& trial) {
  alignas(128) static uint64_t flag;  // symmetric
  const Context context;
  const int pe = trial.right();
  counter = flag = 0;
  for (uint64_t round = 1; round <= 30; ++round) {
    const Bytes data = pattern(round % 3 == 0 ? 100'000 : 8, round);
    trial.sync();
    shmem_putmem(global_arena.data(), data.data(), data.size(), pe);
    Word(trial, context, &counter, 8, pe).plain(kAdd, 1);
    context.fence();
    Word(trial, context, &flag, 8, pe).plain(kSwap, round);
    trial.wait([&] { return peek(flag) == round; });
    trial.require(peek(counter) == round, "a set has overtaken the add before its fence");
    trial.require_bytes(global_arena.data(), data, "a set has overtaken the put before its fence");
  }
}

constexpr Rule kRules[] = {
    {"fetching", "fetching operations return the old value, and change only their word", fetching},
    {"plain", "set, add and the bitwise updates leave the right value", plain},
    {"compare_swap", "cswap writes only when every bit matches", compare_swap},
    {"no_lost_update", "operations from all PEs on one word are atomic with each other",
     no_lost_update},
    {"fetch_nbi", "a nonblocking operation has stored just its old value after quiet", fetch_nbi},
    {"fetch_nbi_race", "nonblocking operations are atomic with each other and with blocking ones",
     fetch_nbi_race},
    {"quiet", "quiet returns only when earlier updates are in their targets' memory", quiet},
    {"fence", "an update arrives without a quiet, and after all that came before a fence", fence},
    {"contexts", "quiet completes the updates of a context, whatever its options", contexts},
    {"threads", "no update is lost between threads, on one context or on their own", threads,
     true}};

}  // namespace atomic
}  // namespace

constexpr std::span<const Rule> kAtomicRules = atomic::kRules;

}  // namespace systole::check
