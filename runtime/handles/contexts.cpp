#include "runtime/handles/contexts.hpp"

#include "framework/diag/messages.hpp"

namespace systole {

Contexts::Contexts(const Ordering& ordering, size_t slots, Team& world)
    : ordering_(ordering), slots_(slots), default_(create(world, 0)) {
  if (default_ == nullptr) throw Error("a component could not create the default context");
}

Contexts::~Contexts() {
  for (auto context = pool_.all().rbegin(); context != pool_.all().rend(); ++context) {
    if (context->team != nullptr) ordering_.destroy(context->view);
  }
}

Context& Contexts::get_other(const char* function, shmem_ctx_t handle) {
  if (handle == SHMEM_CTX_INVALID) fail(function, "the context is SHMEM_CTX_INVALID");
  if (reinterpret_cast<uintptr_t>(handle) < kFirstObjectHandle || handle->team == nullptr) {
    fail(function, "context ", handle, " has been destroyed, or was never created");
  }
  return *handle;
}

Context* Contexts::create(Team& team, long options) {
  Context& context = pool_.take();
  context.state.assign(slots_, nullptr);
  context.view = {options, context.state.data()};
  if (!ordering_.create(context.view)) {
    pool_.give(context);
    return nullptr;
  }
  context.team = &team;
  context.ranks.size = team.view.members == nullptr ? static_cast<unsigned>(team.view.size) : 0;
  context.ranks.start = team.view.start;
  context.ranks.stride = team.view.stride;
  const std::scoped_lock lock(mutex_);
  by_team_[&team].insert(&context);
  return &context;
}

void Contexts::destroy(Context& context) {
  ordering_.quiet(context.view);
  ordering_.destroy(context.view);
  {
    const std::scoped_lock lock(mutex_);
    by_team_[context.team].erase(&context);
  }
  context.team = nullptr;
  context.ranks.size = 0;
  pool_.give(context);
}

void Contexts::destroy_all_of(const Team& team) {
  std::unique_lock lock(mutex_);
  const std::set<Context*> contexts = by_team_[&team];
  lock.unlock();
  for (Context* context : contexts) destroy(*context);
}

void Contexts::quiet_all() {
  for (Context& context : pool_.all()) {
    if (context.team != nullptr) ordering_.quiet(context.view);
  }
}

}  // namespace systole
