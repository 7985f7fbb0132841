#include "runtime/dataflow/termination.hpp"

#include <utility>

namespace systole::prt {

void TerminationDetector::answer(const Counts& mine) {
  open_ = true;
  sums_ = mine;
  summed_ = 0;
  if (group_.size() > 1) dispatch();
}

void TerminationDetector::dispatch() {
  Router& router = *group_.team().router;
  systole_coll_request_t whole = group_.reduction(sums_, SYSTOLE_SUM);
  router.sign(whole);
  const Router::Route route = router.route(whole);
  request_ = Router::piece(whole, route, summed_);
  summed_ += request_.count;
  router.dispatch(*route.module, request_);
}

bool TerminationDetector::poll() {
  if (group_.size() > 1) {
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

}  // namespace systole::prt
