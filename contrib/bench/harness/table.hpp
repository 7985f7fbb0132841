// What PE 0 prints on standard output.
#pragma once

#include "contrib/bench/harness/choices.hpp"

namespace bench {

struct Row {
  size_t bytes;
  double seconds;  // for one operation: the median batch's, ...
  double least;    // ... the quickest's and the slowest's
  double most;
  bool right;
};

class Table {
 public:
  Table(const Job& job, const Choices& choices) : job_(job), choices_(choices) {}

  void list(const Benchmarks& benchmarks) const;
  void start() const;
  void print(const Benchmark& benchmark, const std::vector<Row>& rows) const;

 private:
  const Job& job_;
  const Choices& choices_;
};

}  // namespace bench
