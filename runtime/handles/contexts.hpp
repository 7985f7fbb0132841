// Communication contexts.
#pragma once

#include <systole/shmem/direct.h>

#include <set>

#include "framework/rma/ordering.hpp"
#include "runtime/handles/teams.hpp"

// What shmem_ctx_t points at.
struct systole_ctx {
  systole_direct_context_t ranks{};  // first, for inline.h
  systole::Team* team = nullptr;     // null once the context is destroyed
  systole_mca_ctx_t view{};
  std::vector<void*> state;
};

namespace systole {

using Context = systole_ctx;

class Contexts {
 public:
  Contexts(const Ordering& ordering, size_t slots, Team& world);
  ~Contexts();
  Contexts(const Contexts&) = delete;
  Contexts& operator=(const Contexts&) = delete;

  const Ordering& ordering() const { return ordering_; }
  Context& standard() const { return *default_; }

  // Ends the job unless the handle names a live context.
  Context& get(const char* function, shmem_ctx_t handle) const {
    return handle == SHMEM_CTX_DEFAULT ? *default_ : get_other(function, handle);
  }

  Context* create(Team& team, long options);  // null if a module cannot make another
  void destroy(Context& context);
  void destroy_all_of(const Team& team);
  void quiet_all();

 private:
  static Context& get_other(const char* function, shmem_ctx_t handle);

  const Ordering& ordering_;
  size_t slots_;
  Pool<Context> pool_;
  std::mutex mutex_;
  std::map<const Team*, std::set<Context*>> by_team_;
  Context* default_;
};

}  // namespace systole
