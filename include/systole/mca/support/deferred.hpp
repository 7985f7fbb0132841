// A component in two files, so that a job that does not use it never loads its libraries, whose
// constructors take time and memory and install signal handlers.
//
// mca_NAME.so links nothing and holds the parameters. Its init opens impl_NAME.so, beside it, which
// exports a `const void* mca_impl_settings` and a component mca_impl_FRAMEWORK for each framework.
#pragma once

#include <dlfcn.h>
#include <systole/mca/mca.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>

namespace systole::support::deferred {

struct Part {
  const char* file;      // "impl_NAME.so"
  const char* symbol;    // "mca_impl_FRAMEWORK"
  const void* settings;  // where the parameters are stored; becomes mca_impl_settings
  // Null, or a cheap test that returns why the component declines, or null if it may run.
  const char* (*declines)(const systole_mca_services_t* services);
  // Null, or a variable by which a user asks for the signal handlers of the libraries.
  const char* keeps_handlers = nullptr;

  const char* reason = nullptr;
  const systole_mca_component_t* real = nullptr;
};

// UCX and libfabric's PSM libraries take signals as they are loaded. Their handlers displace the
// program's, can wait for a debugger, and swallow SIGHUP.
inline void* open_library(const std::string& path, const char* keeps_handlers) {
  constexpr std::array kSignals{SIGHUP, SIGINT, SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGTERM};
  std::array<struct sigaction, kSignals.size()> actions{};
  stack_t stack{};
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &actions[i]);
  sigaltstack(nullptr, &stack);
  // It stays loaded, as components do.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (keeps_handlers != nullptr && std::getenv(keeps_handlers) != nullptr) return library;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &actions[i], nullptr);
  sigaltstack(&stack, nullptr);
  return library;
}

template <Part& kPart>
const char* init(const systole_mca_services_t* services, int slot) {
  kPart.real = nullptr;
  kPart.reason = kPart.declines != nullptr ? kPart.declines(services) : nullptr;
  if (kPart.reason != nullptr) return nullptr;

  Dl_info self{};
  dladdr(&kPart, &self);
  std::string path = self.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, kPart.file);
  void* library = open_library(path, kPart.keeps_handlers);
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
