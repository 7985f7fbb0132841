#include "runtime/dataflow/rules.hpp"

#include <utility>

#include "framework/diag/messages.hpp"

using namespace systole;
using namespace systole::prt;

namespace {

bool is_open(const Input& input) { return input.on && !input.has_ended(); }

bool has_ended(Vdp& vdp) {
  return vdp.is_uncounted() && std::ranges::none_of(vdp.inputs(), is_open) &&
         std::ranges::any_of(vdp.inputs(), &Input::on);
}

void queue_for_turn(Rules& rules, Input& input) {
  if (input.on && !input.empty() && !std::exchange(input.is_queued, true))
    rules.turns->push_back(&input);
}

// A firing may have popped or switched any input.
void await_next_turn(Vdp& vdp) {
  Rules& rules = *vdp.rules;
  std::deque<Input*>& turns = *rules.turns;
  if (rules.chosen != nullptr) queue_for_turn(rules, *std::exchange(rules.chosen, nullptr));
  for (; !turns.empty() && (!turns.front()->on || turns.front()->empty()); turns.pop_front())
    turns.front()->is_queued = false;
  rules.is_starved = turns.empty() && std::ranges::any_of(vdp.inputs(), is_open);
  if (rules.is_starved) ++vdp.obstacles;
}

void fire_by_rules(prt_vdp_t* handle) {
  Vdp& vdp = *static_cast<Vdp*>(handle);
  Rules& rules = *vdp.rules;
  auto guard = vdp.guard();
  if (rules.fires_on_any && !rules.turns->empty()) {
    rules.chosen = rules.turns->front();
    rules.chosen->is_queued = false;
    rules.turns->pop_front();
  }
  const bool is_at_end = has_ended(vdp);
  guard = {};

  rules.has_switched_on = false;
  if (rules.is_uncounted) vdp.counter = INT_MAX;
  if (const auto function = is_at_end ? rules.end_function : rules.function) function(&vdp);

  guard = vdp.guard();
  const bool is_spent_source = rules.is_uncounted && vdp.n_inputs == 0 && vdp.n_outputs != 0 &&
                               rules.closed_outputs == vdp.n_outputs;
  if (is_at_end ? !rules.has_switched_on : is_spent_source) vdp.counter = 1;
  if (rules.fires_on_any) await_next_turn(vdp);
}

Vdp& before_run(const char* function, prt_vdp_t* handle) {
  Vdp& vdp = vdp_of(function, handle);
  if (vdp.worker != nullptr) fail(function, vdp.text(), ": its array has begun to run");
  return vdp;
}

}  // namespace

void prt::install_rules(Vdp& vdp) {
  vdp.rules->function = std::exchange(vdp.function, fire_by_rules);
  if (!vdp.rules->fires_on_any) return;
  vdp.rules->turns = std::make_unique<std::deque<Input*>>();
  await_next_turn(vdp);
}

bool prt::note_packet(Input& input) {
  Rules& rules = *input.vdp->rules;
  if (!rules.fires_on_any || !input.on) return false;
  queue_for_turn(rules, input);
  return std::exchange(rules.is_starved, false);
}

bool prt::note_end(Input& input) {
  Vdp& vdp = *input.vdp;
  const bool was_lacking = input.is_lacking();
  input.waits = false;
  input.is_ending = true;
  if (!vdp.rules->is_starved || !has_ended(vdp)) return was_lacking;
  vdp.rules->is_starved = false;
  return true;
}

void prt_vdp_end_function_set(prt_vdp_t* vdp, prt_vdp_function_t function) {
  const Vdp& self = before_run(__func__, vdp);
  if (!self.is_uncounted())
    fail(__func__, self.text(), " has a count, and so sees no end of a stream");
  self.rules->end_function = function;
}

void prt_vdp_fire_on_any(prt_vdp_t* vdp) {
  Vdp& self = before_run(__func__, vdp);
  if (!self.rules) self.rules = std::make_unique<Rules>();
  self.rules->fires_on_any = true;
}

int prt_vdp_ready_input(prt_vdp_t* vdp) {
  const Vdp& self = vdp_of(__func__, vdp);
  if (!self.rules || !self.rules->fires_on_any)
    fail(__func__, self.text(), " fires on all its inputs, not on any");
  return self.rules->chosen != nullptr ? self.rules->chosen->channel->dst_slot : -1;
}
