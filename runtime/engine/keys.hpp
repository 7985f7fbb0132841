// Memory keys for native operations.
//
// A card pins what is registered, so a PE registers nothing until a peer asks, and then all that
// has been allocated in the segment. The answer holds every key that the peer lacks. A peer thus
// asks once for each segment, and again only for memory that was allocated later.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "network.hpp"

namespace systole::engine {

// This PE's registered ranges, which cover each segment from its start.
class Registry {
 public:
  struct Range {
    size_t offset;
    size_t bytes;
    std::string packed;
  };

  // All of a segment's, for a peer that needs this place in it.
  std::span<const Range> cover(const Network& network, Worker& worker, systole_mca_remote_t needed);

 private:
  std::map<int, std::vector<Range>> segments_;
};

// A native operation's way to a place, and how many bytes it may cover from there.
struct Reach {
  Target target;
  size_t bytes;
};

// What a link knows of its peer's.
class Keys {
 public:
  std::optional<Reach> find(systole_mca_remote_t place, size_t most_bytes);
  // For a place that was not found: the offset from which to ask for keys. There is one question at
  // a time, as its answer is likely to cover all.
  std::optional<size_t> ask(systole_mca_remote_t place);
  void add(systole_mca_remote_t start, size_t bytes, std::unique_ptr<Key> key);
  void clear() { segments_.clear(); }

 private:
  struct Range {
    size_t offset;
    std::unique_ptr<Key> key;
  };
  struct Segment {
    std::map<size_t, Range> by_end;
    size_t known = 0;
    size_t asked = 0;  // for all below this
  };

  std::map<int, Segment> segments_;
};

}  // namespace systole::engine
