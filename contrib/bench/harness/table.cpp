#include "contrib/bench/harness/table.hpp"

#include <cinttypes>
#include <cstdio>

namespace bench {

void Table::list(const Benchmarks& benchmarks) const {
  if (job_.me != 0) return;
  std::printf("%-18s%-13s%-11s%s\n", "benchmark", "family", "buffers", "one operation");
  for (const Benchmark& each : benchmarks) {
    std::printf("%-18s%-13s%-11s%s\n", each.name.c_str(), each.family.c_str(), name_of(each.memory),
                each.summary.c_str());
  }
}

void Table::start() const {
  if (job_.me != 0) return;
  if (choices_.csv) {
    std::puts("benchmark,buffers,pes,threads,bytes,ns,least_ns,most_ns,mb_per_s,result");
  } else {
    std::printf("%s\nPEs: %d, %d of them on PE 0's host; threads in each: %" PRIu64 "\n",
                job_.library.c_str(), job_.pes, job_.neighbours, choices_.threads);
  }
}

void Table::print(const Benchmark& benchmark, const std::vector<Row>& rows) const {
  if (job_.me != 0 || rows.empty()) return;
  const char* name = benchmark.name.c_str();
  const char* memory = name_of(benchmark.memory);
  if (!choices_.csv) {
    std::printf("\n%s, %s buffers: %s\n%10s%14s%8s%14s%12s\n", name, memory,
                benchmark.summary.c_str(), "bytes", "ns", "spread", "per second", "MB/s");
  }
  for (const Row& row : rows) {
    char bandwidth[32] = "";
    if (benchmark.moves_bytes && row.bytes != 0) {
      std::snprintf(bandwidth, sizeof bandwidth, "%.1f",
                    static_cast<double>(row.bytes) / row.seconds / 1e6);
    }
    if (choices_.csv) {
      std::printf("%s,%s,%d,%" PRIu64 ",%zu,%.2f,%.2f,%.2f,%s,%s\n", name, memory, job_.pes,
                  choices_.threads, row.bytes, row.seconds * 1e9, row.least * 1e9, row.most * 1e9,
                  bandwidth, row.right ? "correct" : "WRONG");
    } else {
      std::printf("%10zu%14.1f%7.0f%%%14.0f%12s%s\n", row.bytes, row.seconds * 1e9,
                  100 * (row.most - row.least) / row.seconds, 1 / row.seconds,
                  *bandwidth != '\0' ? bandwidth : "-", row.right ? "" : "  WRONG");
    }
  }
  std::fflush(stdout);
}

}  // namespace bench
