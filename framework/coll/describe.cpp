#include "framework/coll/describe.hpp"

#include <systole/shmem/tables.h>

#include <algorithm>
#include <array>

#include "framework/diag/hang_report.hpp"
#include "framework/diag/trace.hpp"
#include "framework/util/text.hpp"

namespace systole {
namespace {

constexpr std::array kTypeNames = {"int8",           "uint8",  "int16",       "uint16",
                                   "int32",          "uint32", "int64",       "uint64",
                                   "float",          "double", "long double", "complex float",
                                   "complex double", "half",   "bfloat16"};
constexpr std::array kReductionNames = {"sum", "prod", "min", "max", "and", "or", "xor"};

// Typed routines that only move data ask for bytes, but their callers count elements.
std::string moved_text(std::string_view function, size_t bytes) {
  size_t size = function.ends_with("32") ? 4 : (function.ends_with("64") ? 8 : 0);
#define SYSTOLE_SIZE_IF_NAMED(A, T, NAME) \
  if (function.starts_with("shmem_" #NAME "_")) size = sizeof(T);
  SYSTOLE_TYPES_RMA(SYSTOLE_SIZE_IF_NAMED, )
#undef SYSTOLE_SIZE_IF_NAMED
  return size == 0 ? counted(bytes, "byte") : counted(bytes / size, "element");
}

std::string counts_text(const size_t* counts, int size) {
  constexpr int kMostShown = 16;
  std::string text = "counts";
  for (int rank = 0; rank < std::min(size, kMostShown); ++rank) text += cat(" ", counts[rank]);
  return size > kMostShown ? text + " ..." : text;
}

bool has_root(systole_coll_op_t op) {
  return op == SYSTOLE_COLL_WAIT_ALL || op == SYSTOLE_COLL_BROADCAST ||
         op == SYSTOLE_COLL_SCATTER || op == SYSTOLE_COLL_GATHER || op == SYSTOLE_COLL_REDUCE;
}

}  // namespace

std::vector<int> members_of(const systole_coll_team_t& team) {
  std::vector<int> pes;
  pes.reserve(static_cast<size_t>(team.size));
  for (int rank = 0; rank < team.size; ++rank) pes.push_back(systole_coll_team_pe(&team, rank));
  std::ranges::sort(pes);
  return pes;
}

std::string team_text(const systole_coll_team_t& team, const char* name) {
  return name != nullptr ? name : "the team of " + pes_text(members_of(team));
}

std::string arguments_text(const systole_coll_request_t& request, int team_size) {
  const std::string_view function = request.function;
  // Each PE gives shmem_collect an amount of its own.
  if (function.find("_collect") != std::string_view::npos) return {};
  std::vector<std::string> parts;
  if (request.op >= SYSTOLE_COLL_REDUCE) {
    parts = {cat(counted(request.count, "element"), " of ", kTypeNames.at(request.type)),
             kReductionNames.at(request.reduction)};
  } else if (request.op == SYSTOLE_COLL_ALLGATHERV || request.op == SYSTOLE_COLL_ALLTOALLV) {
    if (request.op == SYSTOLE_COLL_ALLGATHERV)
      parts = {counts_text(request.dest_counts, team_size)};
    parts.push_back("elements of " + counted(request.element_size, "byte"));
  } else if (request.op == SYSTOLE_COLL_ALLTOALLS) {
    parts = {cat(counted(request.count, "element"), " of ", counted(request.element_size, "byte"))};
  } else if (request.op > SYSTOLE_COLL_BARRIER) {
    parts = {moved_text(function, request.count)};
  }
  if (has_root(request.op)) parts.push_back(cat("root ", request.root));
  return join(parts);
}

std::string collective_text(const systole_coll_team_t& team, const char* name,
                            const std::string& arguments) {
  return cat("on ", team_text(team, name), arguments.empty() ? "" : " (" + arguments + ")");
}

Description describe_group_wait(std::string text, std::initializer_list<uint64_t> group,
                                std::vector<int> pes) {
  Description description(std::move(text));
  description.group_id = Trace::arrow_id(group);
  description.needed = std::move(pes);
  return description;
}

Description describe_job_wait(const char* function, int n_pes) {
  return describe_group_wait("for the whole job", {std::hash<std::string_view>()(function)},
                             members_of({.size = n_pes, .stride = 1}));
}

Description describe_collective(const char* team_name, const systole_coll_module_t& module,
                                systole_coll_request_t& request) {
  const systole_coll_team_t& team = *request.team;
  std::vector<int> needed = members_of(team);
  // Members may have been through these already, and only the module knows who has not.
  if (has_root(request.op) || request.op >= SYSTOLE_COLL_INSCAN) {
    std::erase_if(needed, [&](int pe) {
      return module.awaits == nullptr || module.awaits(&request, pe) == 0;
    });
  }
  return describe_group_wait(collective_text(team, team_name, arguments_text(request, team.size)),
                             {team.id, request.tag, request.op}, std::move(needed));
}

}  // namespace systole
