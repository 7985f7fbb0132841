// Merging many streams into one without mixing their lines.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {

// An unfinished line is held back until its newline comes. If it is too long to hold, or is a
// prompt on a terminal, its start is written and its source owns the output until the line ends.
// Meanwhile the others are held back.
class LineMerger {
 public:
  using Write = std::function<void(std::string_view)>;

  LineMerger(Write write, bool terminal) : write_(std::move(write)), terminal_(terminal) {}

  // Sources are numbered from zero. The tag starts each of this one's lines.
  void add_source(std::string tag);

  // False while taking more from this source would hold too much.
  bool wants(size_t source) const;
  void take(size_t source, std::string_view bytes);
  void end(size_t source) { sources_[source].ended = true; }

  // Writes all that may be written now.
  void flush();
  // Whether a later flush may write more even if nothing else happens.
  bool waits_for_time() const { return held_ > 0 && (terminal_ || owner_); }

  // Writes text of oshrun's own, on a new line. Every source must have ended and been flushed.
  void append(std::string_view text);

 private:
  struct Source {
    std::string tag;
    std::string held;
    size_t whole = 0;  // how much of `held` is complete lines
    Time line_began;
    bool ended = false;
  };

  // Returns whether the owner keeps the output.
  bool serve_owner(size_t owner);
  bool should_own(const Source& source) const;
  void put_finished(size_t source);
  void put(size_t source, size_t bytes);

  Write write_;
  bool terminal_;
  std::vector<Source> sources_;
  size_t held_ = 0;
  std::optional<size_t> open_line_;  // whose unfinished line the output ends with
  std::optional<size_t> owner_;
  Time owned_since_;
};

}  // namespace systole::oshrun
