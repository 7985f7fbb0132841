// systole/schedule.h: checks the arguments, and keeps a schedule's items until they are planned.
#include <optional>

#include "runtime/core/arguments.hpp"
#include "runtime/device/stream_call.hpp"
#include "runtime/schedule/layout.hpp"
#include "runtime/schedule/plan.hpp"
#include "runtime/schedule/stream_plan.hpp"

using namespace systole;
using namespace systole::schedule;

// What systole_schedule_t points at. It is the user's, and may outlive its team and its runtime.
struct systole_schedule final : Dependent {
  systole_schedule(Runtime& owner, Team& members, unsigned options)
      : runtime(&owner),
        team(&members),
        team_id(members.view.id),
        // Splits are counted by all members alike, and take their place in the same order.
        number(++members.splits),
        as_completed((options & SYSTOLE_SCHEDULE_AS_COMPLETED) != 0) {}

  void detach() override {
    check_idle("shmem_finalize");
    plan.reset();
    runtime = nullptr;
  }

  void check_idle(const char* function) const {
    if (!plan || !plan->is_running()) return;
    fail(function, "a schedule is still running: ", plan->describe_unfinished(), " is unfinished");
  }

  Team& live_team(const char* function) const {
    if (!team->router || team->view.id != team_id) {
      fail(function, "the schedule's team has been destroyed");
    }
    return *team;
  }

  Runtime* runtime;  // null once it has been finalized
  Team* team;
  uint64_t team_id;
  uint64_t number;
  bool as_completed;
  Items items;
  std::optional<Plan> plan;               // from commit until the items change
  std::unique_ptr<StreamPlan> on_stream;  // from the first run on a stream until the next commit
  std::string verdict;                    // of the last check
};

namespace {

systole_schedule& usable(const char* function, systole_schedule_t schedule) {
  running(function);
  check_not_null(function, "the schedule", schedule);
  if (schedule->runtime == nullptr) fail(function, "the schedule is from before shmem_finalize");
  return *schedule;
}

Plan& plan_of(const char* function, systole_schedule_t schedule) {
  std::optional<Plan>& plan = usable(function, schedule).plan;
  if (!plan) fail(function, "the schedule is new or has changed; call systole_schedule_commit");
  return *plan;
}

size_t checked_depth(const char* function, int depth) {
  if (depth < 0) fail(function, "the depth is ", depth, ", and must not be negative");
  return static_cast<size_t>(depth);
}

Item new_item(const char* function, systole_schedule_t handle, int direction, int peer,
              const void* buffer, const systole_layout_t& layout, Hook pre, Hook post) {
  systole_schedule& schedule = usable(function, handle);
  schedule.check_idle(function);
  if (direction != SYSTOLE_SCHEDULE_SEND && direction != SYSTOLE_SCHEDULE_RECV) {
    fail(function, "the direction is ", direction,
         ", not SYSTOLE_SCHEDULE_SEND or SYSTOLE_SCHEDULE_RECV");
  }
  const int pe = check_pe(function, schedule.live_team(function), peer, "the peer");
  schedule.plan.reset();
  const auto kind = direction == SYSTOLE_SCHEDULE_SEND ? SYSTOLE_SCHED_SEND : SYSTOLE_SCHED_RECV;
  std::vector<size_t> offsets;
  Item item{make_item(function, kind, pe, buffer, layout, offsets), peer, pre, post};
  if (item.transfer.offsets != nullptr)
    item.offsets = std::make_shared<const std::vector<size_t>>(std::move(offsets));
  return item;
}

Matching match(const char* function, const systole_schedule& schedule) {
  return {function, schedule.live_team(function), schedule.number, schedule.items};
}

}  // namespace

systole_schedule_t systole_schedule_create(shmem_team_t team, unsigned options) {
  Runtime& runtime = running(__func__);
  if ((options & ~SYSTOLE_SCHEDULE_AS_COMPLETED) != 0) {
    fail(__func__, "the options are ", options, ", not 0 or SYSTOLE_SCHEDULE_AS_COMPLETED");
  }
  auto* schedule = new systole_schedule(runtime, runtime.teams().get(__func__, team), options);
  runtime.dependents().add(*schedule);
  return schedule;
}

void systole_schedule_append(systole_schedule_t schedule, systole_schedule_direction_t direction,
                             int peer, const void* buffer, systole_layout_t layout,
                             systole_schedule_hook_t pre, void* pre_argument,
                             systole_schedule_hook_t post, void* post_argument) {
  const Item item = new_item(__func__, schedule, direction, peer, buffer, layout,
                             {pre, pre_argument}, {post, post_argument});
  schedule->items.push_back(item);
}

void systole_schedule_prepend(systole_schedule_t schedule, systole_schedule_direction_t direction,
                              int peer, const void* buffer, systole_layout_t layout,
                              systole_schedule_hook_t pre, void* pre_argument,
                              systole_schedule_hook_t post, void* post_argument) {
  const Item item = new_item(__func__, schedule, direction, peer, buffer, layout,
                             {pre, pre_argument}, {post, post_argument});
  schedule->items.push_front(item);
}

void systole_schedule_commit(systole_schedule_t schedule) {
  usable(__func__, schedule).check_idle(__func__);
  const TraceSpan span(schedule->runtime->trace(Layer::kSchedules), __func__);
  const Matching matching = match(__func__, *schedule);
  if (!matching.problem().empty()) fail(__func__, matching.problem());
  schedule->on_stream.reset();
  // A team's id is a hash, so the numbers after it are no other's context.
  const uint64_t context = schedule->team_id + ++schedule->team->splits;
  schedule->plan.emplace(__func__, schedule->runtime->modules(), schedule->runtime->progress(),
                         schedule->runtime->trace(Layer::kSchedules), schedule->items, matching,
                         context, schedule->as_completed);
}

const char* systole_schedule_check(systole_schedule_t schedule, int depth) {
  const Limits limits{checked_depth(__func__, depth), usable(__func__, schedule).as_completed};
  const Matching matching = match(__func__, *schedule);
  schedule->verdict = matching.problem().empty() ? matching.deadlock(limits) : matching.problem();
  return schedule->verdict.empty() ? nullptr : schedule->verdict.c_str();
}

void systole_schedule_free(systole_schedule_t* schedule) {
  check_not_null(__func__, "the pointer to the schedule", schedule);
  systole_schedule* const old = std::exchange(*schedule, nullptr);
  if (old == nullptr) return;
  if (old->runtime != nullptr) {
    // In a job that is being ended, or in a forked child, peers may still be using its memory.
    if (is_past_exit() || process.phase == Phase::kForked) return;
    old->check_idle(__func__);
    old->runtime->dependents().remove(*old);
  }
  delete old;
}

void systole_schedule_start(systole_schedule_t schedule) {
  plan_of(__func__, schedule).start(__func__);
}

int systole_schedule_progress(systole_schedule_t schedule) {
  return plan_of(__func__, schedule).progress() ? 1 : 0;
}

void systole_schedule_wait(systole_schedule_t schedule) {
  plan_of(__func__, schedule).wait(__func__);
}

void systole_schedule_execute(systole_schedule_t schedule, int depth) {
  plan_of(__func__, schedule).execute(__func__, checked_depth(__func__, depth));
}

void systole_schedule_run_on_stream(systole_schedule_t schedule, systole_stream_t stream) {
  const char* const function = __func__;
  Plan& plan = plan_of(function, schedule);
  Runtime& runtime = *schedule->runtime;
  Team& team = schedule->live_team(function);
  StreamCall call(function, stream, team.handle);
  std::unique_ptr<StreamPlan>& on_stream = schedule->on_stream;
  if (!on_stream)
    on_stream =
        std::make_unique<StreamPlan>(runtime, team, schedule->items, match(function, *schedule));
  plan.run_around(function, [&] {
    if (!on_stream->works) return call.wait_for_stream(), false;
    if (!call.begin()) return false;
    for (const auto& [dest, source, blocks] : on_stream->copies)
      runtime.devices().copy(function, stream, dest, source, blocks);
    call.barrier();
    return true;
  });
}
