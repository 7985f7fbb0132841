#include "mock_job.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

namespace mock {
namespace {

constexpr int kMostSteps = 5000;

Job* current = nullptr;
systole_mca_job_t facts;
int ending_pipe = -1;

// Runs functions while the caller waits. The engine knows a progress thread by its having done the
// duty, so the program's thread cannot play that part.
class SecondThread : engine::Pinned {
 public:
  ~SecondThread() {
    run([this] { ends_ = true; });
    thread_.join();
  }

  void run(std::function<void()> task) {
    std::unique_lock guard(mutex_);
    task_ = std::move(task);
    changed_.notify_one();
    changed_.wait(guard, [&] { return !task_; });
  }

 private:
  void serve() {
    for (std::unique_lock guard(mutex_); !ends_; changed_.notify_one()) {
      changed_.wait(guard, [&] { return task_ != nullptr; });
      std::exchange(task_, nullptr)();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> task_;
  bool ends_ = false;
  std::thread thread_{[this] { serve(); }};
};

struct Pe {
  std::string constants;
  std::array<systole_mca_segment_t, 2> segments;
  std::map<std::string, std::string> published;

  std::array<systole_mca_component_t, 3> components;
  std::array<const systole_mca_module_t*, 3> heads;
  Modules modules;
  // The job's merged tables.
  systole_rma_module_t rma;
  systole_atomic_module_t atomic;

  // Its progress thread, and what ends the sleep of that.
  int (*duty)() = nullptr;
  Time alarm{};
  std::vector<int> descriptors;
};

}  // namespace

struct Job::Runtime {
  std::array<Pe, kPes> pes;
  int started = 0;
  bool programs_poll;  // else a PE that does not wait computes, and leaves all to its thread
  Time pause = 1us;
  SecondThread thread;

  static Pe& self() { return current->runtime_->pes.at(facts.pe); }

  // Each PE starts inside the boot fence of the one before.
  void start_next_pe() {
    if (started == kPes) return;
    const int caller = std::exchange(facts.pe, started++);
    Pe& pe = self();
    for (int slot = 0; slot < 3; ++slot) {
      pe.components.at(slot) = component_of(facts.pe, static_cast<engine::Framework>(slot));
      demand(pe.components.at(slot).init(&kServices, slot) == nullptr, "init fails");
      int priority = 0;
      const char* reason = nullptr;
      pe.heads.at(slot) = pe.components.at(slot).query(&priority, &reason);
      demand(pe.heads.at(slot) != nullptr, reason);
    }
    pe.modules = {reinterpret_cast<const systole_rma_module_t*>(pe.heads[0]),
                  reinterpret_cast<const systole_atomic_module_t*>(pe.heads[1]),
                  reinterpret_cast<const systole_channel_module_t*>(pe.heads[2])};
    pe.rma = *pe.modules.rma;
    pe.atomic = *pe.modules.atomic;
    // A merged table has the head of its highest module.
    if (current->fabric.setup.rma_is_wrapped) pe.rma.base.enable = nullptr;
    if (current->fabric.setup.atomic_is_wrapped) pe.atomic.base.enable = nullptr;
    for (const auto* head : pe.heads) demand(head->enable() == nullptr, "enable fails");
    facts.pe = caller;
  }

  static bool progress() {
    bool moved = false;
    for (const auto* head : self().heads) moved |= head->progress() != 0;
    return moved;
  }

  bool run_thread_if_woken() {
    Pe& pe = self();
    const auto is_readable = [](int descriptor) {
      return current->fabric.descriptors.at(descriptor)->is_readable();
    };
    if (pe.duty == nullptr ||
        (pe.alarm > current->fabric.now && std::ranges::none_of(pe.descriptors, is_readable))) {
      return false;
    }
    pe.alarm = Time::max();
    pe.descriptors.clear();
    bool moved = false;
    thread.run([&] { moved = pe.duty() != 0; });
    return moved;
  }

  static void wait(const systole_mca_wait_t* wait) {
    current->run_until(wait->function, [wait, caller = facts.pe] {
      current->meanwhile();
      facts.pe = caller;
      progress();
      const systole_mca_poll_t found = wait->poll(wait->argument);
      current->fabric.on_write();
      return found == SYSTOLE_MCA_DONE;
    });
  }

  static void fatal(const char* message) {
    if (!current->at_end_) FAIL("PE " << facts.pe << " ends the job: " << message);
    current->at_end_();
    _exit(write(ending_pipe, message, std::strlen(message)) > 0 ? 0 : 1);
  }

  static const void* table(const char* framework, int /*pe*/) {
    if (std::strcmp(framework, "rma") == 0) return &self().rma;
    if (std::strcmp(framework, "atomic") == 0) return &self().atomic;
    return &kBoot;
  }

  static void fence() { current->runtime_->start_next_pe(); }

  static long look_up(int pe, const char* key, void* value, size_t capacity) {
    const std::string& text = current->runtime_->pes.at(pe).published.at(key);
    text.copy(static_cast<char*>(value), capacity);
    return static_cast<long>(text.size());
  }

  // Each PE is on a host of its own.
  static constexpr systole_boot_module_t kBoot{
      .is_local = [](int pe) { return pe == facts.pe ? 1 : 0; },
      .put =
          [](const char* key, const void* value, size_t bytes) {
            self().published[key].assign(static_cast<const char*>(value), bytes);
          },
      .fence = fence,
      .get = look_up};
  static constexpr systole_mca_services_t kServices{
      .job = &facts,
      .table = table,
      .segment = [](int index) -> const systole_mca_segment_t* {
        return index < 2 ? &self().segments.at(index) : nullptr;
      },
      .wait = wait,
      .fatal = fatal,
      .before_unload = [] {},
      .check_descriptors = [] {},
      .add_duty = [](int (*duty)()) { self().duty = duty; },
      .wake_on = [](int descriptor) { self().descriptors.push_back(descriptor); },
      .wake_after =
          [](int64_t time) {
            self().alarm = std::min(self().alarm, current->fabric.now + Time(time));
          },
      .wake_now = [] { self().alarm = {}; },
      .segment_in_use = [](int) { return current->fabric.in_use; }};
};

Job::Job(Random& random, const Setup& setup, size_t bytes)
    : fabric(random, setup), runtime_(std::make_unique<Runtime>()) {
  current = this;
  facts = {.n_pes = kPes, .threads = 1, .peer_timeout = setup.peer_timeout};
  runtime_->programs_poll = !setup.has_thread() || random.one_in(2);
  for (int number = 0; number < kPes; ++number) {
    Pe& pe = runtime_->pes.at(number);
    memory(number).assign(bytes, '\0');
    pe.constants = noise(kReadOnlyBytes);
    pe.segments = {{{.base = memory(number).data(), .size = bytes, .writable = 1},
                    {.base = pe.constants.data(), .size = kReadOnlyBytes}}};
  }
  runtime_->start_next_pe();
}

Job::~Job() {
  fabric.close();
  for (facts.pe = 0; facts.pe < kPes; ++facts.pe) {
    for (int slot = 2; slot >= 0; --slot) Runtime::self().components.at(slot).finalize();
  }
  current = nullptr;
}

const Modules& Job::as(int pe) {
  facts.pe = pe;
  return runtime_->pes.at(pe).modules;
}

const std::string& Job::constants(int pe) const { return runtime_->pes.at(pe).constants; }

std::string Job::noise(size_t bytes) {
  static const std::string pool = [] {
    std::mt19937_64 source(0);
    std::vector<uint64_t> words(1 << 16);
    for (uint64_t& word : words) word = source();
    return std::string(reinterpret_cast<const char*>(words.data()), words.size() * 8);
  }();
  return pool.substr(fabric.random.below(pool.size() - bytes), bytes);
}

void Job::step() {
  const int caller = facts.pe;
  Time& pause = runtime_->pause;
  fabric.now += Time(fabric.random.below(pause.count()));
  bool moved = fabric.run();
  for (facts.pe = 0; facts.pe < kPes; ++facts.pe) {
    if (runtime_->programs_poll && fabric.random.one_in(2)) moved |= Runtime::progress();
    moved |= runtime_->run_thread_if_woken();
    fabric.on_write();
  }
  pause = moved ? 1us + Time(fabric.random.size(16)) : std::min<Time>(2 * pause, 40ms);
  facts.pe = caller;
}

void Job::run_until(const char* what, const std::function<bool()>& holds) {
  for (int steps = 0; !holds(); ++steps) {
    if (steps == kMostSteps) FAIL("the job hangs in " << what);
    step();
  }
}

void Job::run_for(Time time) {
  run_until("a pause", [this, end = fabric.now + time] { return fabric.now >= end; });
}

void Job::settle() {
  run_until("settling", [] {
    bool all = true;
    for (facts.pe = 0; facts.pe < kPes; ++facts.pe) {
      for (const auto& component : Runtime::self().components) all &= component.settled() != 0;
    }
    return all;
  });
}

std::string ending_of(const std::function<void()>& play) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    ending_pipe = ends[1];
    // Catch2 has printed a failure by now, and the child must not go on to the next test.
    [&]() noexcept { play(); }();
    _exit(0);
  }
  close(ends[1]);
  std::array<char, 1024> text{};
  const ssize_t bytes = read(ends[0], text.data(), text.size());
  close(ends[0]);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE((status == 0 && bytes >= 0));
  return {text.data(), static_cast<size_t>(bytes)};
}

}  // namespace mock

std::unique_ptr<systole::engine::Adapter> systole::engine::open_adapter() {
  return std::make_unique<mock::Adapter>(mock::current->fabric, mock::facts.pe);
}

// Takes the place of the C++ library's, so that a job's timers follow the mock's clock. Without
// that a seed would not repeat its run, and each new try at a connection would take half a second.
std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  if (mock::current != nullptr) return time_point(mock::current->fabric.now);
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time_point(seconds(time.tv_sec) + nanoseconds(time.tv_nsec));
}
