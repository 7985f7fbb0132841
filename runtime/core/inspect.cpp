// systole/inspect.h.
#include <systole/inspect.h>

#include "framework/diag/messages.hpp"
#include "runtime/core/process.hpp"

namespace {

const systole::Stack* inspected_stack(const char* function, const char* framework) {
  systole::Runtime& runtime = systole::running(function);
  if (framework == nullptr) systole::fail(function, "the framework is NULL");
  return std::string_view(framework) == "device" ? &runtime.devices().stack()
                                                 : runtime.modules().stack(framework);
}

const systole::Stack::Module* module_at(const systole::Stack& stack, size_t place) {
  if (place < stack.modules().size()) return &stack.modules()[place];
  return place == stack.modules().size() ? stack.device_module() : nullptr;
}

}  // namespace

const systole_mca_services_t* systole_inspect_services(void) {
  return &systole::running(__func__).services();
}

const systole_mca_module_t* systole_inspect_module(const char* framework, size_t place,
                                                   const char** component) {
  const systole::Stack* stack = inspected_stack(__func__, framework);
  const systole::Stack::Module* module = stack != nullptr ? module_at(*stack, place) : nullptr;
  if (module == nullptr) return nullptr;
  if (component != nullptr) *component = module->component->name.c_str();
  return &module->as();
}

const char* systole_inspect_reason(const char* framework, const char* component, int* faulty) {
  const systole::Stack* stack = inspected_stack(__func__, framework);
  if (component == nullptr) systole::fail(__func__, "the component is NULL");
  if (faulty != nullptr) *faulty = 0;
  if (stack == nullptr) return nullptr;
  // A skipped file may bear the name of a module in use.
  for (size_t place = 0; const auto* module = module_at(*stack, place); ++place) {
    if (module->component->name == component) return nullptr;
  }
  for (const systole::Stack::Loser& loser : stack->losers()) {
    if (loser.name != component) continue;
    if (faulty != nullptr) *faulty = loser.faulty_file.empty() ? 0 : 1;
    return loser.reason.c_str();
  }
  return nullptr;
}

systole_mca_ctx_t* systole_inspect_context(shmem_ctx_t ctx) {
  return &systole::running(__func__).contexts().get(__func__, ctx).view;
}

const systole_coll_team_t* systole_inspect_team(shmem_team_t team) {
  return &systole::running(__func__).teams().get(__func__, team).view;
}
