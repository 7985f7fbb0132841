// Buffers of a collective that overlap would give a wrong result, silently.
#pragma once

#include <systole/mca/coll.h>

#include <string>

namespace systole {

bool works_in_place(const systole_coll_request_t& request, const systole_coll_team_t& team);

// Whether the used bytes of dest and source overlap, other than as "in place" allows.
inline bool overlaps(const systole_coll_request_t& request, const systole_coll_team_t& team,
                     size_t dest_bytes, size_t source_bytes) {
  const auto dest = reinterpret_cast<uintptr_t>(request.dest);
  const auto source = reinterpret_cast<uintptr_t>(request.source);
  return (source - dest < dest_bytes || dest - source < source_bytes) && dest_bytes != 0 &&
         source_bytes != 0 && !works_in_place(request, team);
}

std::string overlap_message(const systole_coll_request_t& request);

}  // namespace systole
