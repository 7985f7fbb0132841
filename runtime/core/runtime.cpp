#include "runtime/core/runtime.hpp"

#include <cstdio>
#include <utility>

#include "framework/boot/boot.hpp"
#include "framework/boot/exchange.hpp"
#include "framework/coll/coll.hpp"
#include "framework/coll/describe.hpp"
#include "framework/coll/mismatch_detector.hpp"
#include "framework/diag/messages.hpp"
#include "framework/sched/sched.hpp"
#include "framework/util/paths.hpp"
#include "runtime/core/shutdown.hpp"
#include "runtime/debug/crash.hpp"
#include "runtime/debug/deadlock.hpp"
#include "runtime/debug/observer.hpp"
#include "runtime/debug/strict.hpp"
#include "runtime/host/fabric.hpp"
#include "runtime/host/placement.hpp"
#include "runtime/memory/fingerprint.hpp"
#include "runtime/memory/sharing.hpp"

namespace systole {

namespace {

// Taken at load time: the library's path may be relative, and the program may change folder.
const Paths& paths() {
  static const auto* const found = new Paths(Paths::of_library());
  return *found;
}
[[gnu::constructor]] void find_paths() { paths(); }

}  // namespace

Runtime::Runtime(int thread_level, systole_mca_services_t (*make_services)(Runtime&),
                 void (*on_first_device)())
    : thread_level_(thread_level),
      catalog_(Settings::gather(paths().etc), paths().lib / "systole"),
      // On first use, because a GPU's driver takes a long time even to say whether there is a GPU.
      devices_(job_, progress_, trace_[Layer::kDevices],
               [this, on_first_device] {
                 std::unique_ptr<Stack> stack = modules_.open_devices(true);
                 on_first_device();
                 return stack;
               }),
      services_(make_services(*this)) {
  job_.threads = thread_level == SHMEM_THREAD_MULTIPLE ? 1 : 0;
  job_.sleepers = progress_.doorbell.sleepers();
  job_.peer_timeout = catalog_.peer_timeout();
  progress_.one_caller = job_.threads == 0;
  progress_.device_at_work = [this] { return devices_.at_work(); };
  progress_.is_settled = [this] { return modules_.are_settled(); };
  progress_.runtime_work = [this] { return advance(); };
}

Runtime::~Runtime() { progress_.thread.stop(); }

bool Runtime::advance() {
  bool moved = false;
  if (devices_.in_use()) {
    moved = devices_.progress();
    moved |= modules_.progress_for_devices();
  }
  if (observer_) moved |= observer_->advance_checks();
  if (strict_) moved |= strict_->release_if_due();
  if (wildcards_.any_pending()) moved |= wildcards_.advance();
  if (shutdown_) shutdown_->advance();
  return requests_.run_callbacks() || moved;
}

// ---- Starting ----

void Runtime::start(Globals& globals) {
  check_settings();
  name_crashes(job_.pe);
  const Environment environment;
  start_aids();

  const WaitScope scope("shmem_init", [&] { return describe_job_wait("shmem_init", job_.n_pes); });
  meet();
  make_memory(globals, environment);
  learn_of_host();
  open_data_frameworks();
  if (observer_) observer_->started();
  watch_waits();
  if (modules_.are_concurrent()) {
    job_.progress_thread = 1;
    progress_.allow_background();
  }
  if (strict_ && job_.threads != 0) strict_->start_thread();
  if (progress_.crowded) take_turn_of_cpus(neighbours_->rank_of(job_.pe));
  if ((catalog_.verbose() || environment.debug) && job_.pe == 0) say_what_was_selected();
}

void Runtime::join_to_leave() {
  Filter filter = catalog_.filter(kBoot);
  std::erase(filter.names, "mpi");
  if (filter.excludes) filter.names.emplace_back("mpi");
  modules_.open_boot(filter);
}

void Runtime::join_for_error() {
  try {
    modules_.open_boot(Filter());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then each PE reports for itself
  }
}

void Runtime::check_settings() {
  std::vector<std::string> errors = catalog_.errors();
  try {
    modules_.open_boot(catalog_.filter(kBoot));
  } catch (const Error& error) {
    if (errors.empty()) errors.emplace_back(error.what());
    join_for_error();
  }
  if (errors.empty()) return;
  // In the same message, because the PE that gets to report may not be PE 0.
  errors.insert(errors.end(), catalog_.warnings().begin(), catalog_.warnings().end());
  // All PEs are likely to have the same, and are counted only if they have started.
  if (modules_.boot() != nullptr) modules_.boot()->fence();
  throw Error(join(errors, "\n  also: "));
}

void Runtime::start_aids() {
  const systole_boot_module_t& boot = *modules_.boot();
  // Its thread calls the modules.
  if (parameter("base_strict") != 0 && boot.allows_thread != nullptr && boot.allows_thread() != 0)
    job_.threads = 1;
  if (!Observer::wanted(catalog_.params()).empty())
    observer_ = std::make_unique<Observer>(catalog_.params(), modules_, job_, trace_, statistics_);
  hang_detector_ =
      std::make_unique<HangDetector>(boot, std::chrono::seconds(parameter("base_hang_timeout")),
                                     trace_, [this] { observer_->rescue_trace(); });
  progress_.hang_detector = hang_detector_.get();
}

void Runtime::meet() {
  const systole_boot_module_t& boot = *modules_.boot();
  const std::string aids = "the debugging aids that are on";
  const std::string observed = Observer::wanted(catalog_.params());
  propose(boot, aids, observed);
  sharing_ = std::make_unique<Sharing>(boot);
  fabric_ = find_fabric();
  neighbours_ =
      std::make_unique<Neighbours>(boot, thread_level_ == SHMEM_THREAD_MULTIPLE, !fabric_.empty());
  boot.fence();
  if (neighbours_->first() == job_.pe) {
    neighbours_->survey();
    sharing_->survey();
  }
  hang_detector_->note_neighbours([&](int pe) { return sharing_->process_of(pe); });
  for (const std::string& warning : catalog_.warnings()) warn(warning);
  compare(boot, aids, observed);
}

// The fence in make_memory has brought the surveys.
void Runtime::learn_of_host() {
  neighbours_->meet(modules_.control());
  sharing_->meet(neighbours_->first(), neighbours_->count(),
                 static_cast<int>(parameter("base_map_at_start")));
  progress_.pes_per_cpu = neighbours_->pes_per_cpu();
  progress_.crowded = progress_.pes_per_cpu > 1;
  job_.crowded = progress_.crowded ? 1 : 0;
  job_.fabric = fabric_.empty() ? nullptr : fabric_.c_str();
  job_.fabric_everywhere = neighbours_->fabric_everywhere() ? 1 : 0;
  job_.threads_anywhere = neighbours_->threads_anywhere() ? 1 : 0;
}

void Runtime::wake(int pe) const {
  if (pe < 0) return progress_.doorbell.ring_all();
  if (const int rank = neighbours_->rank_of(pe); rank >= 0) progress_.doorbell.ring(rank);
}

void Runtime::make_memory(Globals& globals, const Environment& environment) {
  memory_ = std::make_unique<Memory>(globals, device_heap_, environment, catalog_.params(),
                                     neighbours_->count());
  sharing_->offer(memory_->segments());
  agree(*modules_.boot(), "their executable and heap size",
        cat(executable_fingerprint(), ", ", memory_->layout()));
  if (const std::string banner = environment.banner(memory_->heap().memory().size());
      job_.pe == 0 && !banner.empty()) {
    std::fputs(banner.c_str(), stdout);
    std::fflush(stdout);
  }
}

void Runtime::open_data_frameworks() {
  Stack& rma = modules_.open(kRma);
  sharing_->close();
  Stack& atomics = modules_.open(kAtomic);
  mappings_ = std::make_unique<Mappings>(modules_, *memory_, job_, sharing_->opens_at_start());
  // The PEs that share memory sleep on the doorbell of the first of them.
  int first = 0;
  while (!mappings_->maps(first)) ++first;
  progress_.doorbell.connect(mappings_->base(first, Memory::kScratch) + memory_->doorbell_offset(),
                             neighbours_->rank_of(job_.pe), neighbours_->count(),
                             mappings_->all_direct());
  job_.sleepers = progress_.doorbell.sleepers();
  ordering_ = std::make_unique<Ordering>(rma, atomics, job_);
  Stack& channel = modules_.open(kChannel);
  messages_ = std::make_unique<DebugMessages>(DebugChannel(channel, progress_));
  mismatches_ = std::make_unique<MismatchDetector>(*messages_, progress_);
  if (observer_) observer_->intercept(channel, progress_, *memory_);
  modules_.open(kSched);
  make_teams(modules_.open(kColl));
  if (const int64_t seed = parameter("base_strict"); seed != 0) {
    strict_ = std::make_unique<Strict>(seed, job_, progress_, rma, atomics, *ordering_,
                                       contexts_->standard().view);
  }
  all_direct_ = mappings_->all_direct() && !strict_;
  shutdown_ =
      std::make_unique<Shutdown>(modules_, progress_, devices_, requests_, *contexts_, *messages_);
}

void Runtime::make_teams(const Stack& coll) {
  std::vector<int> shared;
  for (int pe = 0; pe < job_.n_pes; ++pe) {
    if (mappings_->maps(pe)) shared.push_back(pe);
  }
  const auto created = [this](Team& team) {
    if (observer_) observer_->adopt(team);
    mismatches_->adopt(*team.router);
  };
  const auto destroying = [this](Team& team) {
    if (observer_) observer_->forget(team);
    mismatches_->close(*team.router, "shmem_team_destroy");
  };
  const size_t slots = catalog_.components().size();
  teams_ = std::make_unique<Teams>(coll, progress_, devices_, slots, job_.pe, job_.n_pes,
                                   std::move(shared), Teams::Hooks{created, destroying});
  contexts_ = std::make_unique<Contexts>(*ordering_, slots, teams_->world());
}

void Runtime::watch_waits() {
  // oshrun tells of a PE that has left at once, while a network may still be connecting.
  if (modules_.boot()->activity != nullptr &&
      teams_->get("shmem_init", SHMEM_TEAM_SHARED).view.size != job_.n_pes)
    progress_.time_in_flight = std::chrono::seconds(1);
  using Policy = DeadlockDetector::Policy;
  if (const auto policy = static_cast<Policy>(parameter("base_deadlock"));
      policy != Policy::kIgnore) {
    deadlocks_ =
        std::make_unique<DeadlockDetector>(policy, modules_, devices_, *hang_detector_, *messages_);
  }
  hang_detector_->in_long_wait = [this](const Awaited& awaited, WaitAge& age) {
    if (Waiter::Clock::now() - age.since < MismatchDetector::kLongWait) return;
    check_descriptors();
    mismatches_->attend();
    if (deadlocks_) deadlocks_->attend(awaited, age);
  };
  progress_.in_test_loop = [this] {
    thread_local Waiter::Clock::time_point last = Waiter::Clock::now();
    if (Waiter::Clock::now() - last < std::chrono::milliseconds(500)) return;
    last = Waiter::Clock::now();
    mismatches_->attend();
  };
}

void Runtime::say_what_was_selected() {
  std::unique_ptr<Stack> trial;
  try {
    if (!devices_.in_use()) trial = modules_.open_devices(false);
  } catch (const Error& error) {
    say(error.what());  // no mistake in a job that uses no device
  }
  const std::string report =
      modules_.selection_report(devices_.in_use() ? &devices_.stack() : trial.get());
  // A program that initializes again gets another only if the choice has changed.
  static size_t shown = 0;
  const size_t hash = std::hash<std::string>()(report);
  if (std::exchange(shown, hash) != hash) say(report);
}

// ---- Ending ----

void Runtime::arrive() {
  check_descriptors();
  if (progress_.all_have_come) return;
  shutdown_->complete_operations();
  if (observer_) observer_->leaving();
  shutdown_->arrive();
}

void Runtime::leave() {
  if (strict_) strict_->stop_thread();
  arrive();
  shutdown_->finish();
  dependents_.detach_all();
  if (const Request* request = requests_.any_unfinished())
    warn(cat("shmem_finalize: a ", request->function, " was never completed"));
  // Before the last barrier, after which the owners free that memory.
  if (devices_.in_use()) devices_.unmap_all();
  if (observer_) observer_->finish_checks();
  mismatches_->close_all("shmem_finalize");
  progress_.hang_detector = nullptr;  // writing a trace may take long
  if (observer_) observer_->report();
  // The packets since the first barrier must arrive before any component stops.
  modules_.boot()->leave();
}

void Runtime::stop() {
  progress_.clear();
  hang_detector_.reset();
  contexts_.reset();
  teams_.reset();
  progress_.doorbell.disconnect();
  job_.sleepers = progress_.doorbell.sleepers();
  modules_.close_above_boot();
  devices_.close();
  modules_.close_boot();
}

void Runtime::abandon() const {
  devices_.stop_kernels();
  progress_.thread.halt();
  if (strict_) strict_->abandon_thread();
  if (observer_) observer_->rescue_trace();
}

}  // namespace systole
