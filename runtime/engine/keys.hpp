// Memory keys for native operations.
//
// A card pins what is registered, so a PE registers nothing until a peer asks, and then all that
// has been allocated in the segment. The answer holds every key that the peer lacks. A peer thus
// asks once for each segment, and again only for memory that was allocated later.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "wire.hpp"

namespace systole::engine {

class Link;

// This PE's registered ranges, which cover each segment from its start.
class Registry {
 public:
  void answer(Link& link, int segment, size_t known, size_t needed);

 private:
  struct Range {
    size_t offset;
    size_t bytes;
    std::string packed;
  };

  std::map<int, std::vector<Range>> segments_;
};

// What a link knows of its peer's.
class Keys {
 public:
  // A native operation's way to a place, and how many bytes it may cover from there.
  struct Reach {
    Target target;
    size_t bytes;
  };

  // Nothing if the key has yet to come, which this asks for.
  std::optional<Reach> find(Link& link, systole_mca_remote_t place);
  void add(Link& link, int number, size_t offset, size_t bytes, std::unique_ptr<Key> key);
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
