// What orders and completes operations: fence, quiet, barriers, signals, and sessions around them.
#define SYSTOLE_NO_GENERICS
#include <span>
#include <vector>

#include "fixture.hpp"

namespace {

constexpr size_t kMessage = 20'000;
Byte message[kMessage];

// The right neighbour reads the data as soon as the flag is up, so the flag must not overtake it.
void check_data_precedes_flag(const char* name, const Route& route,
                              const FunctionRef<void()>& order) {
  static long round, flag, read;
  std::vector<Byte> source(kMessage);
  for (int i = 0; i < 20; i++) {
    round++;
    write_stream(source.data(), kMessage, mix(round, me()));
    ROUTINE(putmem_nbi)(route, message, source.data(), kMessage);
    order();
    ROUTINE(long_atomic_set)(route, &flag, round);
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
    CHECK_THAT(holds_stream(message, kMessage, mix(round, left())), "%s, %s", name, route.name);
    route.quiet();
    shmem_long_atomic_set(&read, round, left());
    shmem_long_wait_until(&read, SHMEM_CMP_EQ, round);
  }
}

void pe_quiet(const Route& route) {
  route.has_context() ? shmem_ctx_pe_quiet(route.ctx, &route.pe, 1) : shmem_pe_quiet(&route.pe, 1);
}

// Two PEs each put, complete the put, and read what the other put. If neither sees the other's,
// a put was still in a store buffer. This is the one reordering that x86 shows too.
void check_completion_is_a_full_barrier(const char* name, shmem_team_t pair, const Route& route,
                                        const FunctionRef<void()>& complete) {
  constexpr size_t kRounds = 4000;
  struct alignas(64) Cell {
    int value, seen;
  };
  static Cell storage[kRounds];
  memset(storage, 0, sizeof storage);
  const std::span cells(storage, race_rounds(kRounds));
  for (Cell& cell : cells) {
    shmem_team_sync(pair);
    ROUTINE(int_p)(route, &cell.value, 1);
    complete();
    cell.seen = shmem_int_atomic_fetch(&cell.value, me());
  }
  shmem_team_sync(pair);
  size_t neither = 0;
  for (Cell& cell : cells) neither += cell.seen == 0 && shmem_int_g(&cell.seen, 1 - me()) == 0;
  CHECK_THAT(neither == 0, "%s, %s: %zu of %zu rounds", name, route.name, neither, cells.size());
  shmem_team_sync(pair);
}

void check_completion_between_two() {
  if (n_pes() < 2) return;
  shmem_team_t pair = split(SHMEM_TEAM_WORLD, 0, 1, 2);
  if (pair == SHMEM_TEAM_INVALID) return;
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  CHECK(shmem_team_create_ctx(pair, SHMEM_CTX_PRIVATE, &ctx) == 0);
  for (const Route& route : {Route{"no context", SHMEM_CTX_INVALID, 1 - me()},
                             Route{"a private context", ctx, 1 - me()}}) {
    check_completion_is_a_full_barrier("quiet", pair, route, [&] { route.quiet(); });
    check_completion_is_a_full_barrier("pe_quiet", pair, route, [&] { pe_quiet(route); });
  }
  shmem_ctx_destroy(ctx);
  shmem_team_destroy(pair);
}

void check_pe_quiet_completes_gets() {
  static int mine;
  mine = 100 + me();
  shmem_barrier_all();
  std::vector<int> pes(n_pes());
  std::vector<int> got(n_pes());
  for (int pe = 0; pe < n_pes(); pe++) {
    pes[pe] = pe;
    shmem_int_get_nbi(&got[pe], &mine, 1, pe);
  }
  shmem_pe_quiet(nullptr, 0);
  shmem_pe_quiet(pes.data(), pes.size());
  for (int pe = 0; pe < n_pes(); pe++) CHECK(got[pe] == 100 + pe);
}

// Sessions are hints: they may be started again, stopped twice, and change no result.
void check_sessions(const Route& route) {
  const shmem_ctx_session_config_t config{.total_ops = 3};
  shmem_ctx_session_start(route.ctx, SHMEM_CTX_SESSION_BATCH, &config, SHMEM_CTX_SESSION_TOTAL_OPS);
  check_data_precedes_flag("fence in a session", route, [&] { route.fence(); });
  shmem_ctx_session_start(route.ctx, 0, nullptr, 0);
  check_data_precedes_flag("quiet in a session", route, [&] { route.quiet(); });
  shmem_ctx_session_stop(route.ctx);
  shmem_ctx_session_stop(route.ctx);
}

void check_signals(const Route& route) {
  constexpr uint64_t kBig = 0x5'ffff'ffff;
  for (const Memory& memory : symmetric_memories<3 * sizeof(uint64_t)>()) {
    uint64_t* signal = reinterpret_cast<uint64_t*>(memory.base) + 1;
    signal[-1] = signal[0] = signal[1] = 7;
    shmem_sync_all();
    ROUTINE(signal_set)(route, signal, kBig + me());
    CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GT, 7) == kBig + left());
    shmem_sync_all();
    ROUTINE(signal_add)(route, signal, kBig);
    route.quiet();
    shmem_sync_all();
    CHECK(shmem_signal_fetch(signal) == 2 * kBig + left() && signal[-1] == 7 && signal[1] == 7);
  }
}

void check_contended_signal() {
  const uint64_t rounds = race_rounds(50'000);
  static uint64_t signal;
  shmem_sync_all();
  for (uint64_t round = 0; round < rounds; round++) {
    shmem_signal_add(&signal, 1, 0);
    shmem_putmem_signal(&message[me()], "x", 1, &signal, 2, SHMEM_SIGNAL_ADD, 0);
  }
  shmem_barrier_all();
  CHECK(shmem_signal_fetch(&signal) == (me() == 0 ? 3 * rounds * n_pes() : 0));
}

void check_destroying_a_context_completes() {
  static long received;
  for (long options : {0L, SHMEM_CTX_PRIVATE, SHMEM_CTX_SERIALIZED | SHMEM_CTX_NOSTORE}) {
    const long sent = 1 + options;
    shmem_ctx_t ctx = SHMEM_CTX_INVALID;
    CHECK(shmem_ctx_create(options, &ctx) == 0);
    shmem_ctx_long_put_nbi(ctx, &received, &sent, 1, right());
    shmem_ctx_destroy(ctx);
    shmem_sync_all();
    CHECK(received == sent);
    shmem_sync_all();
  }
}

// Each PE is late once, and every other must have waited for it.
void check_barrier(const char* name, const FunctionRef<void()>& barrier) {
  static int round, arrived;
  for (int late = 0; late < n_pes(); late++) {
    if (me() == late) be_late();
    shmem_int_atomic_set(&arrived, ++round, me());
    shmem_quiet();
    barrier();
    CHECK_THAT(shmem_int_atomic_fetch(&arrived, late) >= round, "%s", name);
  }
}

}  // namespace

int main() {
  shmem_init();
  // The specification makes these do nothing.
  shmem_ctx_fence(SHMEM_CTX_INVALID);
  shmem_ctx_quiet(SHMEM_CTX_INVALID);
  shmem_ctx_session_start(SHMEM_CTX_INVALID, 0, nullptr, 0);
  shmem_ctx_destroy(SHMEM_CTX_INVALID);

  for (const Route& route : routes()) {
    check_data_precedes_flag("fence", route, [&] { route.fence(); });
    check_data_precedes_flag("quiet", route, [&] { route.quiet(); });
    check_data_precedes_flag("pe_quiet", route, [&] { pe_quiet(route); });
    if (route.has_context()) check_sessions(route);
    check_signals(route);
  }
  check_completion_between_two();
  check_pe_quiet_completes_gets();
  check_contended_signal();
  check_destroying_a_context_completes();
  check_barrier("shmem_barrier_all", [] { shmem_barrier_all(); });
  check_barrier("shmem_sync_all", [] { shmem_sync_all(); });
  shmem_team_t everyone = second_world();
  check_barrier("shmem_team_sync", [&] { shmem_team_sync(everyone); });
  shmem_finalize();
  return checks_done();
}
