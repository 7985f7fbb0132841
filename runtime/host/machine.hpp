// The CPUs that the calling thread may use, and how to divide them among PEs or threads.
#pragma once

#include <systole/mca/mca.h>

#include <cstddef>
#include <vector>

namespace systole {

// Hardware threads, by the kernel's numbers.
using Cpus = std::vector<unsigned>;

class Machine {
 public:
  // A process with other threads must leave its environment alone, which makes discovery slower.
  explicit Machine(bool only_thread = true);

  const Cpus& cpus() const { return allowed_; }
  // Discovery is a large part of a short job's time, so it is done only when it matters.
  const std::vector<Cpus>& cores();
  // The same CPUs by socket, and by NUMA node.
  const std::vector<Cpus>& sockets() { return cores(), sockets_; }
  const std::vector<Cpus>& numa_nodes() { return cores(), numa_nodes_; }

  // `count` sets that share no CPU, and no core if there are enough. They are all empty, for no
  // binding, if there is just one or there are too few CPUs.
  std::vector<Cpus> divide(size_t count);

 private:
  bool only_thread_;
  Cpus allowed_;
  std::vector<Cpus> cores_;
  std::vector<Cpus> sockets_;
  std::vector<Cpus> numa_nodes_;
};

// Where in this machine each set of CPUs lies.
std::vector<systole_mca_place_t> places_of(const std::vector<Cpus>& bindings);

// Binds the calling thread. Returns false, with errno set, if it cannot.
bool bind_to_cpus(const Cpus& cpus);

}  // namespace systole
