// systole/coll.h: checks the arguments and makes a request of them.
#include <systole/coll.h>

#include <algorithm>
#include <numeric>

#include "framework/coll/overlap.hpp"
#include "runtime/core/arguments.hpp"
#include "runtime/debug/observer.hpp"

namespace systole {
namespace {

// One call, from its arguments to its start.
class Call {
 public:
  Call(const char* function, shmem_team_t team, systole_coll_op_t op)
      : runtime_(running(function)),
        team_(runtime_.teams().get(function, team)),
        size_(static_cast<size_t>(team_.view.size)),
        request_{.op = op, .function = function, .element_size = 1} {}

  void run() { team_.router->run(request_); }
  systole_request_t start();

  Call& rooted(int root) {
    check_pe(request_.function, team_, root, "the root");
    request_.root = root;
    return *this;
  }

  // The root has a block for each member where the others have none, or one.
  Call& broadcast(void* dest, const void* source, size_t bytes) {
    return blocks(dest, 1, source, at_root(1), bytes);
  }
  Call& scatter(void* dest, const void* source, size_t bytes) {
    return blocks(dest, 1, source, at_root(size_), bytes);
  }
  Call& gather(void* dest, const void* source, size_t bytes) {
    return blocks(dest, at_root(size_), source, 1, bytes);
  }
  Call& allgather(void* dest, const void* source, size_t bytes) {
    return blocks(dest, size_, source, 1, bytes);
  }
  Call& alltoall(void* dest, const void* source, size_t bytes) {
    return blocks(dest, size_, source, size_, bytes);
  }

  Call& alltoalls(void* dest, const void* source, size_t dest_stride, size_t source_stride,
                  size_t count, size_t element_size) {
    if (dest_stride == 0 || source_stride == 0) {
      fail(request_.function, "the strides are ", dest_stride, " and ", source_stride,
           ", and must be at least 1");
    }
    elements_of(element_size);
    request_.dest_stride = dest_stride;
    request_.source_stride = source_stride;
    request_.count = count;
    // A buffer ends with its last element.
    const auto extent = [&](size_t stride) {
      const size_t whole = saturated(count, saturated(size_, stride));
      return whole == 0 || whole == SIZE_MAX ? whole : whole - stride + 1;
    };
    return buffers(dest, extent(dest_stride), source, extent(source_stride));
  }

  Call& allgatherv(void* dest, const size_t* counts, const size_t* offsets, const void* source,
                   size_t element_size) {
    elements_of(element_size);
    const size_t extent = parts(counts, offsets, 0, request_.dest_counts, request_.dest_offsets);
    request_.count = *std::max_element(counts, counts + size_);
    return buffers(dest, extent, source, counts[team_.view.rank]);
  }

  Call& alltoallv(void* dest, const size_t* dest_counts, const size_t* dest_offsets,
                  const void* source, const size_t* source_counts, const size_t* source_offsets,
                  size_t element_size) {
    elements_of(element_size);
    const size_t dest_extent =
        parts(dest_counts, dest_offsets, 0, request_.dest_counts, request_.dest_offsets);
    const size_t source_extent = parts(source_counts, source_offsets, size_, request_.source_counts,
                                       request_.source_offsets);
    if (const int rank = team_.view.rank; dest_counts[rank] != source_counts[rank]) {
      fail(request_.function, "this PE sends itself ", source_counts[rank],
           " elements, but expects ", dest_counts[rank]);
    }
    return buffers(dest, dest_extent, source, source_extent);
  }

  Call& combine(void* dest, const void* source, size_t count, systole_type_t type,
                systole_reduction_t reduction) {
    if (systole_reduction_valid(reduction, type) == 0) {
      fail(request_.function, "reduction ", reduction, " is not defined on type ", type,
           "; see systole/types.h");
    }
    if (type >= SYSTOLE_HALF && runtime_.job().signed_collectives == 0) [[unlikely]]
      fail(request_.function, "a coll component in use is too old for half and bfloat16");
    elements_of(systole_type_size(type));
    request_.type = type;
    request_.reduction = reduction;
    return blocks(dest, request_.op == SYSTOLE_COLL_REDUCE ? at_root(1) : 1, source, 1, count);
  }

 private:
  size_t at_root(size_t blocks) const { return request_.root == team_.view.rank ? blocks : 0; }

  void elements_of(size_t size) {
    if (size == 0) fail(request_.function, "element_size is 0");
    request_.element_size = size;
  }

  Call& blocks(void* dest, size_t dest_blocks, const void* source, size_t source_blocks,
               size_t count) {
    request_.count = count;
    return buffers(dest, saturated(count, dest_blocks), source, saturated(count, source_blocks));
  }

  Call& buffers(void* dest, size_t dest_elements, const void* source, size_t source_elements) {
    const auto checked = [&](const char* what, const void* buffer, size_t elements) {
      const size_t bytes = saturated(elements, request_.element_size);
      if (bytes > PTRDIFF_MAX) fail(request_.function, "the size of ", what, " overflows");
      if (bytes != 0) check_not_null(request_.function, what, buffer);
      return bytes;
    };
    request_.dest = dest;
    request_.source = source;
    if (overlaps(request_, team_.view, checked("dest", dest, dest_elements),
                 checked("source", source, source_elements))) {
      fatal(overlap_message(request_));
    }
    if (runtime_.observer()) [[unlikely]]
      check_allocations(dest_elements, source_elements);
    return *this;
  }

  [[gnu::cold, gnu::noinline]] void check_allocations(size_t dest_elements,
                                                      size_t source_elements) const {
    const size_t size = request_.element_size;
    runtime_.memory().check_bounds(request_.function, "dest", request_.dest, dest_elements * size);
    runtime_.memory().check_bounds(request_.function, "source", request_.source,
                                   source_elements * size);
  }

  // Returns where the last part ends. Packed offsets go to offsets_, from `index` on.
  size_t parts(const size_t* counts, const size_t* offsets, size_t index, const size_t*& counts_out,
               const size_t*& offsets_out) {
    check_not_null(request_.function, "an array of counts", counts);
    if (offsets == nullptr) {
      offsets_.resize(2 * size_);
      std::exclusive_scan(counts, counts + size_, &offsets_[index], size_t{0});
      offsets = &offsets_[index];
    }
    counts_out = counts;
    offsets_out = offsets;
    size_t extent = 0;
    for (size_t i = 0; i < size_; ++i) {
      if (counts[i] > SIZE_MAX - offsets[i]) return SIZE_MAX;
      if (counts[i] != 0) extent = std::max(extent, offsets[i] + counts[i]);
    }
    return extent;
  }

  Runtime& runtime_;
  Team& team_;
  size_t size_;
  systole_coll_request_t request_;
  std::vector<size_t> offsets_;
};

// All pieces start now: a later collective must come after them on every PE.
systole_request_t Call::start() {
  team_.router->sign(request_);
  const Router::Route route = team_.router->route(request_);
  const size_t pieces = request_.count <= route.piece ? 1 : (request_.count - 1) / route.piece + 1;
  Request& request = runtime_.requests().create(request_.function, Layer::kCollectives, pieces);
  request.team = &team_;
  request.module = route.module;
  request.offsets = std::move(offsets_);
  request_.user = &request;
  request_.callback = [](systole_coll_request_t* piece) {
    __atomic_store_n(&piece->done, 1, __ATOMIC_RELAXED);  // only a hint to Requests::awaits
    Requests::finish_part(*static_cast<Request*>(piece->user));
  };
  request.pieces.clear();
  for (size_t i = 0; i < pieces; ++i) {
    request.pieces.push_back(Router::piece(request_, route, i * route.piece));
  }
  ++team_.in_flight;
  const auto dispatch = [&request] {
    // After the last piece the request may be another thread's.
    Router& router = *request.team->router;
    const systole_coll_module_t& module = *request.module;
    for (systole_coll_request_t& piece : request.pieces) router.dispatch(module, piece);
  };
  if (Observer* observer = runtime_.observer()) [[unlikely]] {
    observer->start(team_, request_, dispatch);
  } else {
    dispatch();
  }
  runtime_.progress().thread.take_over();
  return &request;
}

}  // namespace
}  // namespace systole

using namespace systole;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists and chains of calls
#define BOTH_FORMS(NAME, OP, PARAMETERS, SETUP)                                           \
  void systole_##NAME PARAMETERS { Call(__func__, team, SYSTOLE_COLL_##OP) SETUP.run(); } \
  systole_request_t systole_i##NAME PARAMETERS {                                          \
    return Call(__func__, team, SYSTOLE_COLL_##OP) SETUP.start();                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
#define BUFFERS shmem_team_t team, void* dest, const void* source
#define COMBINED BUFFERS, size_t count, systole_type_t type, systole_reduction_t reduction

BOTH_FORMS(wait_all, WAIT_ALL, (shmem_team_t team, int root), .rooted(root))
BOTH_FORMS(barrier, BARRIER, (shmem_team_t team), )
BOTH_FORMS(broadcast, BROADCAST, (BUFFERS, size_t bytes, int root),
           .rooted(root).broadcast(dest, source, bytes))
BOTH_FORMS(scatter, SCATTER, (BUFFERS, size_t bytes, int root),
           .rooted(root).scatter(dest, source, bytes))
BOTH_FORMS(gather, GATHER, (BUFFERS, size_t bytes, int root),
           .rooted(root).gather(dest, source, bytes))
BOTH_FORMS(allgather, ALLGATHER, (BUFFERS, size_t bytes), .allgather(dest, source, bytes))
BOTH_FORMS(allgatherv, ALLGATHERV,
           (shmem_team_t team, void* dest, const size_t* counts, const size_t* offsets,
            const void* source, size_t element_size),
           .allgatherv(dest, counts, offsets, source, element_size))
BOTH_FORMS(alltoall, ALLTOALL, (BUFFERS, size_t bytes), .alltoall(dest, source, bytes))
BOTH_FORMS(alltoalls, ALLTOALLS,
           (BUFFERS, size_t dest_stride, size_t source_stride, size_t count, size_t element_size),
           .alltoalls(dest, source, dest_stride, source_stride, count, element_size))
BOTH_FORMS(alltoallv, ALLTOALLV,
           (shmem_team_t team, void* dest, const size_t* dest_counts, const size_t* dest_offsets,
            const void* source, const size_t* source_counts, const size_t* source_offsets,
            size_t element_size),
           .alltoallv(dest, dest_counts, dest_offsets, source, source_counts, source_offsets,
                      element_size))
BOTH_FORMS(reduce, REDUCE, (COMBINED, int root),
           .rooted(root).combine(dest, source, count, type, reduction))
BOTH_FORMS(allreduce, ALLREDUCE, (COMBINED), .combine(dest, source, count, type, reduction))
BOTH_FORMS(inscan, INSCAN, (COMBINED), .combine(dest, source, count, type, reduction))
BOTH_FORMS(exscan, EXSCAN, (COMBINED), .combine(dest, source, count, type, reduction))
// clang-format on

void* systole_borrow_buffer(shmem_team_t team, size_t bytes) {
  void* buffer =
      running(__func__).teams().get(__func__, team).router->lend(std::max<size_t>(bytes, 1));
  if (buffer == nullptr) fail(__func__, "there is no memory for ", bytes, " bytes");
  return buffer;
}

void systole_return_buffer(shmem_team_t team, void* buffer) {
  if (buffer == nullptr || is_past_exit()) return;
  if (!running(__func__).teams().get(__func__, team).router->take_back(buffer)) {
    fail(__func__, "buffer ", buffer, " is not on loan from this team");
  }
}
