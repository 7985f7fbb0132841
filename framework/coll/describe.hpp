// Collectives and teams in words, for the hang report and base_check.
#pragma once

#include <systole/mca/coll.h>

#include "framework/diag/awaited.hpp"

namespace systole {

std::vector<int> members_of(const systole_coll_team_t& team);
// "SHMEM_TEAM_WORLD", or "the team of PEs 0-3".
std::string team_text(const systole_coll_team_t& team, const char* name = nullptr);

// The arguments that all members must agree on, such as "4 elements, root 0". May be empty.
std::string arguments_text(const systole_coll_request_t& request, int team_size);

// "on SHMEM_TEAM_WORLD (4 elements, root 0)".
std::string collective_text(const systole_coll_team_t& team, const char* name,
                            const std::string& arguments);

// Of a request that has been dispatched.
Description describe_collective(const char* team_name, const systole_coll_module_t& module,
                                systole_coll_request_t& request);
// Of anything else that needs all these PEs. `group` tells it from their other waits.
Description describe_group_wait(std::string text, std::initializer_list<uint64_t> group,
                                std::vector<int> pes);

// The same for a routine that the whole job calls.
Description describe_job_wait(const char* function, int n_pes);

}  // namespace systole
