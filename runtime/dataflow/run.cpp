#include "runtime/dataflow/run.hpp"

#include <pthread.h>
#include <sched.h>

#include "framework/diag/messages.hpp"
#include "runtime/core/runtime.hpp"
#include "runtime/dataflow/offload.hpp"
#include "runtime/dataflow/reports.hpp"
#include "runtime/dataflow/timeline.hpp"
#include "runtime/dataflow/wiring.hpp"
#include "runtime/host/machine.hpp"
#include "runtime/host/threads.hpp"

namespace systole::prt {
namespace {

// What a round of the termination detector sums, besides the messages.
constexpr size_t kUnfinished = TerminationDetector::kFirstFree;
constexpr size_t kHeld = kUnfinished + 1;
constexpr size_t kStarved = kUnfinished + 2;
constexpr size_t kStopped = kUnfinished + 3;

using namespace std::chrono_literals;

// While all workers fire, the calling thread takes a CPU from one of them this often.
constexpr std::chrono::nanoseconds kTick = 1ms;
constexpr std::chrono::nanoseconds kTickAlone = 20ms;
// While one rests there is a CPU to spare, and it polls: this long without sleeping.
constexpr std::chrono::nanoseconds kKeenFor = 1ms;

// Finding the cores of a large host takes longer than a short run.
Machine& known_machine() {
  thread_local std::optional<Machine> known;
  if (Machine now(has_one_thread()); !known || known->cpus() != now.cpus()) known = std::move(now);
  return *known;
}

}  // namespace

Run::Run(Array& array, Runtime& runtime, Team& team)
    : RunState(array, team, runtime.progress(), runtime.trace(Layer::kDataflow), runtime.devices()),
      runtime_(runtime),
      warmed_(array.workers()) {}

Run::~Run() {
  if (holds_blocks_) {
    runtime_.dependents().remove(*this);
    depot.free_blocks();
  }
  transport.reset();  // before the workers, to whose queues it points
}

void Run::detach() {
  depot.free_blocks();
  holds_blocks_ = false;
}

void Run::check_agreement() const {
  constexpr std::array kNames{"num_threads", "num_devices", "the high-water mark", "SVG tracing"};
  const std::array<int64_t, kNames.size()> mine{array.threads, array.devices, array.high_water,
                                                array.traced ? 1 : 0};
  auto most = mine;
  group.reduce(most, SYSTOLE_MAX);
  for (size_t i = 0; i < mine.size(); ++i) {
    if (mine[i] == most[i]) continue;
    fail("prt_vsa_run", "the processes of an array must agree on ", kNames[i], ", but it is ",
         mine[i], " here and ", most[i], " in another");
  }
}

double Run::execute() {
  const TraceSpan span(runtime_.trace(Layer::kDataflow), "prt_vsa_run");
  check_agreement();
  Timeline timeline(*this, workers_);
  for (int number = 0; number < array.workers(); ++number) {
    workers_.push_back(std::make_unique<Worker>(*this, number));
    if (number >= array.threads)
      workers_.back()->offload = std::make_unique<Offload>(*workers_.back());
  }
  for (Vdp* vdp : array.vdps.all()) workers_[static_cast<size_t>(vdp->place)]->adopt(*vdp);
  if (array.size > 1) {
    transport = std::make_unique<Transport>(group, *runtime_.modules().stack("channel"),
                                            new_cache(), watching);
  }
  wire(*this, workers_);
  if (transport) {
    std::vector<Queue*> queues;
    queues.reserve(workers_.size());
    for (const auto& worker : workers_) queues.push_back(&worker->add_queue());
    transport->open(std::move(queues));
  }

  start_workers();
  group.barrier();
  const int64_t start = Recorder::now();
  gate_.count_down();
  const TerminationDetector::Counts counts = coordinate();
  int64_t nanoseconds = Recorder::now() - start;
  end_workers();
  if (array.devices > 0) runtime_.dependents().add(*this);
  holds_blocks_ = array.devices > 0;

  group.reduce({&nanoseconds, 1}, SYSTOLE_MAX);
  timeline.write(start, nanoseconds);
  if (counts[kStopped] != 0) {
    agree_on_cancellation();
  } else if (counts[kUnfinished] != 0) {
    report_deadlock(*this, counts[kUnfinished]);
  } else {
    report_unread(*this);
  }
  return static_cast<double>(nanoseconds) / 1e9;
}

void Run::start_workers() {
  // PEs that were given the same CPUs divide them. A device's thread is seldom busy, and stays
  // free.
  const auto [sharers, turn] = runtime_.neighbours().share();
  const auto threads = static_cast<size_t>(array.threads);
  Machine& machine = known_machine();
  const std::vector<Cpus> places = machine.divide(threads * static_cast<size_t>(sharers));
  crowded =
      progress_.crowded || workers_.size() * static_cast<size_t>(sharers) > machine.cpus().size();
  for (size_t number = 0; number < workers_.size(); ++number) {
    Cpus cpus = number < threads ? places[static_cast<size_t>(turn) * threads + number] : Cpus();
    try {
      threads_.emplace_back(
          [this, number, cpus = std::move(cpus)] { serve(*workers_[number], cpus); });
    } catch (const std::system_error& error) {
      fail("prt_vsa_run", "cannot start thread ", number, " of ", workers_.size(), ": ",
           std::string(error.what()));
    }
  }
  warmed_.wait();
}

void Run::serve(Worker& worker, const Cpus& cpus) {
  const LibraryWorker is_no_thread_of_the_programs;
  const bool on_device = worker.offload != nullptr;
  const std::string name = "prt " + array.worker_name(worker.number);
  pthread_setname_np(pthread_self(), name.c_str());
  if (!cpus.empty()) bind_to_cpus(cpus);  // where that is refused, the run is only slower
  try {
    if (on_device) offload_of(worker).select();
    if (const auto warm_up = on_device ? array.device_warmup : array.thread_warmup) warm_up();
    worker.prepare(workers_);
    warmed_.count_down();
    gate_.wait();
    worker.work();
  } catch (const std::exception& error) {
    fail("prt_vsa_run", worker.firing() != nullptr ? worker.firing()->text() : name,
         " threw an exception: ", std::string(error.what()));
  }
}

void Run::end_workers() {
  for (const auto& worker : workers_) worker->order(Worker::kQuit);
  for (std::thread& thread : threads_) thread.join();
  if (transport) transport->close();
  Waiter waiter(progress_, {"prt_vsa_run"});
  while (transport && !transport->is_closed()) waiter.after_poll(pump_locked(true));
}

TerminationDetector::Counts Run::coordinate() {
  Waiter waiter(
      progress_,
      {.function = "prt_vsa_run",
       .argument = this,
       .awaits =
           [](void* run, int pe) {
             return static_cast<Run*>(run)->group.team().rank_of(pe) >= 0 ? 1 : 0;
           },
       .describe =
           [](void* run) {
             const Run& self = *static_cast<Run*>(run);
             return Description(describe_waiting(self, self.workers_, self.activity_.load() == 0));
           }});
  const std::chrono::nanoseconds tick = has_pump_ || runtime_.job().n_pes > 1 ? kTick : kTickAlone;
  for (auto last_news = Waiter::Clock::now();;) {
    std::unique_lock lock(pump_mutex_);
    bool moved = pump_locked(true);
    std::optional<TerminationDetector::Counts> verdict;
    moved |= detect_termination(verdict);
    if (verdict) return *verdict;
    if (workers_have_fired()) waiter.renew();
    if (moved || activity_.load() != 0) waiter.moved();
    waiter.look_around();
    lock.unlock();

    const auto now = Waiter::Clock::now();
    if (moved) last_news = now;
    const bool keen = has_pump_ && any_rests();
    if (keen && now - last_news < kKeenFor) {
      sched_yield();
    } else if (!moved && bell_.sleep_for(keen ? std::min(tick, (now - last_news) / 32) : tick)) {
      last_news = Waiter::Clock::now();
    }
  }
}

// Whether any has fired since this was last asked, or is in a firing now.
bool Run::workers_have_fired() {
  uint64_t rounds = 0;
  bool firing = false;
  for (const auto& worker : workers_) {
    rounds += worker->rounds();
    firing = firing || worker->firing() != nullptr;
  }
  return std::exchange(rounds_seen_, rounds) != rounds || firing;
}

bool Run::detect_termination(std::optional<TerminationDetector::Counts>& verdict) {
  if (!termination_.is_open()) {
    // Whatever could wake a worker now needs the lock, so their counts stand still.
    if (activity_.load() != 0) return false;
    TerminationDetector::Counts mine{};
    if (transport) mine = {transport->sent, transport->received};
    for (const auto& worker : workers_) {
      mine[kUnfinished] += worker->unfinished();
      mine[kHeld] += worker->least_growth() != INT64_MAX ? 1 : 0;
      mine[kStarved] += worker->offload && offload_of(*worker).is_starved() ? 1 : 0;
    }
    mine[kStopped] = is_stopped() ? 1 : 0;
    termination_.answer(mine);
  }
  if (!termination_.poll()) return false;
  verdict = termination_.verdict();
  if (!verdict || (*verdict)[kStopped] != 0) return true;
  if ((*verdict)[kStarved] != 0) {
    for (const auto& worker : workers_) {
      if (worker->offload) offload_of(*worker).fail_if_starved();
    }
    verdict.reset();  // another process ends the job
  } else if ((*verdict)[kHeld] != 0) {
    verdict.reset();
    relieve();
  }
  return true;
}

// Collective. Only the smallest of the full channels grow, so that those that need not stay within
// twice the size of one that must (after Parks, 1995).
void Run::relieve() {
  int64_t least = INT64_MAX;
  for (const auto& worker : workers_) least = std::min(least, worker->least_growth());
  group.reduce({&least, 1}, SYSTOLE_MIN);
  relief_limit = 2 * least;
  order_all(Worker::kRelieve);
}

void Run::order_all(Worker::Order order) {
  for (const auto& worker : workers_) {
    if (worker->order(order)) activity_.fetch_add(1);
  }
}

void Run::stop() {
  if (stopped_.exchange(true)) return;
  order_all(Worker::kStop);
  if (transport) transport->send_stop();
}

void Run::agree_on_cancellation() {
  int64_t first = array.cancelled ? group.rank() : group.size();
  group.reduce({&first, 1}, SYSTOLE_MIN);
  array.cancelled = group.broadcast(array.cancelled.value_or(""), static_cast<int>(first));
}

}  // namespace systole::prt
