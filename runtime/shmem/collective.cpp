// OpenSHMEM's collectives, on teams and on active sets, as requests to the coll framework.
#include "runtime/shmem/define.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "framework/coll/describe.hpp"
#include "framework/coll/overlap.hpp"
#include "framework/diag/hang_detector.hpp"
#include "runtime/shmem/access.hpp"
#include "runtime/shmem/transfer.hpp"

namespace systole {
namespace {

struct ActiveSet {
  int start;
  int log_stride;
  int size;
  long* sync;
};

// Whom a collective is for: a team, or the one behind an active set.
struct Group {
  Group(shmem_team_t handle) : team(handle) {}
  Group(int start, int log_stride, int size, long* sync)
      : set{start, log_stride, size, sync}, is_set(true) {}

  shmem_team_t team = SHMEM_TEAM_INVALID;
  ActiveSet set{};
  bool is_set = false;
};

[[gnu::noinline]] Team& team_of(const char* function, const ActiveSet& set) {
  Runtime& runtime = running(function);
  const bool shifts = set.log_stride >= 0 && (set.log_stride < 31 || set.size == 1);
  const Triplet pes{set.start, shifts && set.size != 1 ? 1 << set.log_stride : 1, set.size};
  const bool fits = shifts && pes.fits_in(runtime.job().n_pes);
  if (!fits || pes.index_of(runtime.job().pe) < 0) {
    fail(function, "the active set with PE_start ", set.start, ", logPE_stride ", set.log_stride,
         " and PE_size ", set.size,
         fits ? std::string(" does not include this PE")
              : cat(" does not fit in PEs 0 to ", runtime.job().n_pes - 1));
  }

  // Threads may use one set at once, with a pSync each.
  const auto sync = check_symmetric(function, "pSync", set.sync, sizeof(long), Use::kWrite);
  // The first use of a set makes its team.
  const WaitScope scope(function, [&] {
    const systole_coll_team_t view{.size = pes.size, .start = pes.start, .stride = pes.stride};
    const std::string text = team_text(view);
    return describe_group_wait("on " + text, {std::hash<std::string>()(text)}, members_of(view));
  });
  return runtime.teams().active_set(pes,
                                    runtime.job().threads_anywhere != 0
                                        ? sync.offset << 8U | static_cast<uint64_t>(sync.segment)
                                        : 0);
}

[[gnu::always_inline]] inline Team& team_of(const char* function, const Group& group) {
  const Runtime& runtime = running(function);
  if (!group.is_set) return runtime.teams().get(function, group.team);
  const ActiveSet& set = group.set;
  if (set.start == 0 && set.log_stride == 0 && set.size == runtime.job().n_pes &&
      runtime.job().threads_anywhere == 0) {
    require_symmetric(function, "pSync", set.sync, sizeof(long), Use::kWrite);
    return runtime.teams().world();
  }
  return team_of(function, set);
}

// Not fatal: other libraries let it pass, and programs that ignore the result rely on that.
[[gnu::cold, gnu::noinline]] void warn_of_overlap(const systole_coll_request_t& request) {
  static std::atomic<bool> warned = false;
  if (warned.exchange(true)) return;
  warn(overlap_message(request) + ", so the result is undefined");
}

// Checks how many bytes of each buffer are used, and runs the request.
[[gnu::always_inline]] inline int run(Team& team, systole_coll_request_t&& request,
                                      size_t dest_bytes, size_t source_bytes) {
  require_symmetric(request.function, "dest", request.dest, dest_bytes, Use::kWrite, Heaps::kAll);
  require_symmetric(request.function, "source", request.source, source_bytes, Use::kRead,
                    Heaps::kAll);
  if (overlaps(request, team.view, dest_bytes, source_bytes)) warn_of_overlap(request);
  team.router->run(request);
  return 0;
}

size_t for_all(const Team& team, size_t bytes) {
  return saturated(bytes, static_cast<size_t>(team.view.size));
}

// Whether two small buffers need no further check.
[[gnu::always_inline]] inline bool are_plain(const void* dest, const void* source, size_t bytes) {
  const auto is_symmetric = [&](const void* buffer) {
    return process.rma.heap.holds_small(buffer) || process.rma.globals.holds_small(buffer);
  };
  const uintptr_t distance =
      reinterpret_cast<uintptr_t>(dest) - reinterpret_cast<uintptr_t>(source);
  return bytes - 1 < Window::kMargin && is_symmetric(dest) && is_symmetric(source) &&
         (distance + bytes - 1 >= 2 * bytes - 1 || distance == 0);
}

[[gnu::noinline]] int checked_broadcast(const char* function, Team& team, void* dest,
                                        const void* source, size_t bytes, int root,
                                        bool keeps_dest) {
  return run(team,
             {.op = SYSTOLE_COLL_BROADCAST,
              .root = root,
              .function = function,
              .dest = dest,
              .source = source,
              .count = bytes,
              .element_size = 1},
             keeps_dest ? 0 : bytes, root == team.view.rank ? bytes : 0);
}

int broadcast(const char* function, const Group& group, void* dest, const void* source,
              size_t bytes, int root) {
  Team& team = team_of(function, group);
  check_pe(function, team, root, "PE_root");
  // On an active set the root's dest stays as it is.
  const bool keeps_dest = root == team.view.rank && group.is_set;
  if (keeps_dest) dest = const_cast<void*>(source);
  if (!team.router->has_shortcuts() || !are_plain(dest, source, bytes))
    return checked_broadcast(function, team, dest, source, bytes, root, keeps_dest);
  team.router->broadcast(function, dest, source, bytes, root);
  return 0;
}

int fcollect(const char* function, const Group& group, void* dest, const void* source,
             size_t bytes) {
  Team& team = team_of(function, group);
  return run(team,
             {.op = SYSTOLE_COLL_ALLGATHER,
              .function = function,
              .dest = dest,
              .source = source,
              .count = bytes,
              .element_size = 1},
             for_all(team, bytes), bytes);
}

int collect(const char* function, const Group& group, void* dest, const void* source,
            size_t bytes) {
  Team& team = team_of(function, group);
  require_symmetric(function, "source", source, bytes, Use::kRead, Heaps::kAll);
  const auto size = static_cast<size_t>(team.view.size);
  // Taken from the team, and put back: a callback that runs meanwhile may collect as well.
  std::vector<size_t> table = std::move(team.counts_and_offsets);
  table.resize(2 * size);
  size_t* counts = table.data();
  size_t* offsets = counts + size;
  systole_coll_request_t sizes{.op = SYSTOLE_COLL_ALLGATHER,
                               .function = function,
                               .dest = counts,
                               .source = &bytes,
                               .count = sizeof bytes,
                               .element_size = 1};
  team.router->run(sizes);
  std::exclusive_scan(counts, counts + size, offsets, size_t{0});
  run(team,
      {.op = SYSTOLE_COLL_ALLGATHERV,
       .function = function,
       .dest = dest,
       .source = source,
       .count = *std::max_element(counts, counts + size),
       .element_size = 1,
       .dest_counts = counts,
       .dest_offsets = offsets},
      offsets[size - 1] + counts[size - 1], bytes);
  team.counts_and_offsets = std::move(table);
  return 0;
}

int alltoall(const char* function, const Group& group, void* dest, const void* source,
             size_t bytes) {
  Team& team = team_of(function, group);
  return run(team,
             {.op = SYSTOLE_COLL_ALLTOALL,
              .function = function,
              .dest = dest,
              .source = source,
              .count = bytes,
              .element_size = 1},
             for_all(team, bytes), for_all(team, bytes));
}

int alltoalls(const char* function, const Group& group, void* dest, const void* source,
              ptrdiff_t dst, ptrdiff_t sst, size_t nelems, size_t element_size) {
  if (nelems == 0 || (dst == 1 && sst == 1)) {
    return alltoall(function, group, dest, source, saturated(nelems, element_size));
  }
  Team& team = team_of(function, group);
  const Strides all{dst, sst, 1, for_all(team, nelems), element_size};
  return run(team,
             {.op = SYSTOLE_COLL_ALLTOALLS,
              .function = function,
              .dest = dest,
              .source = source,
              .count = nelems,
              .element_size = element_size,
              .dest_stride = static_cast<size_t>(dst),
              .source_stride = static_cast<size_t>(sst)},
             extent(function, "dst", dst, all), extent(function, "sst", sst, all));
}

[[gnu::noinline]] int combine(const char* function, const Group& group, void* dest,
                              const void* source, size_t count, systole_type_t type,
                              systole_reduction_t reduction, systole_coll_op_t op) {
  const size_t size = systole_type_size(type);
  return run(team_of(function, group),
             {.op = op,
              .function = function,
              .dest = dest,
              .source = source,
              .count = count,
              .element_size = size,
              .type = type,
              .reduction = reduction},
             saturated(count, size), saturated(count, size));
}

// One for each type and operator, which makes the call's hash a constant.
template <systole_type_t kType, systole_reduction_t kReduction, size_t kSize>
[[gnu::noinline]] bool allreduce_one(const char* function, Team& team, void* dest,
                                     const void* source) {
  Router& router = *team.router;
  if (!router.has_shortcuts() || !are_plain(dest, source, kSize)) return false;
  router.allreduce_one(function, dest, source, kSize, kType, kReduction);
  return true;
}

template <class T>
constexpr systole_type_t type_code() {
  if constexpr (std::is_integral_v<T>) {
    // The integer types come in pairs, signed first, by size.
    return static_cast<systole_type_t>(2 * std::countr_zero(sizeof(T)) +
                                       (std::is_signed_v<T> ? 0 : 1));
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::is_same_v<T, float>    ? SYSTOLE_FLOAT
           : std::is_same_v<T, double> ? SYSTOLE_DOUBLE
                                       : SYSTOLE_LONG_DOUBLE;
  } else {
    return sizeof(T) == 2 * sizeof(float) ? SYSTOLE_COMPLEX_FLOAT : SYSTOLE_COMPLEX_DOUBLE;
  }
}

}  // namespace

namespace api {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define MOVES(NAME)                                                                             \
  template <class T>                                                                            \
  int NAME(const char* function, const Group& group, void* dest, const void* source,            \
           size_t nelems, auto... root) {                                                       \
    return systole::NAME(function, group, dest, source, saturated(nelems, sizeof(T)), root...); \
  }

#define COMBINES(NAME, REDUCTION, OP)                                                           \
  template <class T>                                                                            \
  int NAME(const char* function, const Group& group, T* dest, const T* source, size_t nelems) { \
    if (OP == SYSTOLE_COLL_ALLREDUCE && nelems == 1 &&                                          \
        allreduce_one<type_code<T>(), REDUCTION, sizeof(T)>(function, team_of(function, group), \
                                                            dest, source))                      \
      return 0;                                                                                 \
    return combine(function, group, dest, source, nelems, type_code<T>(), REDUCTION, OP);       \
  }

#define REDUCES(NAME, REDUCTION)                                                        \
  COMBINES(NAME##_reduce, REDUCTION, SYSTOLE_COLL_ALLREDUCE)                            \
  template <class T>                                                                    \
  int NAME##_to_all(const char* function, const Group& group, T* dest, const T* source, \
                    int nreduce, T* /*work*/) {                                         \
    if (nreduce < 0) fail(function, "nreduce is ", nreduce);                            \
    return NAME##_reduce(function, group, dest, source, static_cast<size_t>(nreduce));  \
  }
// NOLINTEND(bugprone-macro-parentheses)

MOVES(broadcast)
MOVES(collect)
MOVES(fcollect)
MOVES(alltoall)

template <class T>
int alltoalls(const char* function, const Group& group, void* dest, const void* source,
              ptrdiff_t dst, ptrdiff_t sst, size_t nelems) {
  return systole::alltoalls(function, group, dest, source, dst, sst, nelems, sizeof(T));
}

REDUCES(sum, SYSTOLE_SUM)
REDUCES(prod, SYSTOLE_PROD)
REDUCES(min, SYSTOLE_MIN)
REDUCES(max, SYSTOLE_MAX)
REDUCES(and, SYSTOLE_AND)
REDUCES(or, SYSTOLE_OR)
REDUCES(xor, SYSTOLE_XOR)
COMBINES(sum_inscan, SYSTOLE_SUM, SYSTOLE_COLL_INSCAN)
COMBINES(sum_exscan, SYSTOLE_SUM, SYSTOLE_COLL_EXSCAN)

}  // namespace
}  // namespace api
}  // namespace systole

SYSTOLE_ALL_TEAM(SYSTOLE_DEFINE)
SYSTOLE_ALL_ACTIVE(SYSTOLE_DEFINE)

using namespace systole;

SYSTOLE_ROUTINE(void, shmem_barrier_all, ()) {
  running("shmem_barrier_all").barrier_all("shmem_barrier_all");
}

SYSTOLE_ROUTINE(void, shmem_sync_all, ()) { running("shmem_sync_all").sync_all("shmem_sync_all"); }

SYSTOLE_ROUTINE(int, shmem_team_sync, (shmem_team_t team)) {
  team_of("shmem_team_sync", team).router->barrier("shmem_team_sync");
  return 0;
}

SYSTOLE_ROUTINE(void, shmem_barrier, (SYSTOLE_SET_PARAMETERS)) {
  Team& team = team_of("shmem_barrier", Group SYSTOLE_SET_ARGUMENTS);
  running("shmem_barrier").quiet_for_barrier();
  team.router->barrier("shmem_barrier");
}

SYSTOLE_ROUTINE(void, shmem_sync, (SYSTOLE_SET_PARAMETERS)) {
  team_of("shmem_sync", Group SYSTOLE_SET_ARGUMENTS).router->barrier("shmem_sync");
}
