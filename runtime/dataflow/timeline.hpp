// The SVG timeline of a run.
#pragma once

#include <optional>

#include "runtime/dataflow/drawing.hpp"

#include "runtime/dataflow/worker.hpp"

namespace systole::prt {

// Does nothing unless the array asks for it.
class Timeline {
 public:
  // Opens the file, so that a bad path is known before the run.
  Timeline(const RunState& run, const Workers& workers);
  // Collective. Each process counts from its own `start`, at which it left the same barrier.
  void write(int64_t start, int64_t nanoseconds);

 private:
  const RunState& run_;
  const Workers& workers_;
  std::optional<DrawingFile> file_;
};

}  // namespace systole::prt
