// What the three modules have in common: their life, their contexts, fence and quiet.
#pragma once

#include "network.hpp"

// Starts the definition of the symbol that mca_ucx.so looks for.
#define UCX_COMPONENT(FRAMEWORK) \
  extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_impl_##FRAMEWORK

namespace ucx {

// From the first module's enable to the last one's finalize.
inline Network* network = nullptr;
// Where contexts keep their port.
inline int port_slot = 0;

inline Port& port_of(const systole_mca_ctx_t* ctx) {
  return *static_cast<Port*>(ctx->state[port_slot]);
}

// One framework's hold on UCX. Never destroyed: the implicit finalize comes after destructors.
class Member {
 public:
  const char* init(const systole_mca_services_t* given, int slot);
  // False, with the reason, if UCX cannot start.
  bool offer(const char** reason);
  bool is_native(int64_t path) const { return library_->is_native(path); }
  // Collective. The first to join polls for all.
  void join();
  int progress() const { return polls_ && network->poll() ? 1 : 0; }
  bool has_joined() const { return joined_; }
  void finalize();

 private:
  int slot_ = 0;
  std::shared_ptr<Library> library_;
  bool joined_ = false;
  bool polls_ = false;
};

inline int settled() { return network->settle() ? 1 : 0; }

// Both the rma and the atomic module have these, and the second call finds nothing left to do.
int create_context(systole_mca_ctx_t* ctx);
void destroy_context(systole_mca_ctx_t* ctx);
void fence(systole_mca_ctx_t* ctx);
void quiet(systole_mca_ctx_t* ctx, int pe);

constexpr systole_mca_ordering_t kOrdering = {.ctx_create = guarded<create_context>,
                                              .ctx_destroy = guarded<destroy_context>,
                                              .fence = guarded<fence>,
                                              .quiet = guarded<quiet>};

}  // namespace ucx
