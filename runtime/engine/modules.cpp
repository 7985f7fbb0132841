// The three function tables, and the life of the network that they share.
#include <dlfcn.h>

#include <systole/mca/support/blocks.hpp>

#include "access.hpp"
#include "ports.hpp"

namespace systole::engine {
namespace {

// Nothing here has a destructor: the implicit finalize comes after those of static objects.
Adapter* adapter = nullptr;
Ports* ports = nullptr;
int port_slot = 0;  // where contexts keep their port

struct Member {
  int slot;
  bool is_offered;
  bool is_enabled;
  bool polls;  // for all of them
};
std::array<Member, 3> members{};

Member& member(Framework framework) { return members.at(static_cast<size_t>(framework)); }

template <auto kFunction>
struct Guard;

template <class Result, class... Arguments, Result (*kFunction)(Arguments...)>
struct Guard<kFunction> {
  static Result call(Arguments... arguments) noexcept {
    return or_fatal([&] { return kFunction(arguments...); });
  }
};

// The function as C may call it.
template <auto kFunction>
constexpr auto guarded = &Guard<kFunction>::call;

// The network's library may be gone by the time of the implicit finalize.
[[gnu::destructor]] void at_unload() {
  if (ports != nullptr) services->before_unload();
}

// ---- What all three have ----

// The same on all PEs, wherever they have installed it.
std::string name_of_file() {
  Dl_info self{};
  dladdr(&port_slot, &self);
  const std::string_view path = self.dli_fname;
  return std::string(path.substr(path.rfind('/') + 1));
}

void warn_of_tcp() {
  static bool has_warned = false;
  if (ports->network.traits.medium == Medium::kBest || services->job->fabric == nullptr ||
      my_pe() != 0 || std::exchange(has_warned, true))
    return;
  services->warn(cat("this job communicates over TCP, although this host has the fabric device ",
                     services->job->fabric,
                     "; --mca base_verbose 1 shows the choice, and ucx_info -d and fi_info show "
                     "what UCX and libfabric can use")
                     .c_str());
}

template <Framework kFramework, void (*kSetUp)(Network&)>
const char* enable() {
  Member& self = member(kFramework);
  self.is_enabled = true;
  self.polls = ports == nullptr;
  if (self.polls) {
    port_slot = self.slot;
    adapter->start();
    ports = new Ports(*adapter, name_of_file());
    warn_of_tcp();
  }
  kSetUp(ports->network);
  if (self.polls && ports->network.traits.allows_thread)
    services->add_duty([] { return or_fatal([] { return ports->attend() ? 1 : 0; }); });
  return nullptr;
}

template <Framework kFramework>
int progress() {
  return member(kFramework).polls && ports->poll() ? 1 : 0;
}

template <Framework kFramework>
void finalize() {
  member(kFramework) = {};
  if (std::ranges::none_of(members, &Member::is_enabled)) delete std::exchange(ports, nullptr);
  if (std::ranges::none_of(members, &Member::is_offered)) delete std::exchange(adapter, nullptr);
}

int settled() { return ports->settle() ? 1 : 0; }

// ---- Contexts. Both rma and atomic have these, and the second call finds nothing to do. ----

Port& port_of(const systole_mca_ctx_t* ctx) { return *static_cast<Port*>(ctx->state[port_slot]); }

int create_context(systole_mca_ctx_t* ctx) {
  void*& port = ctx->state[port_slot];
  if (port == nullptr) port = &ports->lend(ctx->options);
  return 0;
}

void destroy_context(systole_mca_ctx_t* ctx) {
  if (void* port = std::exchange(ctx->state[port_slot], nullptr))
    ports->take_back(*static_cast<Port*>(port));
}

// Operations on mapped memory are the CPU's stores. Release orders them, and quiet also keeps
// later loads behind them, which takes the full fence.
void fence(systole_mca_ctx_t* ctx) {
  std::atomic_thread_fence(std::memory_order_release);
  const std::scoped_lock guard(port_of(ctx));
  port_of(ctx).fence();
}

void quiet(systole_mca_ctx_t* ctx, int pe) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::scoped_lock guard(port_of(ctx));
  port_of(ctx).quiet(pe);
}

constexpr systole_mca_ordering_t kOrdering = {guarded<create_context>, guarded<destroy_context>,
                                              guarded<fence>, guarded<quiet>};

// ---- rma ----

template <Wait kWait>
void rma_put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source, size_t bytes) {
  put(port_of(ctx), dest, {static_cast<const char*>(source), bytes}, kWait);
}

template <Wait kWait>
void rma_get(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes) {
  get(port_of(ctx), {static_cast<char*>(dest), bytes}, source, kWait);
}

// One round trip, where the runtime's own loop would make one for each block.
void get_blocks(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
                const systole_rma_blocks_t* blocks) {
  get_each_block<rma_get<Wait::kNo>>(ctx, dest, source, blocks);
  quiet(ctx, source.pe);
}

const systole_atomic_module_t& job_atomics() {
  return *static_cast<const systole_atomic_module_t*>(services->table("atomic", 0));
}

template <Wait kWait>
int try_put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                   size_t bytes, const systole_rma_signal_t* signal) {
  if (!Network::leads(ports->network.atomic, "atomic", 0) &&
      (ports->network.native_atomics || (job_atomics().base.flags & SYSTOLE_MCA_DIRECT) == 0)) {
    return 0;
  }
  put_signal(port_of(ctx), dest, {static_cast<const char*>(source), bytes}, *signal, kWait);
  return 1;
}

void rma_put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                    size_t bytes, const systole_rma_signal_t* signal) {
  if (try_put_signal<Wait::kYes>(ctx, dest, source, bytes, signal) != 0) return;
  if (bytes != 0) {
    rma_put<Wait::kYes>(ctx, dest, source, bytes);
    quiet(ctx, dest.pe);
  }
  const systole_atomic_module_t& atomics = job_atomics();
  if (const auto plain = signal->add != 0 ? atomics.add : atomics.set) {
    plain(ctx, signal->word, signal->value, sizeof signal->value);
  } else {
    (signal->add != 0 ? atomics.fadd : atomics.swap)(ctx, signal->word, signal->value,
                                                     sizeof signal->value);
  }
}

void set_up_rma(Network& network);

systole_rma_module_t rma_module = {
    .base = {.version = SYSTOLE_RMA_VERSION,
             .enable = guarded<enable<Framework::kRma, set_up_rma>>,
             .progress = guarded<progress<Framework::kRma>>},
    .ordering = kOrdering,
    .put = guarded<rma_put<Wait::kYes>>,
    .get = guarded<rma_get<Wait::kYes>>,
    // Not left to a lower module, whose stores would overtake what is gathered here.
    .map = [](int pe,
              int segment) { return pe == my_pe() ? services->segment(segment)->base : nullptr; },
    .put_nbi = guarded<rma_put<Wait::kNo>>,
    .get_nbi = guarded<rma_get<Wait::kNo>>,
    .put_blocks = guarded<put_each_block<rma_put<Wait::kYes>>>,
    .get_blocks = guarded<get_blocks>,
    .put_signal = guarded<rma_put_signal>,
    .put_signal_nbi = guarded<try_put_signal<Wait::kNo>>};

void set_up_rma(Network& network) {
  network.rma = &rma_module.base;
  network.native_rma = adapter->enable_rma();
}

// ---- atomic: all of the job's are executed by the target's CPU, or all are native ----

uint64_t fetch_word(systole_mca_ctx_t* ctx, systole_mca_remote_t word, const Amo& amo) {
  uint32_t narrow = 0;
  uint64_t wide = 0;
  atomic(port_of(ctx), word, amo, amo.size == 4 ? static_cast<void*>(&narrow) : &wide, Wait::kYes);
  return narrow | wide;
}

uint64_t fetch(systole_mca_ctx_t* ctx, systole_mca_remote_t word, size_t size) {
  return fetch_word(ctx, word, {SYSTOLE_ATOMIC_FETCH, size});
}

uint64_t cswap(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t expected, uint64_t value,
               size_t size) {
  return fetch_word(ctx, word, {SYSTOLE_ATOMIC_CSWAP, size, value, expected});
}

template <systole_atomic_op_t kOp>
uint64_t fetching(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value, size_t size) {
  return fetch_word(ctx, word, {kOp, size, value});
}

template <systole_atomic_op_t kOp>
void update(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value, size_t size) {
  atomic(port_of(ctx), word, {kOp, size, value}, nullptr, Wait::kNo);
}

void fetch_nbi(systole_mca_ctx_t* ctx, systole_atomic_op_t op, void* result,
               systole_mca_remote_t word, uint64_t expected, uint64_t value, size_t size) {
  atomic(port_of(ctx), word, {op, size, value, expected}, result, Wait::kNo);
}

void set_up_atomic(Network& network);

systole_atomic_module_t atomic_module = {
    .base = {.version = SYSTOLE_ATOMIC_VERSION,
             .enable = guarded<enable<Framework::kAtomic, set_up_atomic>>,
             .progress = guarded<progress<Framework::kAtomic>>},
    .ordering = kOrdering,
    .fetch = guarded<fetch>,
    .cswap = guarded<cswap>,
    .swap = guarded<fetching<SYSTOLE_ATOMIC_SWAP>>,
    .fadd = guarded<fetching<SYSTOLE_ATOMIC_ADD>>,
    .fetch_and = guarded<fetching<SYSTOLE_ATOMIC_AND>>,
    .fetch_or = guarded<fetching<SYSTOLE_ATOMIC_OR>>,
    .fetch_xor = guarded<fetching<SYSTOLE_ATOMIC_XOR>>,
    .set = guarded<update<SYSTOLE_ATOMIC_SWAP>>,
    .add = guarded<update<SYSTOLE_ATOMIC_ADD>>,
    .bit_and = guarded<update<SYSTOLE_ATOMIC_AND>>,
    .bit_or = guarded<update<SYSTOLE_ATOMIC_OR>>,
    .bit_xor = guarded<update<SYSTOLE_ATOMIC_XOR>>,
    .fetch_nbi = guarded<fetch_nbi>};

void set_up_atomic(Network& network) {
  adapter->enable_atomics();
  network.atomic = &atomic_module.base;
  network.native_atomics = adapter->wants_native_atomics();
  for (int pe = 0; pe < services->job->n_pes; ++pe) network.is_mapped.push_back(is_mapped(pe));
}

// ---- channel ----

void send(Request* request) {
  Port& port = ports->first();
  const std::scoped_lock guard(port);
  Link& link = port.link(request->peer);
  port.packets.send(link, *request);
  port.hurry(link);
}

void receive(Request* request) {
  Port& port = ports->first();
  const std::scoped_lock guard(port);
  if (Link* link = port.packets.receive(*request)) port.hurry(*link);
}

int probe(Request* request, int any_peer) {
  const std::scoped_lock guard(ports->first());
  return ports->first().packets.probe(*request, any_peer != 0) ? 1 : 0;
}

int cancel(Request* request) {
  const std::scoped_lock guard(ports->first());
  return ports->first().packets.cancel(*request) ? 1 : 0;
}

// A worker hears all peers at once. The other ports are polled too: a put that was gathered before
// a collective should not wait for the end of it.
int poll_peer(int /*peer*/) { return ports->poll() ? 1 : 0; }

void set_up_channel(Network& /*network*/) {}

systole_channel_module_t channel_module = {
    .base = {.version = SYSTOLE_CHANNEL_VERSION,
             .enable = guarded<enable<Framework::kChannel, set_up_channel>>,
             .progress = guarded<progress<Framework::kChannel>>},
    .send = guarded<send>,
    .recv = guarded<receive>,
    .poll = guarded<poll_peer>,
    .probe = guarded<probe>,
    .cancel = guarded<cancel>};

// ---- Components ----

template <Framework kFramework>
const systole_mca_module_t* query(int* priority, const char** reason) {
  try {
    if (adapter == nullptr) adapter = open_adapter().release();
  } catch (const std::exception& error) {
    *reason = lasting(error.what());
    return nullptr;
  }
  member(kFramework).is_offered = true;
  systole_mca_module_t& module = kFramework == Framework::kRma      ? rma_module.base
                                 : kFramework == Framework::kAtomic ? atomic_module.base
                                                                    : channel_module.base;
  const Traits traits = adapter->traits();
  if (traits.medium == Medium::kTcp && services->job->fabric_everywhere != 0)
    *priority -= kTcpPenalty;
  module.flags = SYSTOLE_MCA_COMPLETE;
  if (!traits.allows_thread || !traits.thread_serves) return &module;
  module.flags |= SYSTOLE_MCA_CONCURRENT;
  // Without the thread, a loop of inlined atomics would never let a peer's update in. And a
  // network card's atomics need not be atomic with the CPU's.
  if (kFramework == Framework::kAtomic && !adapter->wants_native_atomics())
    module.flags |= SYSTOLE_MCA_DIRECT;
  return &module;
}

template <Framework kFramework>
constexpr systole_mca_component_t kComponent = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .param_size = sizeof(systole_mca_param_t),
    .init =
        [](const systole_mca_services_t* given, int slot) {
          member(kFramework).slot = slot;
          return keep_services(given, slot);
        },
    .query = guarded<query<kFramework>>,
    .finalize = guarded<finalize<kFramework>>,
    .on_demand = 1,
    .settled = guarded<settled>};

}  // namespace

systole_mca_component_t component(Framework framework, const char* help, int priority,
                                  const systole_mca_param_t* params) {
  constexpr std::array kAll{kComponent<Framework::kRma>, kComponent<Framework::kAtomic>,
                            kComponent<Framework::kChannel>};
  systole_mca_component_t result = kAll.at(static_cast<size_t>(framework));
  result.help = help;
  result.priority = priority;
  result.params = params;
  return result;
}

void expect_receipt(int pe) {
  if (ports == nullptr) return;
  const std::scoped_lock guard(ports->first());
  ports->first().link(pe).unsettle();
}

}  // namespace systole::engine
