// systole/trace.h.
#include <systole/trace.h>

#include "runtime/core/arguments.hpp"

using namespace systole;

namespace {

struct OpenRegion {
  size_t depth;
  uint64_t start;
  std::string name;
  OpenRegion* outer;
};

// Without destructors, so that a static object's destructor may have regions.
thread_local size_t depth = 0;
thread_local OpenRegion* innermost = nullptr;  // of those that are traced

}  // namespace

void systole_region_begin(const char* name) {
  check_not_null(__func__, "the name", name);
  ++depth;
  if (process.runtime != nullptr && process.runtime->trace(Layer::kRegions).on())
    innermost = new OpenRegion{depth, Trace::now(), name, innermost};
}

void systole_region_end() {
  if (depth == 0) fail(__func__, "this thread has begun no region");
  if (const size_t ending = depth--; innermost == nullptr || innermost->depth != ending) return;
  const std::unique_ptr<OpenRegion> region(std::exchange(innermost, innermost->outer));
  if (process.runtime != nullptr)
    process.runtime->trace(Layer::kRegions).span(region->name, region->start, Trace::now());
}
