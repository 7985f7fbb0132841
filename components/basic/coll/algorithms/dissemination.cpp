// The dissemination barrier (Hensgen, Finkel and Manber, 1988): ceil(log2 P) rounds.
#include "../algorithms.hpp"

namespace basic {

void build_dissemination(Builder& b) {
  for (int distance = 1; distance < b.size; distance *= 2) {
    b.send(b.rank + distance, kSource, 0);
    b.recv(b.rank - distance, kDest, 0);
    b.then();
  }
}

}  // namespace basic
