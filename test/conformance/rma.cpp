// The rules of the rma framework.
#include <systole/mca/atomic.h>

#include "test/conformance/contexts.hpp"

namespace systole::check {
namespace {
namespace rma {

using Module = systole_rma_module_t;
using Put = decltype(&Module::put);
using Get = decltype(&Module::get);

// On both sides of the sizes at which transports tend to change their method.
constexpr std::array<size_t, 12> kSizes = {1, 2, 3, 4, 7, 8, 9, 64, 1000, 4097, 70001, 1048579};
constexpr size_t kGap = 5;
constexpr size_t kSpan = 1'200'000;

alignas(128) uint64_t flag;  // symmetric

// Pieces of every size, at odd offsets, with gaps that nothing may touch.
void each_piece(const std::function<void(size_t offset, size_t bytes)>& visit) {
  size_t offset = 0;
  for (const size_t bytes : kSizes) {
    visit(offset += kGap, bytes);
    offset += bytes;
  }
}

Bytes pieces_of(int pe) {
  Bytes image(kSpan);
  each_piece([&](size_t offset, size_t bytes) {
    std::memcpy(&image[offset], pattern(bytes, pe + offset).data(), bytes);
  });
  return image;
}

// The optional entry, or else its blocking twin.
template <class Member>
auto entry_or(Trial& trial, Member wanted, Member twin, int pe) {
  const auto found = trial.entry(wanted, pe);
  return found != nullptr ? found : trial.entry(twin, pe);
}

template <Put kPut, bool kReusesSource>
void put_pieces(Trial& trial) {
  const Context context;
  each_round(trial, kSpan, [&](uint8_t* arena, int distance) {
    const int pe = trial.right(distance);
    Bytes source = pieces_of(trial.me);
    const auto put = entry_or(trial, kPut, &Module::put, pe);
    each_piece([&](size_t offset, size_t bytes) {
      put(context.view(), trial.remote(arena + offset, pe), &source[offset], bytes);
      if (kReusesSource) std::memset(&source[offset], 0xff, bytes);
    });
    context.quiet();
    trial.sync();
    trial.require_bytes(arena, pieces_of(trial.left(distance)), "puts from PE ",
                        trial.left(distance));
  });
}

template <Get kGet>
void get_pieces(Trial& trial) {
  const Context context;
  each_round(trial, kSpan, [&](uint8_t* arena, int distance) {
    const int pe = trial.right(distance);
    // Its gaps differ from the destination's, so a get that takes too much shows.
    std::memcpy(arena, pattern(kSpan, trial.me).data(), kSpan);
    trial.sync();
    const Bytes theirs = pattern(kSpan, pe);
    Bytes wanted(kSpan);
    Bytes found(kSpan);
    const auto get = entry_or(trial, kGet, &Module::get, pe);
    each_piece([&](size_t offset, size_t bytes) {
      std::memcpy(&wanted[offset], &theirs[offset], bytes);
      get(context.view(), &found[offset], trial.remote(arena + offset, pe), bytes);
      trial.require(
          kGet != &Module::get || std::memcmp(&found[offset], &wanted[offset], bytes) == 0,
          "a get of ", bytes, " bytes from PE ", pe, " returned without the right data");
    });
    context.quiet();
    trial.require_bytes(found.data(), wanted, "gets from PE ", pe);
  });
}

void blocks(Trial& trial) {
  constexpr size_t kHalf = 100'000;
  const Context context;
  for (const systole_rma_blocks_t shape : {systole_rma_blocks_t{8, 500, 24, 16},
                                           {3, 7, 3, 11},
                                           {9000, 5, 9100, 19000},
                                           {5, 1, 0, 0}}) {
    const auto scattered = [&](int pe) {
      const Bytes source = pattern(kHalf, pe);
      Bytes image(kHalf);
      for (size_t i = 0; i < shape.count; ++i)
        std::memcpy(&image[i * shape.dest_pitch], &source[i * shape.source_pitch], shape.bytes);
      return image;
    };
    each_round(trial, 2 * kHalf, [&](uint8_t* arena, int distance) {
      const int pe = trial.right(distance);
      Bytes local = pattern(kHalf, trial.me);
      std::memcpy(arena + kHalf, local.data(), kHalf);
      const auto put = trial.entry(&Module::put_blocks, pe);
      if (put != nullptr) put(context.view(), trial.remote(arena, pe), local.data(), &shape);
      local.assign(kHalf, 0);
      context.quiet();
      const int from = trial.left(distance);
      if (trial.gather(put != nullptr ? 1 : 0)[from] != 0)
        trial.require_bytes(arena, scattered(from), "put_blocks from PE ", from);
      if (const auto get = trial.entry(&Module::get_blocks, pe)) {
        get(context.view(), local.data(), trial.remote(arena + kHalf, pe), &shape);
        trial.require_bytes(local.data(), scattered(pe), "get_blocks from PE ", pe);
      }
    });
  }
}

void quiet_on(Trial& trial, const Context& context, size_t bytes) {
  size_t seed = 0;
  for (const Put put : {&Module::put, &Module::put_nbi}) {
    for (const bool one_pe : {false, true}) {
      const Bytes data = pattern(bytes, ++seed);
      std::memset(global_arena.data(), 0, bytes);
      trial.act_then_verify(
          [&](int target) {
            entry_or(trial, put, &Module::put, target)(
                context.view(), trial.remote(global_arena.data(), target), data.data(), bytes);
            context.quiet(one_pe ? target : -1);
          },
          [&](int origin) {
            trial.require_bytes(global_arena.data(), data, "PE ", origin, "'s quiet",
                                one_pe ? " for this PE" : "", " has returned, but in its ",
                                put == &Module::put ? "put" : "put_nbi");
          });
    }
  }
}

void quiet(Trial& trial) {
  trial.note_served(trial.own<Module>().ordering.quiet != nullptr);
  for (const size_t bytes : {8, 4097, 1048579}) quiet_on(trial, Context(), bytes);
}

void contexts(Trial& trial) {
  trial.note_served(trial.own<Module>().ordering.ctx_create != nullptr);
  const Context bystander(0);
  for (const long options : kContextOptions) quiet_on(trial, Context(options), 1000);
}

// Collective. In each round a PE sends its right neighbour data and then raises its flag to the
// round's number. Whoever sees the flag must see the data.
void data_then_flag(Trial& trial, std::initializer_list<size_t> sizes,
                    const std::function<void(const Bytes& data, const uint64_t& round)>& send) {
  flag = 0;
  uint64_t round = 0;
  for (int repeat = 0; repeat < 8; ++repeat) {
    for (const size_t bytes : sizes) {
      const Bytes data = pattern(bytes, ++round);
      trial.sync();
      send(data, round);
      trial.wait([&] { return peek(flag) == round; });
      trial.require_bytes(global_arena.data(), data, "the flag from PE ", trial.left(),
                          " is here before the data");
      trial.sync();
      shmem_quiet();
    }
  }
}

void raise_flag(Trial& trial, const uint64_t& round) {
  trial.entry(&Module::put, trial.right())(Context().view(), trial.remote(&flag, trial.right()),
                                           &round, sizeof round);
}

void delivery(Trial& trial) {
  data_then_flag(trial, {0},
                 [&](const Bytes&, const uint64_t& round) { raise_flag(trial, round); });
}

void fence(Trial& trial) {
  trial.note_served(trial.own<Module>().ordering.fence != nullptr);
  const Context context;
  for (const Put put : {&Module::put, &Module::put_nbi}) {
    data_then_flag(trial, {8, 4097, 300'001}, [&](const Bytes& data, const uint64_t& round) {
      entry_or(trial, put, &Module::put, trial.right())(
          context.view(), trial.remote(global_arena.data(), trial.right()), data.data(),
          data.size());
      context.fence();
      raise_flag(trial, round);
    });
  }
}

void put_signal(Trial& trial, const Bytes& data, const systole_rma_signal_t& update) {
  const int pe = update.word.pe;
  const auto call = trial.entry(&Module::put_signal, pe);
  const auto* atomics =
      static_cast<const systole_mca_module_t*>(trial.services->table("atomic", 0));
  if (call != nullptr && (update.add == 0 || (atomics->flags & SYSTOLE_MCA_DIRECT) != 0)) {
    call(Context().view(), trial.remote(global_arena.data(), pe), data.data(), data.size(),
         &update);
  } else {
    shmem_putmem_signal(global_arena.data(), data.data(), data.size(), &flag, update.value,
                        update.add != 0 ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET, pe);
  }
}

// The blocking form stands in where the module has no such entry, or declines.
void put_signal_nbi(Trial& trial, const Bytes& data, const systole_rma_signal_t& update) {
  const int pe = update.word.pe;
  const auto call = trial.entry(&Module::put_signal_nbi, pe);
  if (call == nullptr || call(Context().view(), trial.remote(global_arena.data(), pe), data.data(),
                              data.size(), &update) == 0) {
    put_signal(trial, data, update);
  }
}

constexpr std::initializer_list<size_t> kSignalledSizes = {0, 8, 4097, 300'001};

template <auto kSend>
void signal(Trial& trial) {
  for (const int add : {0, 1}) {
    data_then_flag(trial, kSignalledSizes, [&](const Bytes& data, const uint64_t& round) {
      kSend(trial, data, {trial.remote(&flag, trial.right()), add != 0 ? 1 : round, add});
    });
  }
}

// The signal is an add, so that a module that declines after doing the work is caught.
void signal_quiet(Trial& trial) {
  for (const size_t bytes : kSignalledSizes) {
    for (const bool one_pe : {false, true}) {
      const Bytes data = pattern(bytes, bytes);
      std::memset(global_arena.data(), 0, bytes);
      flag = 0;
      trial.act_then_verify(
          [&](int target) {
            put_signal_nbi(trial, data, {trial.remote(&flag, target), 1, 1});
            Context().quiet(one_pe ? target : -1);
          },
          [&](int origin) {
            trial.require(peek(flag) == 1, "PE ", origin, "'s quiet has returned, and its signal",
                          " has been added ", peek(flag), " times");
            trial.require_bytes(global_arena.data(), data, "PE ", origin,
                                "'s quiet has returned, but in its put_signal_nbi");
          });
    }
  }
}

void mapping(Trial& trial) {
  each_round(trial, 64, [&](uint8_t* arena, int distance) {
    const int pe = trial.right(distance);
    const auto map = trial.entry(&Module::map, pe);
    const bool is_mapped = map != nullptr && map(pe, 0) != nullptr;
    for (int i = 0; map != nullptr && trial.services->segment(i) != nullptr; ++i) {
      trial.require((map(pe, i) != nullptr) == is_mapped, "only some of PE ", pe,
                    "'s segments are mapped");
    }
    const systole_mca_remote_t place = trial.remote(arena, pe);
    if (is_mapped) {
      std::memcpy(static_cast<char*>(map(pe, place.segment)) + place.offset,
                  pattern(64, trial.me).data(), 64);
    }
    shmem_quiet();
    const int from = trial.left(distance);
    if (trial.gather(is_mapped ? 1 : 0)[from] != 0)
      trial.require_bytes(arena, pattern(64, from), "stores through PE ", from, "'s mapping");
  });
}

void threads(Trial& trial) {
  const int pe = trial.right();
  const auto put = trial.entry(&Module::put, pe);
  const auto get = trial.entry(&Module::get, pe);
  trial.in_threads([&](int thread) {
    const systole_mca_remote_t place = trial.remote(&global_arena.at(thread * kSpan / 2), pe);
    const Context shared;
    const Context own(SHMEM_CTX_PRIVATE);
    for (size_t round = 0; round < 100; ++round) {
      const Context& context = round % 3 == 0 ? own : shared;
      const Bytes data = pattern(kSizes.at(round % (kSizes.size() - 1)), round + thread);
      Bytes found(data.size());
      put(context.view(), place, data.data(), data.size());
      context.quiet();
      get(context.view(), found.data(), place, found.size());
      trial.require_bytes(found.data(), data, "thread ", thread, " reading back its put");
    }
  });
}

constexpr Rule kRules[] = {
    {"put", "a put writes just its bytes, at any size, alignment and PE",
     put_pieces<&Module::put, false>},
    {"put_source", "a put's source may be reused once it returns", put_pieces<&Module::put, true>},
    {"get", "a get returns with just its bytes in place", get_pieces<&Module::get>},
    {"put_nbi", "nonblocking puts are complete after quiet", put_pieces<&Module::put_nbi, false>},
    {"get_nbi", "nonblocking gets are complete after quiet", get_pieces<&Module::get_nbi>},
    {"blocks", "strided transfers move their blocks and leave the gaps", blocks},
    {"quiet", "quiet returns only when earlier puts are in their targets' memory", quiet},
    {"delivery", "a put arrives without a quiet, while both PEs make progress", delivery},
    {"fence", "a put after a fence does not overtake one before it", fence},
    {"signal", "a signal arrives after its data", signal<put_signal>},
    {"signal_nbi", "a nonblocking put's signal arrives after its data", signal<put_signal_nbi>},
    {"signal_quiet", "quiet completes a nonblocking put and its one signal", signal_quiet},
    {"map", "all of a PE's segments are mapped or none, and stores reach them", mapping},
    {"contexts", "quiet completes the puts of a context, whatever its options", contexts},
    {"threads", "threads may transfer at once, on one context or on their own", threads, true}};

}  // namespace rma
}  // namespace

constexpr std::span<const Rule> kRmaRules = rma::kRules;

}  // namespace systole::check
