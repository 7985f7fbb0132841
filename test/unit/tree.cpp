// The cache lines that small collectives move on a host of 256 cores, with all PEs in one thread.
#include "components/basic/coll/tree.hpp"

#include <cstdlib>
#include <deque>
#include <numeric>
#include <set>

#include "catch.hpp"
#include "runtime/host/machine.hpp"

namespace {

using namespace basic;

constexpr int kCores = 256;
constexpr size_t kLine = 64;

// Each PE's segment holds only its shared area.
class WideHost : Pinned {
 public:
  // PE i runs on core i * stride, modulo the cores.
  WideHost(const char* topology, unsigned stride) {
    std::vector<systole::Cpus> bindings;
    bindings.reserve(kCores);
    for (unsigned pe = 0; pe < kCores; ++pe) bindings.push_back({pe * stride % kCores});
    setenv("HWLOC_SYNTHETIC", topology, 1);
    places = systole::places_of(bindings);
    unsetenv("HWLOC_SYNTHETIC");
    services = &kServices;
    peers_read = {};
    for (job.pe = 0; job.pe < kCores; ++job.pe) pes_.emplace_back(job.pe);
    for (Pe& pe : pes_) pe.area.connect(std::vector<Location>(kCores, {0, 0}));
  }

  // An allreduce. Returns how many lines each PE has changed.
  std::vector<size_t> sum() {
    const std::vector<Segment> before(segments.begin(), segments.end());
    std::vector<int64_t> values(kCores);
    std::iota(values.begin(), values.end(), ++round_);
    const int64_t expected = std::accumulate(values.begin(), values.end(), int64_t{0});
    std::set<int> busy;
    for (int pe = 0; pe < kCores; ++pe) {
      pes_[pe].request = {.op = SYSTOLE_COLL_ALLREDUCE,
                          .team = &pes_[pe].team,
                          .dest = &values[pe],
                          .source = &values[pe],
                          .count = 1,
                          .element_size = 8,
                          .type = SYSTOLE_INT64};
      pes_[pe].area.begin(pes_[pe].request);
      pes_[pe].tree.begin();
      busy.insert(pe);
    }
    for (int pass = 0; pass < 16; ++pass) {
      std::erase_if(busy, [&](int pe) {
        job.pe = pe;
        return pes_[pe].tree.advance(pes_[pe].area, pes_[pe].request) == Step::kDone;
      });
    }
    REQUIRE(std::ranges::count(values, expected) == kCores);
    std::vector<size_t> lines(kCores);
    for (size_t pe = 0; pe < kCores; ++pe) {
      for (size_t at = 0; at < sizeof(Segment); at += kLine)
        lines[pe] +=
            std::memcmp(&before[pe].bytes.at(at), &segments.at(pe).bytes.at(at), kLine) != 0 ? 1
                                                                                             : 0;
    }
    return lines;
  }

  static inline std::vector<systole_mca_place_t> places;
  // By PE: the others whose segments it has ever mapped.
  static inline std::array<std::set<int>, kCores> peers_read;

 private:
  struct alignas(kLinePair) Segment {
    std::array<char, 4096> bytes;
  };
  struct Pe {
    explicit Pe(int rank) : team{.size = kCores, .rank = rank, .stride = 1} {}

    systole_coll_team_t team;
    SharedArea area{team};
    Tree tree{team};
    Request request{};
  };

  static inline std::array<Segment, kCores> segments;
  static constexpr uint32_t kNoSleepers = 0;
  static inline systole_mca_job_t job{.n_pes = kCores, .sleepers = &kNoSleepers};
  static constexpr systole_rma_module_t kRma{.map = [](int pe, int) -> void* {
    peers_read.at(job.pe).insert(pe);
    return &segments.at(pe);
  }};
  static constexpr systole_mca_services_t kServices{
      .job = &job,
      .table = [](const char*, int) -> const void* { return &kRma; },
      .shared_alloc = [](size_t bytes) -> void* {
        return bytes <= sizeof(Segment) ? &segments.at(job.pe) : nullptr;
      },
      .shared_free = [](void*) {},
      .place_of = [](int pe) { return places.at(pe); }};

  std::deque<Pe> pes_;
  int64_t round_ = 0;
};

}  // namespace

TEST_CASE("tree_pes_of_a_wide_host_move_few_lines_and_keep_to_their_caches_and_sockets") {
  struct Machine {
    const char* topology;
    size_t sockets;
    size_t caches;
  };
  for (const auto& [topology, sockets, caches] :
       {Machine{"package:2 l3:16 core:8 pu:1", 2, 32}, Machine{"package:4 l3:1 core:64 pu:1", 4, 4},
        Machine{"package:1 core:256 pu:1", 1, 1}}) {
    for (const unsigned stride : {1, 37}) {
      INFO(topology << ", stride " << stride);
      WideHost host(topology, stride);
      // Enough to use every cell twice.
      for (int round = 0; round < 17; ++round) {
        const std::vector<size_t> written = host.sum();
        REQUIRE(std::ranges::max(written) <= 3);
        // A PE can only have fetched lines that have changed, of the peers that it has mapped.
        size_t most_read = 0;
        for (const std::set<int>& peers : WideHost::peers_read) {
          size_t read = 0;
          for (const int peer : peers) read += written[peer];
          most_read = std::max(most_read, read);
        }
        REQUIRE(most_read <= 64);
      }
      size_t across_sockets = 0;
      size_t across_caches = 0;
      for (size_t pe = 0; pe < kCores; ++pe) {
        for (const int peer : WideHost::peers_read.at(pe)) {
          across_sockets += WideHost::places[pe].socket != WideHost::places[peer].socket ? 1 : 0;
          across_caches += WideHost::places[pe].cache != WideHost::places[peer].cache ? 1 : 0;
        }
      }
      // The least that joins them, once up and once down.
      CHECK(across_sockets == 2 * (sockets - 1));
      CHECK(across_caches == 2 * (caches - 1));
    }
  }
}
