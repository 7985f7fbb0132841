#include "team.hpp"

namespace basic {

Team::Team(const systole_coll_team_t& view, const std::vector<Rule>& rules, int radix)
    : view_(view), config_{rules, radix, Hosts(view)} {}

void Team::open() {
  bool one_host = true;
  for (int rank = 0; one_host && rank < view_.size; ++rank) {
    one_host = PeerMemory(systole_coll_team_pe(&view_, rank)).is_mapped();
  }
  if (one_host) {
    area_ = std::make_unique<SharedArea>(view_);
    const Location own = area_->own_location();
    std::vector<Location> all(static_cast<size_t>(view_.size));
    run_alone(kBruck, {.op = SYSTOLE_COLL_ALLGATHER,
                       .function = "creating a team or an active set",
                       .dest = all.data(),
                       .source = &own,
                       .count = sizeof own});
    area_->connect(all);
  }

  for (const Rule& rule : config_.rules) {
    if (!rule.pes.has(static_cast<size_t>(view_.size)) || !can_run(*rule.algorithm)) continue;
    for (size_t op = 0; op < choices_.size(); ++op) {
      if ((rule.operations & ops(op)) == 0) continue;
      std::vector<Choice>& choices = choices_.at(op);
      const bool is_covered = !choices.empty() && choices.back().algorithm->build != nullptr &&
                              choices.back().bytes.has(0) && choices.back().bytes.has(SIZE_MAX);
      if (!is_covered) choices.push_back({rule.bytes, rule.algorithm});
    }
  }
  for (size_t op = 0; op < choices_.size(); ++op) {
    size_t most = Flags::largest_small(static_cast<int>(op), view_.size);
    for (const auto& [bytes, algorithm] : choices_.at(op)) {
      if (!bytes.has(0)) {
        most = std::min(most, bytes.least - 1);
        continue;
      }
      if (algorithm != &kFlags) break;
      const size_t below = std::min(most, bytes.most) + 1;
      const size_t tiny = area_->fits_tiny(0) ? TinyCell::kBytes + 1 : 0;
      const size_t tried = op == SYSTOLE_COLL_BROADCAST ? below : std::min(below, tiny);
      // A try has the caller's signature, which a request has only if all modules pass it on.
      shortcuts_.at(op) = {below, services->job->signed_collectives != 0 ? tried : 0,
                           Flags::for_small(static_cast<int>(op))};
      break;
    }
  }
}

bool Team::can_run(const Algorithm& algorithm) const {
  if (&algorithm == &kTwoLevel) return config_.hosts.has_two_levels();
  return algorithm.build != nullptr || area_ != nullptr;
}

void Team::close() {
  if (area_)
    run_alone(kDissemination, {.op = SYSTOLE_COLL_BARRIER, .function = "shmem_team_destroy"});
}

// Under tag 0, which no dispatched request has.
void Team::run_alone(const Algorithm& algorithm, Request request) {
  request.team = &view_;
  request.element_size = 1;
  request.polled = 1;
  struct Call {
    Plans plans;
    Request& request;
  } call{Plans(config_), request};
  call.plans.start(algorithm, request);

  const systole_mca_wait_t wait{request.function, &call,
                                [](void* argument) {
                                  Call& it = *static_cast<Call*>(argument);
                                  if (it.request.done != 0)
                                    return SYSTOLE_MCA_DONE;  // only this thread completes it
                                  return it.plans.poll(it.request) ? SYSTOLE_MCA_MOVED
                                                                   : SYSTOLE_MCA_IDLE;
                                },
                                [](void* argument, int pe) {
                                  return static_cast<Call*>(argument)->plans.awaits(pe) ? 1 : 0;
                                }};
  services->wait(&wait);
}

void Team::enqueue(Request& request) {
  request.module[0] = nullptr;
  is_idle_.store(false, std::memory_order_relaxed);  // only this thread reads it
  if (first_ == nullptr) {
    first_ = &request;
  } else {
    last_->module[0] = &request;
  }
  last_ = &request;
}

void Team::choose(const Request& request) {
  const std::vector<Choice>& choices = choices_[request.op];
  const size_t bytes = block_bytes(request);
  // The default rules end with one that takes anything.
  const Choice* choice = &choices[next_choice_];
  while (!choice->bytes.has(bytes) || (choice->algorithm == &kFlags && !Flags::suits(request)) ||
         (choice->algorithm == &kTree && !Tree::suits(request)))
    ++choice;
  next_choice_ = static_cast<size_t>(choice - choices.data()) + 1;
  algorithm_ = choice->algorithm;
  if (algorithm_->build != nullptr) return;
  area_->begin(request);
  area_->set_spin_count(request.polled != 0 ? spin_count_ : 0);
  flags_ = {};
  advance_flags_ = Flags::for_any(request.op);
  direct_.begin();
  if (algorithm_ != &kTree) return;
  if (!tree_) tree_ = std::make_unique<Tree>(view_);
  tree_->begin();
}

bool Team::advance() {
  bool moved = false;
  while (first_ != nullptr) {
    Request& request = *first_;
    // Read first: once it is complete, the request is its owner's again.
    auto* next = static_cast<Request*>(request.module[0]);
    if (algorithm_ == nullptr) choose(request);

    if (algorithm_->build != nullptr) {
      if (!plans_.start(*algorithm_, request)) return moved;
    } else {
      const Step step = algorithm_ == &kFlags  ? advance_flags_(flags_, *area_, request)
                        : algorithm_ == &kTree ? tree_->advance(*area_, request)
                                               : direct_.advance(*area_, request);
      if (step == Step::kUnsuitable) {
        algorithm_ = nullptr;
        moved = true;
        continue;
      }
      if (step != Step::kDone) return moved || step == Step::kMoved;
      systole_coll_complete(&request);
    }
    first_ = next;
    algorithm_ = nullptr;
    next_choice_ = 0;
    moved = true;
  }
  // Release: the caller's next collective may use the area without the lock.
  if (moved) is_idle_.store(true, std::memory_order_release);
  return moved;
}

// For the team as a whole: a PE that has left will not do its part in any of them.
bool Team::awaits(int pe) const {
  if (plans_.awaits(pe)) return true;
  if (algorithm_ == nullptr || algorithm_->build != nullptr) return false;
  for (int rank = 0; rank < view_.size; ++rank) {
    if (systole_coll_team_pe(&view_, rank) == pe) return area_->awaits(rank);
  }
  return false;
}

}  // namespace basic
