// boot/pmix: a job that mpirun, prterun or srun started.
#include <systole/mca/boot.h>

#include <cstdio>
#include <thread>

#include <systole/mca/support/launcher.hpp>
#include <systole/mca/support/sigterm.hpp>
#include "oob_gathers.hpp"
#include "poller.hpp"
#include "rounds.hpp"
#include "settings.hpp"

extern "C" {
SYSTOLE_EXPORT const void* mca_impl_settings = nullptr;
}

namespace pmix {
namespace {

// From the first init to the end of the process. A launcher takes PMIx_Finalize for the process's
// last word, while the program may yet init again, or start MPI.
struct Session {
  Client client;
  std::vector<int> hosts = client.hosts();
  Rounds rounds{client, hosts};
  Ending ending{client};
  Departures departures{client};
  Poller poller{client, ending, departures};
  OobGathers gathers{client};
  pid_t process = getpid();
  bool in_job = false;
  uint32_t barriers = 0;
  std::optional<FlushOnSigterm> flush_on_sigterm;
  int (*flush_streams)(int) = services->flush_streams;
};

Session* session = nullptr;

template <class Step>
auto or_fatal(const Step& step) noexcept {
  try {
    return step();
  } catch (const std::exception& error) {
    fatal(error.what());
  }
}

// Nobody is left to end this process, or to pass a claim on.
void on_lost_server() {
  if (!session->ending.status()) {
    dprintf(STDERR_FILENO, "systole: error on PE %d: the launcher's PMIx server is gone\n",
            session->client.pe());
  }
  _exit(session->ending.status().value_or(1));
}

const char* enable() {
  try {
    if (session == nullptr) {
      session = new Session;
      session->client.on_lost_server(on_lost_server);
      session->ending.publish_token();
      launcher::own_pmix_identity();
      if (session->client.n_pes() > 1) launcher::write_stdout_by_lines();
    }
    const auto& settings = *static_cast<const Settings*>(mca_impl_settings);
    const std::chrono::milliseconds patience(settings.patience_ms);
    session->rounds.begin({.collect = settings.collect != 0,
                           .peer_timeout = std::chrono::seconds(services->job->peer_timeout)});
    session->departures.begin(patience);
    session->gathers.begin();
    session->in_job = true;
    session->barriers = 0;
    session->flush_on_sigterm.emplace();
    return nullptr;
  } catch (const std::exception& error) {
    return lasting(error.what());
  }
}

// After the program's exit handlers, which may finalize MPI or call the library.
[[gnu::destructor]] void at_unload() {
  if (session == nullptr || session->process != getpid()) return;
  if (session->in_job) services->before_unload();
  if (session->ending.status()) {
    session->flush_streams(0);
    session->ending.finish();
  } else if (!session->in_job) {
    try {
      session->rounds.announce_exit();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then there is nobody to tell
    }
    session->client.disconnect();
  }
}

void between_naps() {
  services->still_waiting();
  session->poller.poll(Poller::For::kEnding);
  // Someone else reports why, so this only exits.
  if (session->ending.status()) throw Error("the job has ended");
}

void fence() {
  session->rounds.fence([] {
    between_naps();
    return false;
  });
}

// A host's PMIx server goes with its last PE, and the other hosts could then read nothing from it.
// So between hosts this is a barrier over the channels.
void leave() {
  const auto meanwhile = [since = Clock::now()] {
    between_naps();
    session->departures.leaving(since);
    return services->progress() != 0;
  };
  const auto barrier = [&](Clock::time_point deadline) {
    const uint32_t number = session->barriers++;
    const Clock::time_point sleep_from = Clock::now() + std::chrono::milliseconds(2);
    while (services->all_have_met(number) == 0 && Clock::now() < deadline) {
      if (meanwhile()) continue;
      Clock::now() < sleep_from ? std::this_thread::yield()
                                : std::this_thread::sleep_for(kShortNap);
    }
  };
  if (session->client.on_one_host()) {
    session->rounds.leave(meanwhile);
  } else {
    session->rounds.announce_leave();
    barrier(Clock::time_point::max());
    // A connection that closes can lose its last packet. So all stay until the others are through
    // the first barrier, and none depends on the second.
    barrier(Clock::now() + std::chrono::seconds(1));
  }
  session->poller.settle();
  session->departures.end();
}

void put(const char* key, const void* value, size_t bytes) {
  or_fatal([&] { session->rounds.put(key, {static_cast<const char*>(value), bytes}); });
}

long get(int pe, const char* key, void* value, size_t capacity) {
  const auto found = or_fatal([&] { return session->rounds.get(pe, key); });
  if (!found) return -1;
  found->copy(static_cast<char*>(value), capacity);
  return static_cast<long>(found->size());
}

int ending(int* status) {
  const std::optional<int> found = session->ending.status();
  *status = found.value_or(0);
  return found ? 1 : 0;
}

// The runtime asks only in a wait that has lasted, so a busy job never polls the launcher.
int any_departed() {
  or_fatal([] { session->poller.poll(Poller::For::kDepartures); });
  return session->departures.any() ? 1 : 0;
}

long heard(uint64_t topic, int pe, char* text) {
  const std::optional<std::string> found = session->gathers.contribution(topic, pe);
  return found ? static_cast<long>(found->copy(text, SYSTOLE_BOOT_ANSWER_BYTES)) : -1;
}

constexpr systole_boot_module_t kModule = {
    .base = {.version = SYSTOLE_BOOT_VERSION, .flags = SYSTOLE_MCA_COMPLETE, .enable = enable},
    .pe = [] { return session->client.pe(); },
    .n_pes = [] { return session->client.n_pes(); },
    .is_local = [](int pe) { return session->client.is_local(pe) ? 1 : 0; },
    .host_of = [](int pe) { return session->hosts[static_cast<size_t>(pe)]; },
    .put = put,
    .fence = [] { or_fatal(fence); },
    .get = get,
    .leave = [] { or_fatal(leave); },
    .abort = [](int status) { return session->ending.claim(status) ? 1 : 0; },
    .ending = ending,
    .any_departed = any_departed,
    .set_idle = [](uint64_t stamp) { or_fatal([&] { session->departures.set_idle(stamp); }); },
    .state = [](int pe, uint64_t* stamp) { return session->departures.state(pe, stamp); },
    .before_exit = [] { session->ending.finish(); },
    .call_roll = [](uint64_t topic) { return session->gathers.offer_root(topic) ? 1 : 0; },
    .chair = [](uint64_t topic) { return session->gathers.root(topic); },
    .answer = [](uint64_t topic, const char* text,
                 size_t bytes) { session->gathers.contribute(topic, {text, bytes}); },
    .heard = heard,
    .allows_thread = [] { return 1; }};

void finalize() {
  if (session == nullptr) return;
  session->flush_on_sigterm.reset();
  session->in_job = false;
}

}  // namespace

extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_impl_boot = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .init = keep_services,
    .query = [](int*, const char**) { return &kModule.base; },
    .finalize = finalize};

}  // namespace pmix
