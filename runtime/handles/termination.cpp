#include "runtime/handles/termination.hpp"

#include <utility>

#include "framework/coll/describe.hpp"

namespace systole {

void TerminationDetector::answer(const Counts& mine) {
  open_ = true;
  sums_ = mine;
  summed_ = 0;
  if (team_.view.size > 1) dispatch();
}

void TerminationDetector::dispatch() {
  Router& router = *team_.router;
  systole_coll_request_t whole{.op = SYSTOLE_COLL_ALLREDUCE,
                               .function = function_,
                               .dest = sums_.data(),
                               .source = sums_.data(),
                               .count = sums_.size(),
                               .element_size = sizeof(int64_t),
                               .type = SYSTOLE_INT64,
                               .reduction = SYSTOLE_SUM};
  router.sign(whole);
  const Router::Route route = router.route(whole);
  module_ = route.module;
  request_ = Router::piece(whole, route, summed_);
  summed_ += request_.count;
  const auto start = [this] { team_.router->dispatch(*module_, request_); };
  team_.check ? team_.check->agree(whole, start) : start();
}

bool TerminationDetector::poll() {
  if (team_.view.size > 1) {
    if (!is_done(request_)) return false;
    if (summed_ < sums_.size()) {
      dispatch();
      return false;
    }
  }
  open_ = false;
  return true;
}

std::optional<TerminationDetector::Counts> TerminationDetector::verdict() {
  if (std::exchange(before_, sums_) != sums_ || sums_[kSent] != sums_[kReceived]) return {};
  // The caller may set things moving again, and these rounds say nothing of what follows.
  before_.reset();
  return sums_;
}

bool TerminationDetector::awaits(int pe) {
  if (team_.check && team_.check->holds_back()) return team_.check->awaits(pe);
  return team_.view.size > 1 && !is_done(request_) && module_->awaits != nullptr &&
         module_->awaits(&request_, pe) != 0;
}

Description TerminationDetector::describe() const {
  return describe_group_wait(collective_text(team_.view, team_.router->name, {}),
                             {team_.view.id, team_.router->log.count()}, members_of(team_.view));
}

}  // namespace systole
