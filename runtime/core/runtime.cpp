#include "runtime/core/runtime.hpp"

#include <cstdio>
#include <utility>

#include "framework/base/selection.hpp"
#include "framework/boot/exchange.hpp"
#include "framework/coll/describe.hpp"
#include "framework/coll/mismatch_detector.hpp"
#include "framework/diag/messages.hpp"
#include "framework/frameworks.hpp"
#include "framework/sched/groups.hpp"
#include "framework/util/elf_file.hpp"
#include "framework/util/paths.hpp"
#include "runtime/core/shutdown.hpp"
#include "runtime/debug/crash.hpp"
#include "runtime/debug/deadlock.hpp"
#include "runtime/debug/observer.hpp"
#include "runtime/debug/strict.hpp"
#include "runtime/host/placement.hpp"
#include "runtime/memory/fingerprint.hpp"

namespace systole {
namespace {

// Taken at load time: the library's path may be relative, and the program may change folder.
const Paths& paths() {
  static const auto* const found = new Paths(Paths::of_library());
  return *found;
}
[[gnu::constructor]] void find_paths() { paths(); }

bool is_direct(const systole_mca_module_t& best) { return (best.flags & SYSTOLE_MCA_DIRECT) != 0; }

}  // namespace

WaitScope wait_for_whole_job(const char* function, int n_pes) {
  return {function, [=] {
            return describe_meeting("for the whole job", {std::hash<std::string_view>()(function)},
                                    members_of({.size = n_pes, .stride = 1}));
          }};
}

Runtime::Runtime(int level)
    : thread_level(level),
      catalog_(Settings::gather(paths().etc), paths().lib / "systole"),
      services_(make_services(job)) {
  job.threads = level == SHMEM_THREAD_MULTIPLE ? 1 : 0;
  job.peer_timeout = catalog_.peer_timeout();
  progress.one_caller = job.threads == 0;
}

void Runtime::open_boot(const Filter& filter) {
  stacks_.clear();
  auto chosen = std::make_unique<Stack>(kBoot, catalog_, filter, services_, 1);
  Stack& stack = *stacks_.emplace_back(std::move(chosen));
  stack.enable();
  boot = progress.boot = stack.table<systole_boot_module_t>(0);
  job.pe = boot->pe();
  job.n_pes = boot->n_pes();
  attach_messages(boot);
  name_crashes(job.pe);
}

void Runtime::join_for_error() {
  try {
    open_boot(Filter());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then each PE reports for itself
  }
}

void Runtime::check_settings() {
  std::vector<std::string> errors = catalog_.errors();
  try {
    open_boot(catalog_.filter(kBoot));
  } catch (const Error& error) {
    if (errors.empty()) errors.emplace_back(error.what());
    join_for_error();
  }
  if (!errors.empty()) {
    // In the same message, because the PE that gets to report may not be PE 0.
    errors.insert(errors.end(), catalog_.warnings().begin(), catalog_.warnings().end());
    // All PEs are likely to have the same, and are counted only if they have started.
    if (boot != nullptr) boot->fence();
    throw Error(join(errors, "\n  also: "));
  }
}

void Runtime::admit(Stack& stack) {
  for (const Stack::Loser& loser : stack.losers()) {
    // Otherwise a user who raised its priority would not learn that another component ran.
    const Param* priority =
        catalog_.params().find(lower(cat(stack.framework().name, "_", loser.name, "_priority")));
    if (job.pe == 0 && loser.priority && !loser.faulty_file.empty() && !priority->is_default())
      say(cat("warning: ignoring ", priority->describe(), ": ", loser.why()));
  }
  for (const auto& module : stack.modules()) progress.add(module.as().progress);
  if (const auto* module = stack.for_devices()) {
    // A PE that has no device of its own may still be sent a packet from one.
    (&stack.framework() == &kChannel ? progress : device_progress_).add(module->progress);
  }
}

std::unique_ptr<Stack> Runtime::choose_devices() {
  return std::make_unique<Stack>(kDevice, catalog_, catalog_.filter(kDevice), services_, 1);
}

// On first use, because a GPU's driver takes a long time even to say whether there is a GPU.
std::unique_ptr<Stack> Runtime::open_devices() {
  std::unique_ptr<Stack> stack = choose_devices();
  device_stack = stack.get();
  stack->enable();
  __atomic_store_n(&process.rma.host_above, UINTPTR_MAX, __ATOMIC_RELAXED);  // see is_host
  // A GPU's runtime has just registered an exit handler, which frees what peers may still use.
  finalize_before_exit_handlers();
  return stack;
}

Stack& Runtime::open(const Framework& framework) {
  const WaitScope scope = wait_for_whole_job("shmem_init", job.n_pes);
  Stack& stack = *stacks_.emplace_back(std::make_unique<Stack>(
      framework, catalog_, catalog_.filter(framework), services_, job.n_pes));
  agree(*boot, cat("the ", framework.name, " components"), stack.names());
  stack.enable();
  admit(stack);
  return stack;
}

void Runtime::drive_devices() {
  progress.device_at_work = [] { return process.owner->devices.at_work(); };
  progress.add([] {
    Runtime& runtime = *process.owner;
    if (!runtime.devices.in_use()) return 0;
    const bool called = runtime.devices.progress();
    return runtime.device_progress_.run() || called ? 1 : 0;
  });
}

void Runtime::start_aids() {
  const Params& params = catalog_.params();
  // Its thread calls the modules.
  if (params.find("base_strict")->number != 0 && boot->allows_thread != nullptr &&
      boot->allows_thread() != 0) {
    job.threads = 1;
  }
  if (!Observer::wanted(params).empty()) observer = std::make_shared<Observer>(*this, params);
  hang_detector_ = std::make_shared<HangDetector>(
      *boot, std::chrono::seconds(params.find("base_hang_timeout")->number), trace,
      [this] { observer->rescue_trace(); });
  progress.hang_detector = hang_detector_.get();
}

int Runtime::meet() {
  const std::string aids = "the debugging aids that are on";
  const std::string observed = Observer::wanted(catalog_.params());
  propose(*boot, aids, observed);
  const Neighbours neighbours = meet_neighbours(*boot, thread_level == SHMEM_THREAD_MULTIPLE);
  hang_detector_->note_neighbours();
  for (const std::string& warning : catalog_.warnings()) warn(warning);
  compare(*boot, aids, observed);
  progress.crowded = neighbours.crowded;
  job.crowded = neighbours.crowded ? 1 : 0;
  threads_in_job = neighbours.threads;
  cpu_share = neighbours.share;
  return neighbours.count;
}

void Runtime::make_memory(Globals& globals, const Environment& environment, int pes_on_host) {
  memory = std::make_unique<Memory>(globals, environment, catalog_.scratch_size(), pes_on_host);
  agree(*boot, "their executable and heap size",
        cat(executable_fingerprint(), ", ", memory->layout()));
  if (const std::string banner = environment.banner(memory->heap().memory().size());
      job.pe == 0 && !banner.empty()) {
    std::fputs(banner.c_str(), stdout);
    std::fflush(stdout);
  }
}

const Stack& Runtime::open_data_frameworks() {
  Stack& transfers = open(kRma);
  rma = &transfers;
  Stack& atomics = open(kAtomic);
  atomic = atomics.table<systole_atomic_module_t>(0);
  find_views();
  ordering = std::make_unique<Ordering>(*rma, atomics, job);
  Stack& channels = open(kChannel);
  channels.lead_with_device_module();
  channel = &channels;
  messages_ = std::make_shared<DebugMessages>(DebugChannel(channels, progress, job));
  audit = std::make_shared<MismatchDetector>(*messages_, progress);
  shutdown = std::make_shared<Shutdown>(*this, *messages_);
  if (observer) observer->intercept(channels);
  check_sched_groups(open(kSched));
  const Stack& coll = open(kColl);
  const auto knows_signatures = [](const Stack::Module& it) { return it.as().version.minor >= 1; };
  job.signed_collectives =
      std::ranges::all_of(coll.modules(), knows_signatures) &&
              (coll.device_module() == nullptr || knows_signatures(*coll.device_module()))
          ? 1
          : 0;
  if (const int64_t seed = catalog_.params().find("base_strict")->number; seed != 0) {
    strict = std::make_shared<Strict>(*this, transfers, atomics, seed);
    all_direct_ = false;
  }
  progress.add([] { return process.owner->requests.run_callbacks() ? 1 : 0; });
  return coll;
}

void Runtime::make_teams(const Stack& coll) {
  std::vector<int> shared;
  for (int pe = 0; pe < job.n_pes; ++pe) {
    if (mapped(pe, Memory::kHeap) != nullptr) shared.push_back(pe);
  }
  const size_t slots = catalog_.components().size();
  teams =
      std::make_unique<Teams>(coll, progress, devices, slots, job.pe, job.n_pes, std::move(shared));
  contexts = std::make_unique<Contexts>(*ordering, slots, teams->world());
}

void Runtime::watch_waits() {
  const auto policy =
      static_cast<DeadlockDetector::Policy>(catalog_.params().find("base_deadlock")->number);
  if (policy != DeadlockDetector::Policy::kIgnore)
    deadlock_ = std::make_shared<DeadlockDetector>(*this, *messages_, policy);
  hang_detector_->in_long_wait = [this](const Awaited& awaited, Waiter::Age& age) {
    if (Waiter::Clock::now() - age.since < MismatchDetector::kLongWait) return;
    check_descriptors();
    audit->attend();
    if (deadlock_) deadlock_->attend(awaited, age);
  };
  progress.in_test_loop = [] {
    thread_local Waiter::Clock::time_point last = Waiter::Clock::now();
    if (Waiter::Clock::now() - last < std::chrono::milliseconds(500)) return;
    last = Waiter::Clock::now();
    process.owner->audit->attend();
  };
  // Memory that is mapped needs no descriptor; a launcher or a network does. A program that closes
  // theirs also closes that of the globals, which is among the lowest, or the heap's, which is
  // high.
  if (boot->activity == nullptr ||
      teams->get("shmem_init", SHMEM_TEAM_SHARED).view.size != job.n_pes)
    watch_descriptors([] {
      return process.globals.file().is_open() &&
             process.owner->memory->heap().memory().file().is_open();
    });
}

void Runtime::start(Globals& globals) {
  check_settings();
  const Environment environment;
  verbose_ = catalog_.verbose() || environment.debug;
  admit(*stacks_.front());
  drive_devices();
  start_aids();

  const WaitScope scope = wait_for_whole_job("shmem_init", job.n_pes);
  make_memory(globals, environment, meet());
  make_teams(open_data_frameworks());
  if (observer) observer->started();
  watch_waits();
  if (strict && job.threads != 0) strict->start_thread();
  if (progress.crowded) {
    int rank_on_host = 0;
    for (int pe = 0; pe < job.pe; ++pe) rank_on_host += boot->is_local(pe) != 0 ? 1 : 0;
    take_turn_of_cpus(rank_on_host);
  }
  if (verbose_ && job.pe == 0) say_what_was_selected();
}

void Runtime::say_what_was_selected() {
  std::vector<const Stack*> all;
  all.reserve(stacks_.size() + 1);
  for (const auto& stack : stacks_) all.push_back(stack.get());
  std::unique_ptr<Stack> trial;
  try {
    if (!devices.in_use()) trial = choose_devices();
    all.insert(all.begin() + 1, trial ? trial.get() : &devices.stack());
  } catch (const Error& error) {
    say(error.what());  // no mistake in a job that uses no device
  }
  const std::string table = selection_table(all, job.n_pes);
  // A program that initializes again gets another only if the choice has changed.
  const size_t hash = std::hash<std::string>()(table);
  if (std::exchange(process.selection_shown, hash) != hash) say(table);
}

char* Runtime::mapped(int pe, int segment) const {
  if (pe == job.pe)
    return static_cast<char*>(memory->segments()[static_cast<size_t>(segment)].base);
  const auto map = rma->table<systole_rma_module_t>(pe)->map;
  return map != nullptr ? static_cast<char*>(map(pe, segment)) : nullptr;
}

void Runtime::find_views() {
  all_direct_ = true;
  const auto add = [&](Views& views, int pe, bool direct) {
    views.heap.push_back(direct ? mapped(pe, Memory::kHeap) : nullptr);
    views.globals.push_back(direct ? mapped(pe, Memory::kGlobals) : nullptr);
    all_direct_ = all_direct_ && views.heap.back() != nullptr && views.globals.back() != nullptr;
  };
  for (int pe = 0; pe < job.n_pes; ++pe) {
    add(rma_views_, pe, is_direct(*rma->table<systole_mca_module_t>(pe)));
    add(atomic_views_, pe, is_direct(atomic->base));
    if (char* heap = mapped(pe, Memory::kHeap); heap != nullptr && pe != job.pe)
      memory->heap().add_twin(heap);
  }
}

Direct Runtime::direct(const Views& views) const {
  const uintptr_t host_above = devices.in_use() || strict ? UINTPTR_MAX : 0;
  if (observer || strict) return {.host_above = host_above};
  const auto window = [&](size_t index, const std::vector<char*>& by_pe) {
    const systole_mca_segment_t& segment = memory->segments().at(index);
    if (segment.writable == 0) return Window();
    return Window{reinterpret_cast<uintptr_t>(segment.base), segment.size,
                  segment.size - Window::kMargin, by_pe.data()};
  };
  return {static_cast<unsigned>(job.n_pes), window(Memory::kHeap, views.heap),
          window(Memory::kGlobals, views.globals), host_above};
}

const Stack* Runtime::stack(std::string_view framework) const {
  for (const auto& stack : stacks_) {
    if (stack->framework().name == framework) return stack.get();
  }
  return nullptr;
}

bool Runtime::is_settled() const {
  bool settled = true;
  for (const auto& stack : stacks_) {
    for (const Stack::Module& module : stack->modules()) {
      const auto ask = module.component->table.settled;
      settled = (ask == nullptr || ask() != 0) && settled;
    }
  }
  return settled;
}

bool Runtime::components_clean_up_at_exit() const {
  std::set<std::filesystem::path> files;
  for (const auto& stack : stacks_) {
    for (const Stack::Module& module : stack->modules()) files.insert(module.component->file);
    if (const Stack::Module* module = stack->device_module()) files.insert(module->component->file);
  }
  return std::ranges::any_of(files, [](const std::filesystem::path& file) {
    return std::ranges::count(ElfFile(file).symbols(STT_FUNC, SHT_DYNSYM), "__cxa_atexit",
                              &ElfFile::Symbol::name) != 0;
  });
}

void Runtime::leave() {
  check_descriptors();
  if (strict) strict->stop_thread();
  shutdown->finish();
  if (const Request* request = requests.any_unfinished())
    warn(cat("shmem_finalize: a ", request->function, " was never completed"));
  // Before the last barrier, after which the owners free that memory.
  if (devices.in_use()) devices.unmap_all();
  if (observer) observer->finish_checks();
  audit->close_all("shmem_finalize");
  progress.hang_detector = nullptr;  // writing a trace may take long
  if (observer) observer->report();
  boot->leave();  // the packets since the first barrier must arrive before any component stops
}

void Runtime::stop() {
  progress.clear();
  device_progress_.clear();
  hang_detector_.reset();
  contexts.reset();
  teams.reset();
  for (; !stacks_.empty(); stacks_.pop_back()) {
    if (stacks_.size() == 1) {
      devices.close();
      device_stack = nullptr;
      attach_messages(nullptr);
    }
    stacks_.back()->finalize();
  }
}

}  // namespace systole
