#include "framework/coll/router.hpp"

#include <algorithm>
#include <cstdlib>

#include "framework/coll/describe.hpp"
#include "framework/diag/messages.hpp"

namespace systole {
namespace {

// Whether each element of the result depends only on the elements at the same index.
bool splits(systole_coll_op_t op) {
  return op == SYSTOLE_COLL_BROADCAST || op >= SYSTOLE_COLL_REDUCE;
}

template <class T>
T* advanced(T* buffer, size_t bytes) {
  return buffer == nullptr ? nullptr
                           : reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(buffer) + bytes);
}

}  // namespace

Router::Router(const Stack& stack, const Progress& progress, const Devices& devices,
               systole_coll_team_t& team)
    : progress_(progress), devices_(devices), team_(team) {
  for (auto entry = stack.modules().rbegin(); entry != stack.modules().rend(); ++entry) {
    const auto& module = entry->as<systole_coll_module_t>();
    if (module.team_create != nullptr) module.team_create(&team);
    systole_coll_properties_t properties{entry->component->name.c_str(), 0, SIZE_MAX};
    module.properties(&team, &properties);
    offers_.insert(offers_.begin(), {&module, properties.operations, properties.max_bytes});
  }
  if (const auto* module = stack.for_devices<systole_coll_module_t>()) {
    if (module->team_create != nullptr) module->team_create(&team);
    systole_coll_properties_t properties{"", 0, SIZE_MAX};
    module->properties(&team, &properties);
    for_devices_ = {module, properties.operations, properties.max_bytes};
  }
  for (int op = 0; op < SYSTOLE_COLL_N_OPS; ++op) {
    const auto best = std::ranges::find_if(offers_, [&](auto& offer) { return takes(offer, op); });
    if (best != offers_.end()) best_.at(static_cast<size_t>(op)) = *best;
  }
  // PEs that share CPUs gain nothing from spinning.
  const Offer& first = offers_.front();
  if (!progress.crowded && first.module->try_barrier != nullptr &&
      (first.module->base.flags & SYSTOLE_MCA_WRAPS) == 0 && first.max_bytes == SIZE_MAX &&
      takes(first, SYSTOLE_COLL_BARRIER) && takes(first, SYSTOLE_COLL_BROADCAST) &&
      takes(first, SYSTOLE_COLL_ALLREDUCE))
    shortcuts_ = first.module;
}

void Router::resume(systole_coll_request_t&& request) {
  request.signature = log.signature();
  request.polled = shortcuts_->poll != nullptr ? 1 : 0;
  dispatch(*shortcuts_, request);
  finish(*shortcuts_, request);
}

void Router::barrier_by_request(const char* function) {
  systole_coll_request_t request{.op = SYSTOLE_COLL_BARRIER, .function = function};
  run(request);
}

void Router::poll() const { progress_.run(); }

void Router::close(bool last) {
  while (!lent_.empty()) take_back(lent_.begin()->first);
  if (for_devices_.module != nullptr && for_devices_.module->team_destroy != nullptr) {
    for_devices_.module->team_destroy(&team_, last ? 1 : 0);
  }
  for (const Offer& offer : offers_) {
    if (offer.module->team_destroy != nullptr) offer.module->team_destroy(&team_, last ? 1 : 0);
  }
}

bool Router::takes(const Offer& offer, int op) {
  return (offer.operations >> static_cast<unsigned>(op) & 1U) != 0 &&
         (op != SYSTOLE_COLL_ALLTOALLV || offer.max_bytes == SIZE_MAX);
}

bool Router::names_device_memory(const systole_coll_request_t& request) const {
  // With nothing to move, some members may pass NULL.
  if (request.count == 0 && request.op != SYSTOLE_COLL_ALLTOALLV) return false;
  return devices_.holds(request.dest) || devices_.holds(request.source);
}

Router::Route Router::route(const systole_coll_request_t& request) const {
  const size_t bytes = request.count * request.element_size;
  const bool on_device = devices_.in_use() && names_device_memory(request);
  for (const Offer& offer : on_device ? std::span(&for_devices_, 1) : std::span(offers_)) {
    if (!takes(offer, request.op)) continue;
    if (bytes <= offer.max_bytes) return {offer.module, SIZE_MAX};
    if (splits(request.op) && request.element_size <= offer.max_bytes) {
      return {offer.module, offer.max_bytes / request.element_size};
    }
  }
  fail(request.function, "no coll component in use runs ", systole_coll_op_name(request.op), " on ",
       bytes, on_device ? " bytes of device memory" : " bytes", "; see the parameter coll");
}

systole_coll_request_t Router::piece(const systole_coll_request_t& whole, Route route,
                                     size_t first) {
  systole_coll_request_t part = whole;
  part.count = std::min(route.piece, whole.count - first);
  part.dest = advanced(whole.dest, first * whole.element_size);
  part.source = advanced(whole.source, first * whole.element_size);
  return part;
}

void Router::divert(Detour detour, void* argument) {
  detour_ = detour;
  detour_argument_ = argument;
  best_ = {};
  shortcuts_ = nullptr;
}

void Router::sign(systole_coll_request_t& request) {
  const bool on_device = devices_.in_use() && names_device_memory(request);
  request.signature = log.add(CollectiveCall::of(request, team_.size, on_device));
}

void Router::run_slowly(systole_coll_request_t& request) {
  sign(request);
  detour_ != nullptr ? detour_(detour_argument_, request) : run_pieces(request);
}

void Router::run_pieces(const systole_coll_request_t& request) {
  const Route way = route(request);
  size_t first = 0;
  do {
    systole_coll_request_t part = piece(request, way, first);
    first += part.count;
    part.polled = way.module->poll != nullptr ? 1 : 0;
    dispatch(*way.module, part);
    finish(*way.module, part);
  } while (first < request.count);
}

void Router::wait(const systole_coll_module_t& module, systole_coll_request_t& request) {
  // A crowded wait drives it at once, and every instruction there delays the next PE's turn.
  if (!progress_.crowded || is_done(request)) progress_.run();
  struct Call {
    const Router& router;
    const systole_coll_module_t& module;
    systole_coll_request_t& request;

    static int awaits(void* argument, int pe) {
      const Call& it = *static_cast<Call*>(argument);
      return it.module.awaits != nullptr ? it.module.awaits(&it.request, pe) : 0;
    }
    static Description describe(void* argument) {
      const Call& it = *static_cast<Call*>(argument);
      return describe_collective(it.router.name, it.module, it.request);
    }
  } call{*this, module, request};
  Waiter waiter(progress_,
                {.function = request.function,
                 .argument = &call,
                 .awaits = Call::awaits,
                 .describe = Call::describe,
                 .is_rung = request.op == SYSTOLE_COLL_BARRIER ||
                            (request.op == SYSTOLE_COLL_ALLREDUCE && request.count == 1)});
  while (!is_done(request)) {
    const bool moved = module.poll != nullptr ? module.poll(&request) != 0 : progress_.run();
    waiter.after_poll(moved);
  }
}

void* Router::lend(size_t bytes) {
  const std::scoped_lock lock(lent_mutex_);
  for (const Offer& offer : offers_) {
    if (offer.module->lend == nullptr) continue;
    if (void* buffer = offer.module->lend(&team_, bytes)) {
      lent_[buffer] = offer.module;
      return buffer;
    }
  }
  void* buffer = std::malloc(bytes);
  if (buffer != nullptr) lent_[buffer] = nullptr;
  return buffer;
}

bool Router::take_back(void* buffer) {
  const std::scoped_lock lock(lent_mutex_);
  const auto loan = lent_.extract(buffer);
  if (loan.empty()) return false;
  if (loan.mapped() == nullptr) {
    std::free(buffer);
  } else if (loan.mapped()->take_back != nullptr) {
    loan.mapped()->take_back(&team_, buffer);
  }
  return true;
}

}  // namespace systole
