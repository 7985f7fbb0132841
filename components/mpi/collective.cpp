#include "collective.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace mpi {
namespace {

constexpr size_t kLargestInt = INT_MAX;

void copy(char* dest, const char* source, size_t bytes) {
  if (bytes != 0 && dest != source) std::memmove(dest, source, bytes);
}

}  // namespace

Collective::Collective(systole_coll_request_t& request, MPI_Comm comm, const Reductions& reductions)
    : request_(request),
      comm_(comm),
      rank_(static_cast<size_t>(request.team->rank)),
      size_(static_cast<size_t>(request.team->size)),
      dest_(static_cast<char*>(request.dest)),
      source_(static_cast<const char*>(request.source)) {
  bytes_in_all = request.count * size_ * request.element_size;
  if (request.op == SYSTOLE_COLL_WAIT_ALL) {
    wait_all();
  } else if (request.op == SYSTOLE_COLL_BARRIER) {
    barrier();
  } else if (request.op == SYSTOLE_COLL_ALLTOALLV) {
    alltoallv();
  } else if (request.count == 0) {
    // Every member has the same count, and nothing to do.
  } else if (request.op == SYSTOLE_COLL_ALLGATHERV) {
    allgatherv();
  } else if (request.op >= SYSTOLE_COLL_REDUCE) {
    combine(reductions);
  } else {
    move_blocks();
  }
}

void Collective::check_step(int code) const {
  if (code == MPI_SUCCESS) return;
  fatal(request_.function, ": MPI failed to run ", systole_coll_op_name(request_.op), ": ",
        error_text(code));
}

bool Collective::finish() {
  // The usual cause is a member in another call, and the runtime's report of that says more.
  constexpr auto kTimeForRuntime = 2s;
  if (error_ != MPI_SUCCESS) {
    if (Clock::now() - failed_ > kTimeForRuntime) check_step(error_);
    return false;
  }
  for (; !pending_.empty(); pending_.pop_back()) {
    int done = 0;
    error_ = PMPI_Test(&pending_.back(), &done, MPI_STATUS_IGNORE);
    if (error_ != MPI_SUCCESS) failed_ = Clock::now();
    if (error_ != MPI_SUCCESS || done == 0) return false;
  }
  if (request_.op == SYSTOLE_COLL_BARRIER && signatures_ != std::array{signature(), ~signature()})
    return false;
  if (!staged_.empty()) unstage();
  if (request_.op == SYSTOLE_COLL_EXSCAN && rank_ == 0) {
    reduce::fill_with_identity(dest_, request_.count, request_.type, request_.reduction);
  }
  systole_coll_complete(&request_);
  return true;
}

// What an int cannot count takes a datatype.
Collective::Shape Collective::bytes(size_t count, size_t offset) {
  if (count <= kLargestInt && offset == 0) return {static_cast<int>(count), MPI_BYTE};
  return {1, types_.emplace_back(layout::contiguous(count), offset).handle()};
}

// `offset` and `count` are in elements, and `shift` in bytes.
void Collective::add(Side& side, size_t offset, size_t count, size_t shift) {
  offset = count != 0 ? offset * request_.element_size + shift : 0;
  const size_t far = offset > kLargestInt ? offset : 0;
  const Shape shape = bytes(count * request_.element_size, far);
  side.counts.push_back(shape.count);
  side.offsets.push_back(static_cast<int>(offset - far));
  side.types.push_back(shape.type);
}

// ---- Operations ----

// Not a collective of MPI's, in which any member may wait for the others.
void Collective::wait_all() {
  if (request_.root != request_.team->rank) {
    check_step(PMPI_Isend(nullptr, 0, MPI_BYTE, request_.root, 0, comm_, next()));
    return;
  }
  for (int rank = 0; rank < request_.team->size; ++rank) {
    if (rank != request_.root) check_step(PMPI_Irecv(nullptr, 0, MPI_BYTE, rank, 0, comm_, next()));
  }
}

// As a reduction, which takes as many steps and shows whether all members have the same signature.
void Collective::barrier() {
  signatures_ = {signature(), ~signature()};
  check_step(
      PMPI_Iallreduce(MPI_IN_PLACE, signatures_.data(), 2, MPI_UINT64_T, MPI_MAX, comm_, next()));
}

void Collective::broadcast(char* data, size_t bytes, int root) {
  for (size_t at = 0; at < bytes; at += kPiece) {
    const auto piece = static_cast<int>(std::min(kPiece, bytes - at));
    check_step(PMPI_Ibcast(data + at, piece, MPI_BYTE, root, comm_, next()));
  }
}

// A PE's own block is copied here, so that MPI always works in place where it can.
void Collective::move_blocks() {
  const size_t block = request_.count * request_.element_size;
  const int root = request_.root;
  const bool is_root = root == request_.team->rank;
  auto [count, type] = bytes(block);
  switch (request_.op) {
    case SYSTOLE_COLL_BROADCAST:
      if (is_root) copy(dest_, source_, block);
      broadcast(dest_, block, root);
      break;
    case SYSTOLE_COLL_SCATTER:
      if (is_root) copy(dest_, source_ + rank_ * block, block);
      check_step(PMPI_Iscatter(source_, count, type, is_root ? MPI_IN_PLACE : dest_, count, type,
                               root, comm_, next()));
      break;
    case SYSTOLE_COLL_GATHER:
      if (is_root) copy(dest_ + rank_ * block, source_, block);
      check_step(PMPI_Igather(is_root ? MPI_IN_PLACE : source_, count, type, dest_, count, type,
                              root, comm_, next()));
      break;
    case SYSTOLE_COLL_ALLGATHER:
      copy(dest_ + rank_ * block, source_, block);
      check_step(PMPI_Iallgather(MPI_IN_PLACE, count, type, dest_, count, type, comm_, next()));
      break;
    case SYSTOLE_COLL_ALLTOALL:
      check_step(PMPI_Ialltoall(source_, count, type, dest_, count, type, comm_, next()));
      break;
    default:
      // Packed here, as Open MPI 4.1 can garble a strided datatype that it sends in fragments.
      staged_.resize(2 * size_ * block);
      copy_elements(&staged_[size_ * block], 1, source_, request_.source_stride);
      check_step(PMPI_Ialltoall(&staged_[size_ * block], count, type, staged_.data(), count, type,
                                comm_, next()));
  }
}

void Collective::copy_elements(char* to, size_t to_stride, const char* from,
                               size_t from_stride) const {
  const size_t element = request_.element_size;
  for (size_t i = 0; i < size_ * request_.count; ++i) {
    std::memcpy(to + i * to_stride * element, from + i * from_stride * element, element);
  }
}

void Collective::unstage() const {
  if (request_.op == SYSTOLE_COLL_ALLTOALLS) {
    copy_elements(dest_, request_.dest_stride, staged_.data(), 1);
    return;
  }
  for (size_t rank = 0; rank < size_; ++rank) {
    copy(dest_ + request_.dest_offsets[rank] * request_.element_size,
         staged_.data() + received_.offsets[rank], static_cast<size_t>(received_.counts[rank]));
  }
}

// The members must make the same call of MPI, and share only their counts, not their offsets.
void Collective::allgatherv() {
  const size_t element = request_.element_size;
  const size_t* counts = request_.dest_counts;
  const size_t* offsets = request_.dest_offsets;
  const size_t total = std::accumulate(counts, counts + size_, size_t{0}) * element;
  if (total > kLargestInt) {
    copy(dest_ + offsets[rank_] * element, source_, counts[rank_] * element);
    for (size_t rank = 0; rank < size_; ++rank) {
      broadcast(dest_ + offsets[rank] * element, counts[rank] * element, static_cast<int>(rank));
    }
    return;
  }
  for (size_t rank = 0; rank < size_; ++rank) {
    if (counts[rank] != 0 && offsets[rank] * element > kLargestInt) staged_.resize(total);
  }
  for (size_t rank = 0, packed = 0; rank < size_; packed += counts[rank++]) {
    add(received_, staged_.empty() ? offsets[rank] : packed, counts[rank]);
  }
  char* all = staged_.empty() ? dest_ : staged_.data();
  copy(all + received_.offsets[rank_], source_, counts[rank_] * element);
  check_step(PMPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, received_.counts.data(),
                              received_.offsets.data(), MPI_BYTE, comm_, next()));
}

// MPI_Ialltoallw lets each PE choose for itself how to describe a large or distant part.
void Collective::alltoallv() {
  // The parts may interleave in one buffer, but Open MPI takes equal addresses for MPI_IN_PLACE.
  const size_t shift = source_ == dest_ && source_ != nullptr ? 1 : 0;
  for (size_t rank = 0; rank < size_; ++rank) {
    add(sent_, request_.source_offsets[rank], request_.source_counts[rank], shift);
    add(received_, request_.dest_offsets[rank], request_.dest_counts[rank]);
    bytes_in_all +=
        (request_.source_counts[rank] + request_.dest_counts[rank]) * request_.element_size;
  }
  const auto* base = reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(source_) - shift);
  check_step(PMPI_Ialltoallw(base, sent_.counts.data(), sent_.offsets.data(), sent_.types.data(),
                             dest_, received_.counts.data(), received_.offsets.data(),
                             received_.types.data(), comm_, next()));
}

void Collective::combine(const Reductions& reductions) {
  MPI_Datatype type = Reductions::type_of(request_.type);
  MPI_Op op = reductions.operator_of(request_.type, request_.reduction);
  const bool has_dest = request_.op != SYSTOLE_COLL_REDUCE || request_.root == request_.team->rank;
  const size_t total = request_.count * request_.element_size;
  for (size_t at = 0; at < total; at += kPiece) {
    const auto count = static_cast<int>(std::min(kPiece, total - at) / request_.element_size);
    const void* from = has_dest && source_ == dest_ ? MPI_IN_PLACE : source_ + at;
    void* to = has_dest ? dest_ + at : nullptr;
    if (request_.op == SYSTOLE_COLL_REDUCE) {
      check_step(PMPI_Ireduce(from, to, count, type, op, request_.root, comm_, next()));
      continue;
    }
    const auto start = request_.op == SYSTOLE_COLL_ALLREDUCE ? PMPI_Iallreduce
                       : request_.op == SYSTOLE_COLL_INSCAN  ? PMPI_Iscan
                                                             : PMPI_Iexscan;
    check_step(start(from, to, count, type, op, comm_, next()));
  }
}

}  // namespace mpi
