// boot/basic: a job that oshrun started on this host, or a program on its own.
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <systole/mca/boot.h>
#include <systole/private/launch.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>

#include <systole/mca/support/launcher.hpp>
#include "common.hpp"
#include "launcher_link.hpp"

namespace basic {
namespace {

// The block stays mapped: a program may init again, or fail after finalize.
systole_launch_job_t* job = nullptr;
int me = 0;
pid_t process = 0;
constinit LauncherLink oshrun;
struct sigaction old_end_action;

// Everything here is sequentially consistent: none of it is on a fast path.
template <class T>
std::atomic_ref<T> shared(T& field) {
  return std::atomic_ref<T>(field);
}

int n_pes() { return static_cast<int>(job->n_pes); }
systole_launch_pe_t& record(int pe) { return *systole_launch_pe_at(job, static_cast<size_t>(pe)); }
char* values(int pe) { return systole_launch_values(job, static_cast<size_t>(pe)); }

// ---- Joining ----

// Under another launcher, to go on would silently make N jobs of one PE.
std::string refuse_other_launchers() {
  if (launcher::is_child_of_pe()) return {};
  const std::string sign = launcher::sign_of_other_launcher();
  if (sign.empty()) return {};
  return cat("another launcher started this program (", sign,
             "); use oshrun, or a launcher with PMIx or PMI, such as mpirun or srun --mpi=pmix");
}

std::string start_alone() {
  void* block = mmap(nullptr, systole_launch_bytes(1), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return cat("mmap: ", std::strerror(errno));
  job = static_cast<systole_launch_job_t*>(block);
  job->n_pes = 1;
  return {};
}

std::string join(const char* path) {
  const char* rank = std::getenv(SYSTOLE_LAUNCH_ENV_PE);
  const long pe = rank != nullptr ? std::strtol(rank, nullptr, 10) : -1;
  systole::Fd fd;
  try {
    fd = oshrun.join(path, static_cast<int>(pe));
  } catch (const Error& error) {
    return error.what();
  }
  struct stat file{};
  fstat(fd.get(), &file);
  const auto size = static_cast<size_t>(file.st_size);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
  if (memory == MAP_FAILED) return cat("cannot map oshrun's memory, ", path);

  auto* block = static_cast<systole_launch_job_t*>(memory);
  if (block->magic != SYSTOLE_LAUNCH_MAGIC || size < systole_launch_bytes(block->n_pes) || pe < 0 ||
      pe >= block->n_pes) {
    munmap(memory, size);
    return cat(path, " and " SYSTOLE_LAUNCH_ENV_PE " are not from this version's oshrun");
  }
  job = block;
  me = static_cast<int>(pe);
  // A program that this PE runs is a job of its own.
  unsetenv(SYSTOLE_LAUNCH_ENV_JOB);
  unsetenv(SYSTOLE_LAUNCH_ENV_SOCKET);
  if (n_pes() > 1) launcher::write_stdout_by_lines();
  return {};
}

// ---- Ending ----

int ending(int* status) {
  const uint64_t word = shared(job->ending);
  *status = systole_launch_ending_status(word);
  return word != 0 ? 1 : 0;
}

int end_job(int status) {
  uint64_t none = 0;
  return shared(job->ending).compare_exchange_strong(none, systole_launch_ending(me, status)) ? 1
                                                                                              : 0;
}

// For a PE that is computing when the job ends. A forked child's buffers hold its parent's output.
void on_end_signal(int signal) {
  if (process == getpid() && services->flush_streams(signal) == 0) return;
  int status = 1;
  ending(&status);
  _exit(status);
}

systole_boot_state_t state(int pe, uint64_t* stamp) {
  *stamp = shared(record(pe).idle);
  if (shared(record(pe).exited) != 0) return SYSTOLE_BOOT_EXITED;
  return shared(record(pe).left) != 0 ? SYSTOLE_BOOT_LEFT : SYSTOLE_BOOT_RUNNING;
}

// ---- Barriers ----

void pass(systole_launch_barrier_t& barrier, bool leaving) {
  const uint32_t generation = shared(barrier.generation);
  if (++shared(barrier.arrived) == job->n_pes) {
    shared(barrier.arrived) = 0;
    for (int pe = 0; leaving && pe < n_pes(); ++pe) shared(record(pe).left) = 0;
    ++shared(barrier.generation);
    syscall(SYS_futex, &barrier.generation, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
    return;
  }
  const auto waiting = [&] { return shared(barrier.generation) == generation; };
  // The others are usually close behind, and waking from a sleep takes longer than they do.
  const int crowds = (n_pes() - 1) / SYSTOLE_MCA_FEW_PES + 1;
  for (int turn = 0; turn < 64 && crowds == 1 && waiting(); ++turn) sched_yield();
  while (waiting()) {
    services->still_waiting();
    if (leaving && services->progress() != 0) continue;
    // Many PEs that looked around as often as a few would keep the last from its CPU.
    const timespec nap{0,
                       std::min(crowds, 50) * (leaving && crowds == 1 ? 1'000'000L : 10'000'000L)};
    syscall(SYS_futex, &barrier.generation, FUTEX_WAIT, generation, &nap, nullptr, 0);

    if (int status = 0; ending(&status) != 0 && waiting()) services->exit_with_job(status);
    for (int pe = 0; shared(job->departures) != 0 && pe < n_pes(); ++pe) {
      uint64_t stamp = 0;
      const systole_boot_state_t found = state(pe, &stamp);
      if ((found == SYSTOLE_BOOT_EXITED || (found == SYSTOLE_BOOT_LEFT && !leaving)) && waiting()) {
        fatal("PE ", pe, " exited with status 0 while this PE waits for it to ",
              leaving ? "finalize" : "call shmem_init");
      }
    }
  }
}

void leave() {
  shared(record(me).left) = 1;
  ++shared(job->departures);
  pass(job->leave, true);
}

// ---- Keys ----

// Followed by the key, its NUL and the value.
struct Entry {
  uint32_t key_bytes;
  uint32_t value_bytes;
};

void put(const char* key, const void* value, size_t bytes) {
  const size_t used = record(me).value_bytes;
  const size_t key_bytes = std::strlen(key) + 1;
  const size_t total = sizeof(Entry) + key_bytes + bytes;
  if (total > SYSTOLE_LAUNCH_VALUE_BYTES - used) {
    fatal("no room for ", bytes, " bytes under the key ", key, ": a PE can publish ",
          SYSTOLE_LAUNCH_VALUE_BYTES, " in all");
  }
  const Entry entry{static_cast<uint32_t>(key_bytes), static_cast<uint32_t>(bytes)};
  char* at = values(me) + used;
  std::memcpy(at, &entry, sizeof entry);
  std::memcpy(at + sizeof entry, key, key_bytes);
  if (bytes != 0) std::memcpy(at + sizeof entry + key_bytes, value, bytes);
  shared(record(me).value_bytes) = used + total;
}

long get(int pe, const char* key, void* value, size_t capacity) {
  const char* at = values(pe);
  for (const char* end = at + shared(record(pe).value_bytes); at < end;) {
    Entry entry;
    std::memcpy(&entry, at, sizeof entry);
    const char* name = at + sizeof entry;
    if (std::strcmp(name, key) == 0) {
      const size_t bytes = std::min<size_t>(capacity, entry.value_bytes);
      if (bytes != 0) std::memcpy(value, name + entry.key_bytes, bytes);
      return entry.value_bytes;
    }
    at = name + entry.key_bytes + entry.value_bytes;
  }
  return -1;
}

// ---- Out-of-band gathers ----

// Returns the topic's root. If it has none, `candidate` becomes that, where there is room.
int elect_root(uint64_t topic, int candidate) {
  if (topic <= SYSTOLE_BOOT_LAST_REQUEST) {
    return topic <= shared(job->requests) ? SYSTOLE_BOOT_LAUNCHER : SYSTOLE_BOOT_NOBODY;
  }
  for (uint64_t step = 0; step < SYSTOLE_LAUNCH_ROOTS; ++step) {
    const auto place = shared(job->roots[(topic + step) % SYSTOLE_LAUNCH_ROOTS]);
    uint64_t word = place;
    if (word == 0 &&
        (candidate == SYSTOLE_BOOT_NOBODY ||
         place.compare_exchange_strong(word, topic << 16U | static_cast<uint64_t>(candidate)))) {
      return candidate;
    }
    if (word >> 16U == topic) return static_cast<int>(word & 0xffffU);
  }
  return SYSTOLE_BOOT_NOBODY;
}

// Only the hang report's answers have a text, and one thread at a time gives them.
void answer(uint64_t topic, const char* text, size_t bytes) {
  systole_launch_answers_t& answers = *systole_launch_answers(job, static_cast<size_t>(me));
  if (bytes == 0) {
    shared(answers.empty[shared(answers.n_empty)++ % SYSTOLE_LAUNCH_EMPTY_ANSWERS]) = topic;
    return;
  }
  shared(answers.topic).exchange(0);  // unlike a store, it keeps the copy behind it
  shared(answers.bytes) = bytes;
  std::memcpy(answers.text, text, bytes);
  shared(answers.topic) = topic;
}

// ---- The component ----

bool enabled = false;

std::string& cannot_join() {
  static auto& reason = *new std::string;
  return reason;
}

const char* enable() {
  if (job == nullptr) return lasting(cannot_join());
  shared(record(me).value_bytes) = 0;
  process = getpid();
  if (!oshrun.is_contained()) shared(record(me).pid) = process;
  struct sigaction action{};
  action.sa_handler = on_end_signal;
  action.sa_flags = SA_RESTART;
  enabled = n_pes() > 1 && sigaction(SYSTOLE_LAUNCH_END_SIGNAL, &action, &old_end_action) == 0;
  return nullptr;
}

constexpr systole_boot_module_t kModule = {
    .base = {.version = SYSTOLE_BOOT_VERSION, .flags = SYSTOLE_MCA_COMPLETE, .enable = enable},
    .pe = [] { return me; },
    .n_pes = n_pes,
    .is_local = [](int) { return 1; },
    .put = put,
    .fence = [] { pass(job->fence, false); },
    .get = get,
    .leave = leave,
    .abort = end_job,
    .ending = ending,
    .any_departed = [] { return shared(job->departures) != 0 ? 1 : 0; },
    .set_idle = [](uint64_t stamp) { shared(record(me).idle) = stamp; },
    .state = state,
    .call_roll =
        [](uint64_t topic) { return elect_root(topic, me) != SYSTOLE_BOOT_NOBODY ? 1 : 0; },
    .chair = [](uint64_t topic) { return elect_root(topic, SYSTOLE_BOOT_NOBODY); },
    .answer = answer,
    .heard =
        [](uint64_t topic, int pe, char* text) {
          return systole_launch_heard(job, topic, static_cast<size_t>(pe), text);
        },
    .activity =
        [](int pe) {
          return oshrun.is_contained() ? oshrun.activity(pe)
                                       : systole_launch_pe_activity(job, static_cast<size_t>(pe));
        },
    .allows_thread = [] { return 1; },
    .host_socket = [](uint64_t* network) { return oshrun.host_socket(network); }};

const systole_mca_module_t* query(int* /*priority*/, const char** reason) {
  if (job != nullptr) return &kModule.base;
  if (const std::string problem = refuse_other_launchers(); !problem.empty()) {
    *reason = lasting(problem);
    return nullptr;
  }
  // enable reports a failure. If this module declined, another would make each PE a job of its own.
  const char* path = std::getenv(SYSTOLE_LAUNCH_ENV_JOB);
  cannot_join() = path != nullptr ? join(path) : start_alone();
  return &kModule.base;
}

void finalize() {
  if (enabled) sigaction(SYSTOLE_LAUNCH_END_SIGNAL, &old_end_action, nullptr);
  enabled = false;
}

}  // namespace

BASIC_COMPONENT(boot) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                         .help = "A job that oshrun started on one host, or a program on its own",
                         .priority = kPriority,
                         .init = keep_services,
                         .query = query,
                         .finalize = finalize};

}  // namespace basic
