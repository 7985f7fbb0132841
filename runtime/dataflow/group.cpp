#include "runtime/dataflow/group.hpp"

#include <numeric>

#include "runtime/dataflow/tuple.hpp"

namespace systole::prt {

void Group::reduce(std::span<int64_t> values, systole_reduction_t kind) const {
  systole_coll_request_t request{.op = SYSTOLE_COLL_ALLREDUCE,
                                 .function = function_,
                                 .dest = values.data(),
                                 .source = values.data(),
                                 .count = values.size(),
                                 .element_size = sizeof(int64_t),
                                 .type = SYSTOLE_INT64,
                                 .reduction = kind};
  team_.router->run(request);
}

std::vector<std::string> Group::exchange(const std::vector<std::string>& parts) const {
  const size_t ranks = parts.size();
  if (ranks == 1) return parts;
  std::string out;
  std::vector<size_t> out_counts;
  std::vector<size_t> out_offsets;
  for (const std::string& part : parts) {
    out_offsets.push_back(out.size());
    out_counts.push_back(part.size());
    out += part;
  }
  std::vector<size_t> in_counts(ranks);
  systole_coll_request_t counts{.op = SYSTOLE_COLL_ALLTOALL,
                                .function = function_,
                                .dest = in_counts.data(),
                                .source = out_counts.data(),
                                .count = sizeof(size_t),
                                .element_size = 1};
  team_.router->run(counts);

  std::vector<size_t> in_offsets(ranks);
  std::exclusive_scan(in_counts.begin(), in_counts.end(), in_offsets.begin(), size_t{0});
  std::string in(in_offsets.back() + in_counts.back(), '\0');
  systole_coll_request_t data{.op = SYSTOLE_COLL_ALLTOALLV,
                              .function = function_,
                              .dest = in.data(),
                              .source = out.data(),
                              .element_size = 1,
                              .dest_counts = in_counts.data(),
                              .dest_offsets = in_offsets.data(),
                              .source_counts = out_counts.data(),
                              .source_offsets = out_offsets.data()};
  team_.router->run(data);

  std::vector<std::string> received(ranks);
  for (size_t r = 0; r < ranks; ++r) received[r] = in.substr(in_offsets[r], in_counts[r]);
  return received;
}

std::string Group::gather(std::string part) const {
  std::vector<std::string> parts(static_cast<size_t>(size()));
  parts[0] = std::move(part);
  std::string all;
  for (const std::string& theirs : exchange(parts)) all += theirs;
  return all;
}

std::string Group::broadcast(std::string text, int root) const {
  if (rank() != root) text.clear();
  return exchange(std::vector(static_cast<size_t>(size()), text))[static_cast<size_t>(root)];
}

void pack_tuple(std::string& bytes, const int* tuple) {
  bytes.append(reinterpret_cast<const char*>(tuple), parts_of(tuple).size_bytes() + sizeof(int));
}

void Unpacker::tuple(std::vector<int>& into) {
  into.clear();
  do {
    into.push_back(next<int>());
  } while (into.back() != INT_MAX);
}

}  // namespace systole::prt
