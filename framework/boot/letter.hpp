// What the PEs tell each other out of band, and the tree that joins them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace systole::control {

using Clock = std::chrono::steady_clock;

// Each with the meaning of its `number`.
enum class Kind : uint32_t {
  kHello,    // a token; opens a connection to the PE in `until`
  kWelcome,  // -
  kArrive,   // flags: all of a subtree has come to the barrier in `until`
  kRelease,  // flags: all PEs have
  kStates,   // -
  kClaim,    // a status with which to end the job
  kVerdict,  // that status, and above it the PE whose claim counts
  kFlushed,  // -
  kGo,       // -
  kGone,     // -
  kOffer,    // the topic of a gather, of which the origin would be the root
  kAnswer    // the topic
};

struct Head {
  Kind kind;
  int32_t origin;
  uint64_t number;
  int32_t until;  // of a broadcast: the receiver passes it on to the PEs between itself and this
  uint32_t bytes;
};

struct Letter {
  Head head;
  std::string text;
};

// A PE's parent has its lowest nonzero hexadecimal digit cleared, so most links stay on a host.
inline int parent_of(int pe) {
  int unit = 1;
  while (pe / unit % 16 == 0) unit *= 16;
  return pe - pe / unit % 16 * unit;
}

inline std::vector<int> children_of(int pe, int n_pes) {
  std::vector<int> children;
  for (int64_t unit = 1; unit < n_pes && pe % (16 * unit) == 0; unit *= 16) {
    for (int64_t child = pe + unit; child < n_pes && child < pe + 16 * unit; child += unit)
      children.push_back(static_cast<int>(child));
  }
  return children;
}

// How the parts of the protocol send. A letter to this PE itself is read at once.
class Post {
 public:
  Post(int own, int all) : pe(own), n_pes(all) {}

  virtual void send(int to, Kind kind, uint64_t number = 0, const std::string& text = {}) = 0;
  // To every PE, this one first. Letters that take different ways may overtake each other.
  virtual void broadcast(Kind kind, uint64_t number = 0) = 0;
  // Whether some letter has yet to be given to the kernel.
  virtual bool is_sending() const = 0;

  const int pe;
  const int n_pes;

 protected:
  ~Post() = default;
};

}  // namespace systole::control
