// The engine's function tables serve one PE in a process, because they keep it in globals. So they
// are compiled once more for each further PE of the mock job, in a namespace of its own.

// What modules.cpp includes comes first, so that it stays out of those namespaces.
#include <dlfcn.h>

#include <systole/mca/support/blocks.hpp>

#include "mock_job.hpp"
#include "runtime/engine/access.hpp"
#include "runtime/engine/ports.hpp"

// NOLINTBEGIN(bugprone-suspicious-include)
#define engine engine::pe1
#include "runtime/engine/modules.cpp"
#undef engine
#define engine engine::pe2
#include "runtime/engine/modules.cpp"
#undef engine
// NOLINTEND(bugprone-suspicious-include)

systole_mca_component_t mock::component_of(int pe, engine::Framework framework) {
  constexpr std::array<decltype(&engine::component), kPes> kCopies{
      engine::component, engine::pe1::component, engine::pe2::component};
  return kCopies.at(pe)(framework, nullptr, 0, nullptr);
}
