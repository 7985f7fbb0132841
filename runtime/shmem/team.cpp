// Team management.
#include "runtime/shmem/define.hpp"

#include <algorithm>

#include "framework/coll/describe.hpp"
#include "framework/diag/hang_detector.hpp"
#include "runtime/shmem/access.hpp"

using namespace systole;

namespace {

// Null for SHMEM_TEAM_INVALID, which the routines here take without complaint.
Team* find(const char* function, shmem_team_t team) {
  const Runtime& runtime = running(function);
  return team == SHMEM_TEAM_INVALID ? nullptr : &runtime.teams().get(function, team);
}

bool names_contexts(const char* function, const shmem_team_config_t* config, long mask) {
  if ((mask & SHMEM_TEAM_NUM_CONTEXTS) == 0) return false;
  check_not_null(function, "config", config);
  return true;
}

uint64_t word(int value) { return static_cast<uint64_t>(value); }
int number(uint64_t word) { return static_cast<int>(word); }

void agree_on_split(Team* parent, const CollectiveCall& call) {
  if (parent != nullptr) parent->split_signature = parent->agree_on(call);
}

shmem_team_t split(const char* function, Team& parent, Triplet ranks,
                   const shmem_team_config_t* config, long mask) {
  const bool configured = names_contexts(function, config, mask);
  const TraceSpan span(running(function).trace(Layer::kCollectives), function);
  const WaitScope scope(function, [&] {
    std::vector<int> pes;
    pes.reserve(static_cast<size_t>(ranks.size));
    for (int i = 0; i < ranks.size; ++i)
      pes.push_back(parent.pe_of(ranks.start + i * ranks.stride));
    const systole_coll_team_t view{.size = ranks.size, .members = pes.data()};
    return describe_group_wait("for " + team_text(view), {parent.view.id, parent.splits, 0}, pes);
  });
  Team* team = running(function).teams().split(parent, ranks);
  if (team == nullptr) return SHMEM_TEAM_INVALID;
  if (configured) team->config.num_contexts = config->num_contexts;
  return team->handle;
}

}  // namespace

SYSTOLE_ROUTINE(int, shmem_team_my_pe, (shmem_team_t team)) {
  const Team* found = find("shmem_team_my_pe", team);
  return found != nullptr ? found->view.rank : -1;
}

SYSTOLE_ROUTINE(int, shmem_team_n_pes, (shmem_team_t team)) {
  const Team* found = find("shmem_team_n_pes", team);
  return found != nullptr ? found->view.size : -1;
}

SYSTOLE_ROUTINE(int, shmem_team_get_config,
                (shmem_team_t team, long config_mask, shmem_team_config_t* config)) {
  const Team* found = find("shmem_team_get_config", team);
  if (found == nullptr) return 1;
  if (names_contexts("shmem_team_get_config", config, config_mask)) {
    config->num_contexts = found->config.num_contexts;
  }
  return 0;
}

SYSTOLE_ROUTINE(int, shmem_team_translate_pe,
                (shmem_team_t src_team, int src_pe, shmem_team_t dest_team)) {
  const Team* from = find("shmem_team_translate_pe", src_team);
  const Team* to = find("shmem_team_translate_pe", dest_team);
  if (from == nullptr || to == nullptr || src_pe < 0 || src_pe >= from->view.size) return -1;
  return to->rank_of(from->pe_of(src_pe));
}

SYSTOLE_ROUTINE(int, shmem_team_split_strided,
                (shmem_team_t parent_team, int start, int stride, int size,
                 const shmem_team_config_t* config, long config_mask, shmem_team_t* new_team)) {
  const char* function = "shmem_team_split_strided";
  Team* parent = find(function, parent_team);
  check_not_null(function, "new_team", new_team);
  *new_team = SHMEM_TEAM_INVALID;
  const Triplet ranks{start, stride, size};
  agree_on_split(
      parent, {function, {word(start), word(stride), word(size)}, [](const CollectiveCall& call) {
                 return cat("start ", number(call.words[0]), ", stride ", number(call.words[1]),
                            ", size ", number(call.words[2]));
               }});
  if (parent == nullptr || !ranks.fits_in(parent->view.size)) return 1;
  *new_team = split(function, *parent, ranks, config, config_mask);
  return 0;
}

SYSTOLE_ROUTINE(int, shmem_team_split_2d,
                (shmem_team_t parent_team, int xrange, const shmem_team_config_t* xaxis_config,
                 long xaxis_mask, shmem_team_t* xaxis_team, const shmem_team_config_t* yaxis_config,
                 long yaxis_mask, shmem_team_t* yaxis_team)) {
  const char* function = "shmem_team_split_2d";
  Team* parent = find(function, parent_team);
  check_not_null(function, "xaxis_team", xaxis_team);
  check_not_null(function, "yaxis_team", yaxis_team);
  *xaxis_team = *yaxis_team = SHMEM_TEAM_INVALID;
  agree_on_split(parent, {function, {word(xrange)}, [](const CollectiveCall& call) {
                            return cat("xrange ", number(call.words[0]));
                          }});
  if (parent == nullptr || xrange < 1) return 1;

  const int size = parent->view.size;
  const int width = std::min(xrange, size);
  const int column = parent->view.rank % width;
  const int row_start = parent->view.rank - column;
  *xaxis_team = split(function, *parent, {row_start, 1, std::min(width, size - row_start)},
                      xaxis_config, xaxis_mask);
  *yaxis_team = split(function, *parent, {column, width, (size - column + width - 1) / width},
                      yaxis_config, yaxis_mask);
  return 0;
}

SYSTOLE_ROUTINE(void, shmem_team_destroy, (shmem_team_t team)) {
  if (is_past_exit()) return;
  const char* function = "shmem_team_destroy";
  Team* found = find(function, team);
  if (found == nullptr) return;
  if (team == SHMEM_TEAM_WORLD || team == SHMEM_TEAM_SHARED) {
    fail(function, team == SHMEM_TEAM_WORLD ? "SHMEM_TEAM_WORLD" : "SHMEM_TEAM_SHARED",
         " cannot be destroyed");
  }
  Runtime& runtime = running(function);
  const TraceSpan span(runtime.trace(Layer::kCollectives), function);
  if (found->check) found->check->agree(function, "");
  const WaitScope scope(function, [&] {
    return describe_group_wait("on " + team_text(found->view), {found->view.id},
                               members_of(found->view));
  });
  Waiter waiter(runtime.progress(), {function});
  while (found->in_flight != 0) waiter.pause();
  runtime.contexts().destroy_all_of(*found);
  runtime.teams().destroy(*found);
}
