#include "plans.hpp"

#include <algorithm>

#include "../reduce.hpp"

namespace basic {
namespace {

constexpr size_t kMostPlans = 16;
// Idle plans go when their temporary buffers add up to more.
constexpr size_t kMostIdleBytes = size_t{64} << 20U;

bool is_first_of_exscan(const Request& request) {
  return request.op == SYSTOLE_COLL_EXSCAN && request.team->rank == 0;
}

}  // namespace

struct Plans::Plan {
  Plan(const systole_sched_module_t& module, const Draft& draft, std::vector<size_t> description,
       const char* function)
      : sched(module), key(std::move(description)), temporary_bytes(draft.temporary_bytes) {
    const systole_sched_plan_t plan = draft.plan();
    schedule = sched.create(&plan);
    if (temporary_bytes == 0) return;
    // Where peers can map it, a transfer is a plain copy.
    shared = services->shared_alloc(temporary_bytes);
    if (shared == nullptr) private_memory.reset(new (std::nothrow) char[temporary_bytes]);
    buffers[Place::kTemporary] = shared != nullptr ? shared : private_memory.get();
    if (buffers[Place::kTemporary] == nullptr) {
      fatal(function, ": there is no memory for a temporary buffer of ", temporary_bytes, " bytes");
    }
  }
  ~Plan() {
    sched.destroy(schedule);
    services->shared_free(shared);
  }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // From any thread, without the team's lock.
  static void on_done(systole_sched_run_t* run) {
    Plan& plan = *static_cast<Plan*>(run->user);
    if (plan.fills_meanwhile && !plan.is_half_done.exchange(true)) return;
    Request& done = *plan.request.load(std::memory_order_relaxed);
    // In place, the source was there until it had been sent.
    if (is_first_of_exscan(done) && !plan.fills_meanwhile)
      fill_with_identity(done.dest, done.count, done.type, done.reduction);
    plan.request.store(nullptr, std::memory_order_release);  // the plan may then be reused
    systole_coll_complete(&done);
  }

  bool idle() const { return request.load(std::memory_order_acquire) == nullptr; }

  const systole_sched_module_t& sched;
  std::vector<size_t> key;
  size_t temporary_bytes;
  void* schedule;
  void* shared = nullptr;
  std::unique_ptr<char[]> private_memory;
  std::array<void*, 3> buffers{};
  systole_sched_run_t run{};
  std::atomic<Request*> request = nullptr;
  // An identity is written while the schedule runs. Whichever ends second completes the request.
  bool fills_meanwhile = false;
  std::atomic<bool> is_half_done = false;
};

Plans::Plans(const TeamConfig& config)
    : sched_(*lower_table<systole_sched_module_t>("sched", 0)), config_(config) {}

Plans::~Plans() = default;

// All that a schedule depends on. The buffers' addresses are not part of it.
void Plans::describe(const Algorithm& algorithm, const Request& request) {
  key_ = {static_cast<size_t>(&algorithm - kAlgorithms.data()),
          request.op,
          static_cast<size_t>(request.root),
          request.count,
          request.element_size,
          request.type,
          request.reduction,
          request.dest_stride,
          request.source_stride};
  for (const size_t* list :
       {request.dest_counts, request.dest_offsets, request.source_counts, request.source_offsets}) {
    if (list != nullptr) key_.insert(key_.end(), list, list + request.team->size);
  }
}

bool Plans::make_room() {
  size_t idle_bytes = 0;
  for (size_t i = plans_.size(); i-- > 0;) {
    if (!plans_[i]->idle()) continue;
    idle_bytes += plans_[i]->temporary_bytes;
    if (idle_bytes > kMostIdleBytes) plans_.erase(plans_.begin() + static_cast<ptrdiff_t>(i));
  }
  if (plans_.size() < kMostPlans) return true;
  const auto oldest = std::ranges::find_if(plans_, [](const auto& plan) { return plan->idle(); });
  if (oldest == plans_.end()) return false;
  plans_.erase(oldest);
  return true;
}

bool Plans::start(const Algorithm& algorithm, Request& request) {
  describe(algorithm, request);
  const auto found = std::find_if(plans_.rbegin(), plans_.rend(), [&](const auto& plan) {
    return plan->idle() && plan->key == key_;
  });
  if (found != plans_.rend()) {
    std::rotate(plans_.rbegin(), found, found + 1);
  } else {
    if (!make_room()) return false;
    Draft draft;
    Builder builder(draft, config_, request);
    algorithm.build(builder);
    plans_.push_back(std::make_unique<Plan>(sched_, draft, key_, request.function));
  }

  Plan& plan = *plans_.back();
  plan.request.store(&request, std::memory_order_relaxed);  // the schedule's lock publishes it
  plan.buffers[Place::kSource] = const_cast<void*>(request.source);
  plan.buffers[Place::kDest] = request.dest;
  plan.run = {.context = request.team->id,
              // Packets of another call then match no receive.
              .tag = request.tag + signature_of(request, services->job->signed_collectives != 0),
              .buffers = plan.buffers.data(),
              .function = request.function,
              .polled = request.polled,
              .callback = Plan::on_done,
              .user = &plan};
  const bool fills = plan.fills_meanwhile =
      is_first_of_exscan(request) && request.dest != request.source;
  if (fills) plan.is_half_done = false;
  sched_.start(plan.schedule, &plan.run);
  if (fills) {
    fill_with_identity(request.dest, request.count, request.type, request.reduction);
    Plan::on_done(&plan.run);
  }
  return true;
}

bool Plans::poll(const Request& request) const {
  const auto found = std::find_if(plans_.rbegin(), plans_.rend(),
                                  [&](const auto& plan) { return plan->request == &request; });
  return found != plans_.rend() && sched_.poll((*found)->schedule) != 0;
}

bool Plans::awaits(int pe) const {
  return std::ranges::any_of(plans_, [&](const auto& plan) {
    return !plan->idle() && sched_.awaits(plan->schedule, pe) != 0;
  });
}

}  // namespace basic
