// A component in two files, so that a job that does not use it never loads its libraries, whose
// constructors take time and memory and install signal handlers.
//
// mca_NAME.so links nothing and holds the parameters. Its init opens impl_NAME.so, beside it, which
// exports a `const void* mca_impl_settings` and a component mca_impl_FRAMEWORK for each framework.
#pragma once

#include <dlfcn.h>
#include <systole/mca/mca.h>

#include <string>

namespace systole::support::deferred {

struct Part {
  const char* file;      // "impl_NAME.so"
  const char* symbol;    // "mca_impl_FRAMEWORK"
  const void* settings;  // where the parameters are stored; becomes mca_impl_settings
  // Null, or a cheap test that returns why the component declines, or null if it may run.
  const char* (*declines)(const systole_mca_services_t* services);

  const char* reason = nullptr;
  const systole_mca_component_t* real = nullptr;
};

template <Part& kPart>
const char* init(const systole_mca_services_t* services, int slot) {
  kPart.real = nullptr;
  kPart.reason = kPart.declines != nullptr ? kPart.declines(services) : nullptr;
  if (kPart.reason != nullptr) return nullptr;

  Dl_info self{};
  dladdr(&kPart, &self);
  std::string path = self.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, kPart.file);
  // It stays loaded, as components do.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* settings = library != nullptr ? dlsym(library, "mca_impl_settings") : nullptr;
  const void* real = settings != nullptr ? dlsym(library, kPart.symbol) : nullptr;
  if (real == nullptr) return dlerror();
  *static_cast<const void**>(settings) = kPart.settings;
  kPart.real = static_cast<const systole_mca_component_t*>(real);
  return kPart.real->init != nullptr ? kPart.real->init(services, slot) : nullptr;
}

template <Part& kPart>
const systole_mca_module_t* query(int* priority, const char** reason) {
  if (kPart.real != nullptr) return kPart.real->query(priority, reason);
  *reason = kPart.reason;
  return nullptr;
}

template <Part& kPart>
void finalize() {
  if (kPart.real != nullptr && kPart.real->finalize != nullptr) kPart.real->finalize();
}

template <Part& kPart>
int settled() {
  return kPart.real->settled != nullptr ? kPart.real->settled() : 1;
}

template <Part& kPart>
constexpr systole_mca_component_t component(const char* help, int priority,
                                            const systole_mca_param_t* params = nullptr,
                                            uint32_t flags = 0) {
  return {.version = SYSTOLE_MCA_COMPONENT_VERSION,
          .help = help,
          .priority = priority,
          .param_size = sizeof(systole_mca_param_t),
          .params = params,
          .init = init<kPart>,
          .query = query<kPart>,
          .finalize = finalize<kPart>,
          .on_demand = 1,
          .settled = settled<kPart>,
          .flags = flags};
}

}  // namespace systole::support::deferred
