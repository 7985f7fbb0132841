#include "framework/coll/overlap.hpp"

#include "framework/util/text.hpp"

namespace systole {

bool works_in_place(const systole_coll_request_t& request, const systole_coll_team_t& team) {
  const char* dest = static_cast<const char*>(request.dest);
  const char* source = static_cast<const char*>(request.source);
  const auto rank = static_cast<size_t>(team.rank);
  const size_t own_block = rank * request.count * request.element_size;
  bool fine = dest == source;
  switch (request.op) {
    case SYSTOLE_COLL_SCATTER: fine = dest == source + own_block; break;
    case SYSTOLE_COLL_GATHER:
    case SYSTOLE_COLL_ALLGATHER: fine = source == dest + own_block; break;
    case SYSTOLE_COLL_ALLTOALL: fine = fine && team.size == 1; break;
    // The parts of these have gaps, in which the other buffer may well lie.
    case SYSTOLE_COLL_ALLGATHERV: {
      const char* own = dest + request.dest_offsets[rank] * request.element_size;
      const char* source_end = source + request.dest_counts[rank] * request.element_size;
      fine = true;
      for (int other = 0; other < team.size && source != own; ++other) {
        const char* part = dest + request.dest_offsets[other] * request.element_size;
        const char* part_end = part + request.dest_counts[other] * request.element_size;
        fine = fine && (part == part_end || part_end <= source || source_end <= part);
      }
      break;
    }
    case SYSTOLE_COLL_ALLTOALLS: fine = !fine || team.size == 1; break;
    case SYSTOLE_COLL_ALLTOALLV:
      fine = !fine || team.size == 1 || request.dest_counts[rank] == 0 ||
             request.dest_offsets[rank] != request.source_offsets[rank];
      break;
    default: break;
  }
  return fine;
}

std::string overlap_message(const systole_coll_request_t& request) {
  return cat(request.function, ": dest ", request.dest, " and source ", request.source,
             " overlap, and not in a way that works in place");
}

}  // namespace systole
