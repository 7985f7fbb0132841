// Contexts, sessions, fence and quiet.
#include "runtime/shmem/define.hpp"

#include <span>

#include "runtime/shmem/access.hpp"

using namespace systole;

namespace {

int create(const char* function, shmem_team_t team, long options, shmem_ctx_t* ctx) {
  const Runtime& runtime = running(function);
  check_not_null(function, "ctx", ctx);
  constexpr long kKnown = SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE;
  *ctx = team == SHMEM_TEAM_INVALID || (options & ~kKnown) != 0
             ? SHMEM_CTX_INVALID
             : runtime.contexts().create(runtime.teams().get(function, team), options);
  return *ctx == SHMEM_CTX_INVALID ? 1 : 0;
}

// The routines here do nothing on SHMEM_CTX_INVALID.
template <class Action>
void with_context(const char* function, shmem_ctx_t ctx, const Action& action) {
  const Runtime& runtime = running(function);
  if (ctx != SHMEM_CTX_INVALID) action(runtime, runtime.contexts().get(function, ctx));
}

void fence(const char* function, shmem_ctx_t ctx) {
  with_context(function, ctx, [](const Runtime& runtime, Context& context) {
    runtime.contexts().ordering().fence(context.view);
  });
}

[[gnu::cold, gnu::noinline]] void traced_quiet(const Runtime& runtime, const char* function,
                                               Context& context) {
  const TraceSpan span(runtime.trace(Layer::kRma), function);
  runtime.contexts().ordering().quiet(context.view);
}

void quiet(const char* function, shmem_ctx_t ctx) {
  with_context(function, ctx, [&](const Runtime& runtime, Context& context) {
    runtime.trace(Layer::kRma).on() ? traced_quiet(runtime, function, context)
                                    : runtime.contexts().ordering().quiet(context.view);
  });
}

void quiet_pes(const char* function, shmem_ctx_t ctx, const int* pes, size_t count) {
  with_context(function, ctx, [&](const Runtime& runtime, Context& context) {
    if (count != 0) check_not_null(function, "target_pes", pes);
    for (const int pe : std::span(pes, count)) {
      runtime.contexts().ordering().quiet(context.view, check_pe(function, *context.team, pe));
    }
  });
}

// A session is a hint to hold operations back and combine them. A store cannot gain from that.
void check_session(const char* function, shmem_ctx_t ctx) {
  with_context(function, ctx, [](const Runtime&, Context&) {});
}

}  // namespace

SYSTOLE_ROUTINE(int, shmem_ctx_create, (long options, shmem_ctx_t* ctx)) {
  return create("shmem_ctx_create", SHMEM_TEAM_WORLD, options, ctx);
}

SYSTOLE_ROUTINE(int, shmem_team_create_ctx, (shmem_team_t team, long options, shmem_ctx_t* ctx)) {
  return create("shmem_team_create_ctx", team, options, ctx);
}

SYSTOLE_ROUTINE(void, shmem_ctx_destroy, (shmem_ctx_t ctx)) {
  if (is_past_exit()) return;
  with_context("shmem_ctx_destroy", ctx, [&](const Runtime& runtime, Context& context) {
    if (ctx == SHMEM_CTX_DEFAULT)
      fail("shmem_ctx_destroy", "SHMEM_CTX_DEFAULT cannot be destroyed");
    runtime.contexts().destroy(context);
  });
}

SYSTOLE_ROUTINE(int, shmem_ctx_get_team, (shmem_ctx_t ctx, shmem_team_t* team)) {
  check_not_null("shmem_ctx_get_team", "team", team);
  *team = SHMEM_TEAM_INVALID;
  with_context("shmem_ctx_get_team", ctx,
               [&](const Runtime&, const Context& context) { *team = context.team->handle; });
  return *team == SHMEM_TEAM_INVALID ? 1 : 0;
}

SYSTOLE_ROUTINE(void, shmem_ctx_session_start,
                (shmem_ctx_t ctx, long /*options*/, const shmem_ctx_session_config_t* /*config*/,
                 long /*config_mask*/)) {
  check_session("shmem_ctx_session_start", ctx);
}

SYSTOLE_ROUTINE(void, shmem_ctx_session_stop, (shmem_ctx_t ctx)) {
  check_session("shmem_ctx_session_stop", ctx);
}

SYSTOLE_ROUTINE(void, shmem_fence, ()) { fence("shmem_fence", SHMEM_CTX_DEFAULT); }
SYSTOLE_ROUTINE(void, shmem_ctx_fence, (shmem_ctx_t ctx)) { fence("shmem_ctx_fence", ctx); }

SYSTOLE_ROUTINE(void, shmem_quiet, ()) { quiet("shmem_quiet", SHMEM_CTX_DEFAULT); }
SYSTOLE_ROUTINE(void, shmem_ctx_quiet, (shmem_ctx_t ctx)) { quiet("shmem_ctx_quiet", ctx); }

SYSTOLE_ROUTINE(void, shmem_pe_quiet, (const int* target_pes, size_t npes)) {
  quiet_pes("shmem_pe_quiet", SHMEM_CTX_DEFAULT, target_pes, npes);
}
SYSTOLE_ROUTINE(void, shmem_ctx_pe_quiet, (shmem_ctx_t ctx, const int* target_pes, size_t npes)) {
  quiet_pes("shmem_ctx_pe_quiet", ctx, target_pes, npes);
}
