// coll/basic: every collective, on shared flags within a host and as schedules anywhere.
#include <systole/mca/coll_tuning.h>

#include <map>
#include <stdexcept>

#include <systole/mca/support/background.hpp>
#include "team.hpp"

namespace basic {
namespace {

const char* rules_text = nullptr;
int64_t radix = 0;
int slot = 0;

struct State {
  std::map<std::string, std::vector<Rule>> parsed;  // teams refer to these
  const std::vector<Rule>* rules = nullptr;         // for new teams
  systole::support::Background<Team> background;
}* state = nullptr;

Team& team_of(const systole_coll_team_t* view) { return *static_cast<Team*>(view->state[slot]); }

// PEs with different rules would wait for each other in different algorithms.
bool all_agree() {
  const size_t own = std::hash<std::string>()(cat(rules_text, "/", radix));
  size_t first = own;
  if (services->job->pe == 0) boot().put("coll.basic", &own, sizeof own);
  boot().fence();
  boot().get(0, "coll.basic", &first, sizeof first);
  return first == own;
}

const char* check_rules(const char* value) {
  try {
    parse_rules(value);
    return nullptr;
  } catch (const systole::support::Error& error) {
    return lasting(error.what());
  }
}

void use_rules(const char* rules) {
  if (const char* problem = check_rules(rules)) fatal("coll/basic: ", problem);
  std::vector<Rule> all;
  for (const char* part : {std::string_view(rules) != kDefaultRules ? rules : "",
                           services->job->crowded != 0 ? kCrowdedRules : "", kDefaultRules}) {
    for (const Rule& rule : parse_rules(part)) all.push_back(rule);
  }
  state->rules = &state->parsed.emplace(rules, std::move(all)).first->second;
}

const char* algorithm_at(const systole_coll_team_t* view, int op, size_t place, int* mapped_only) {
  for (const Algorithm& algorithm : kAlgorithms) {
    if (!algorithm.runs(op) || !team_of(view).can_run(algorithm) || place-- != 0) continue;
    *mapped_only = &algorithm == &kDirect ? 1 : 0;
    return algorithm.name.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
  }
  return nullptr;
}

const char* enable() {
  if (!all_agree()) return "coll_basic_rules and coll_basic_radix must be the same as on PE 0";
  state = new State;
  use_rules(rules_text);
  return nullptr;
}

void team_create(systole_coll_team_t* view) {
  auto* team = new Team(*view, *state->rules, static_cast<int>(radix));
  view->state[slot] = team;
  state->background.expect();
  team->open();
}

void team_destroy(systole_coll_team_t* view, int last) {
  Team& team = team_of(view);
  state->background.forget(team);
  if (last == 0) team.close();
  delete &team;
}

void dispatch(Request* request) {
  Team& team = team_of(request->team);
  const bool polled = request->polled != 0;
  team.lock.lock();
  const bool busy = !team.start(*request);
  team.lock.unlock();
  if (busy && !polled) state->background.add(team);
}

template <auto kMethod, class... Arguments>
[[gnu::flatten]] int attempt(const systole_coll_team_t* view, Arguments... arguments) {
  return (team_of(view).*kMethod)(arguments...) ? 1 : 0;
}

int poll(Request* request) {
  Team& team = team_of(request->team);
  if (!team.lock.try_lock()) return 0;
  const std::scoped_lock guard(std::adopt_lock, team.lock);
  return team.poll(*request) ? 1 : 0;
}

int awaits(Request* request, int pe) {
  Team& team = team_of(request->team);
  const std::scoped_lock guard(team.lock);
  return team.awaits(pe) ? 1 : 0;
}

constexpr systole_coll_module_t kModule = {
    .base = {.version = SYSTOLE_COLL_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE | SYSTOLE_MCA_CONCURRENT,
             .enable = enable,
             .progress = [] { return state->background.advance() ? 1 : 0; }},
    .properties =
        [](const systole_coll_team_t*, systole_coll_properties_t* properties) {
          *properties = {"basic", kAllOps, SIZE_MAX};
        },
    .dispatch = dispatch,
    .poll = poll,
    .awaits = awaits,
    .team_create = team_create,
    .team_destroy = team_destroy,
    .lend = [](const systole_coll_team_t*, size_t bytes) { return services->shared_alloc(bytes); },
    .take_back = [](const systole_coll_team_t*, void* buffer) { services->shared_free(buffer); },
    .try_barrier = attempt<&Team::try_barrier>,
    .try_broadcast = attempt<&Team::try_broadcast>,
    .try_allreduce = attempt<&Team::try_allreduce>};

const systole_mca_param_t kParams[] = {
    {.name = "rules",
     .type = SYSTOLE_MCA_STRING,
     .default_value = kDefaultRules,
     .help =
         "Chooses algorithms: OPERATION[:BYTES[:PES]]=ALGORITHM, separated by commas. The first "
         "rule that matches and can run wins; the default rules follow any that are given",
     .text = &rules_text,
     .check = check_rules},
    {.name = "radix",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "4",
     .help = "The k of the algorithm knomial",
     .number = &radix,
     .min = 2,
     .max = 1024},
    {}};

const char* init(const systole_mca_services_t* given, int own_slot) {
  slot = own_slot;
  return keep_services(given, own_slot);
}

void finalize() {
  delete state;
  state = nullptr;
}

}  // namespace

extern "C" SYSTOLE_EXPORT const systole_coll_tuning_t mca_coll_basic_tuning = {algorithm_at,
                                                                               use_rules};

BASIC_COMPONENT(coll) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                         .help = "Shared flags and direct access on one host; schedules anywhere",
                         .priority = kPriority,
                         .param_size = sizeof(systole_mca_param_t),
                         .params = kParams,
                         .init = init,
                         .query = [](int*, const char**) { return &kModule.base; },
                         .finalize = finalize,
                         .settled = always_settled};

}  // namespace basic
