#include "runtime/tools/oshrun/lines.hpp"

#include <algorithm>

namespace systole::oshrun {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLongLine = size_t{256} << 10U;
constexpr size_t kMostHeld = size_t{32} << 20U;
constexpr auto kPromptDelay = 100ms;
constexpr auto kOwnerPatience = 1s;

}  // namespace

void LineMerger::add_source(std::string tag) { sources_.emplace_back().tag = std::move(tag); }

bool LineMerger::wants(size_t source) const {
  return held_ < kMostHeld || owner_.value_or(source) == source;
}

void LineMerger::take(size_t source, std::string_view bytes) {
  Source& from = sources_[source];
  const size_t newline = bytes.rfind('\n');
  if (newline != std::string::npos) from.whole = from.held.size() + newline + 1;
  if (newline != std::string::npos || from.held.empty()) from.line_began = Clock::now();
  from.held.append(bytes);
  held_ += bytes.size();
  if (!owner_) put_finished(source);
}

void LineMerger::flush() {
  if (owner_ && serve_owner(*owner_)) return;
  // The search for a new owner starts after the last, so that long lines take turns.
  const size_t first = owner_ ? *owner_ + 1 : 0;
  owner_.reset();
  for (size_t source = 0; source < sources_.size(); ++source) put_finished(source);
  for (size_t i = 0; i < sources_.size(); ++i) {
    const size_t source = (first + i) % sources_.size();
    if (!should_own(sources_[source])) continue;
    put(source, sources_[source].held.size());
    owner_ = source;
    owned_since_ = Clock::now();
    return;
  }
}

bool LineMerger::serve_owner(size_t owner) {
  const Source& source = sources_[owner];
  if (source.whole > 0 || source.ended) {
    put_finished(owner);
    return false;
  }
  if (!source.held.empty()) {
    put(owner, source.held.size());
    // On a terminal, a row of progress dots must not hold the others back for ever.
    if (!terminal_) owned_since_ = Clock::now();
  }
  // The owner may be waiting for a PE that we have stopped reading, or for a user who needs to see
  // the others' lines. Its line is then cut in two, which still does not mix it with another.
  const bool others_wait = terminal_ ? held_ > 0 : held_ >= kMostHeld;
  return !others_wait || Clock::now() - owned_since_ < kOwnerPatience;
}

bool LineMerger::should_own(const Source& source) const {
  if (source.held.empty()) return false;
  return sources_.size() == 1 || source.held.size() >= kLongLine || held_ >= kMostHeld ||
         (terminal_ && Clock::now() - source.line_began >= kPromptDelay);
}

void LineMerger::put_finished(size_t source) {
  put(source, sources_[source].ended ? sources_[source].held.size() : sources_[source].whole);
}

void LineMerger::put(size_t source, size_t bytes) {
  if (bytes == 0) return;
  Source& from = sources_[source];
  const std::string_view text(from.held.data(), bytes);
  // A missing newline is supplied only when another's line follows, so binary output is unchanged.
  if (open_line_ && open_line_ != source) write_("\n");
  if (from.tag.empty()) {
    write_(text);
  } else {
    std::string tagged;
    for (size_t start = 0; start < bytes;) {
      const size_t end = std::min(text.find('\n', start), bytes - 1) + 1;
      if (start > 0 || open_line_ != source) tagged.append(from.tag);
      tagged.append(text.substr(start, end - start));
      start = end;
    }
    write_(tagged);
  }
  open_line_ = text.back() == '\n' ? std::nullopt : std::optional(source);
  from.held.erase(0, bytes);
  if (from.held.capacity() > kLongLine) from.held.shrink_to_fit();
  from.whole = 0;
  held_ -= bytes;
}

void LineMerger::append(std::string_view text) {
  if (text.empty()) return;
  if (open_line_) write_("\n");
  open_line_.reset();
  write_(text);
}

}  // namespace systole::oshrun
