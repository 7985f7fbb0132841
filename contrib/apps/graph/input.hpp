// Where edges come from. Each PE gives its own part to the sink.
#pragma once

#include <string>

#include "contrib/apps/graph/graph.hpp"
#include "contrib/apps/graph/progress.hpp"

namespace graph {

// The Kronecker graph of Graph500, with 2^scale ids.
void generate(uint64_t scale, uint64_t edges, uint64_t seed, const EdgeSink& sink,
              Progress& progress);

// An edge list or a Matrix Market file. It reads up to the first bad line of this PE's part.
class EdgeFile {
 public:
  // Collective, and stops the job if the file is of no use.
  explicit EdgeFile(std::string path);
  ~EdgeFile();
  EdgeFile(const EdgeFile&) = delete;
  EdgeFile& operator=(const EdgeFile&) = delete;

  void read(const EdgeSink& sink, Progress& progress);
  // Collective. Stops the job at the file's first mistake.
  void check() const;

 private:
  std::string open();
  std::string read_header();
  char at(size_t position) const;
  bool starts_line(size_t position) const;
  // Moves on to the start of the next.
  const std::string& next_line(size_t& position);

  std::string path_;
  std::string_view bytes_;
  size_t width_ = 1;  // 2 in UTF-16
  size_t low_byte_ = 0;
  size_t length_ = 0;  // in characters, as are positions
  size_t body_ = 0;
  std::string line_;

  // From a Matrix Market file's header.
  Id least_id_ = 0;
  Id largest_id_ = INT64_MAX;
  Id promised_ = -1;

  int64_t header_lines_ = 0;
  int64_t lines_ = 0;  // of this PE's part
  int64_t edges_ = 0;
  std::string mistake_;  // on the last of those lines
};

}  // namespace graph
