#include "runtime/memory/environment.hpp"

#include <systole/shmem/types.h>

#include <cstdlib>

#include "framework/util/text.hpp"
#include "framework/util/values.hpp"

namespace systole {
namespace {

// SHMEM_name, unless only its deprecated twin SMA_name is set.
std::string spelling(const char* name) {
  std::string current = cat("SHMEM_", name);
  std::string old = cat("SMA_", name);
  return std::getenv(current.c_str()) == nullptr && std::getenv(old.c_str()) != nullptr ? old
                                                                                        : current;
}

bool is_set(const char* name) { return std::getenv(spelling(name).c_str()) != nullptr; }

}  // namespace

Environment::Environment() : heap_variable(spelling("SYMMETRIC_SIZE")), debug(is_set("DEBUG")) {
  const char* text = std::getenv(heap_variable.c_str());
  if (text == nullptr) return;
  const auto size = parse_size(text, AfterSuffix::kAnything);
  if (!size) {
    throw Error(cat("bad value '", text, "' for ", heap_variable,
                    ": it must be a size below 4 EiB, such as 4096, 3.1M or .5g"));
  }
  heap_size = static_cast<size_t>(*size);
}

std::string Environment::banner(size_t heap_size_in_use) const {
  if (!is_set("VERSION") && !is_set("INFO")) return {};
  std::string text = cat(SHMEM_VENDOR_STRING " " SYSTOLE_VERSION ", OpenSHMEM ",
                         SHMEM_MAJOR_VERSION, ".", SHMEM_MINOR_VERSION, "\n");
  if (!is_set("INFO")) return text;
  return cat(text,
             "  SHMEM_VERSION         if set, print the version at start-up\n"
             "  SHMEM_INFO            if set, print this list at start-up\n"
             "  SHMEM_DEBUG           if set, say which components were selected and why\n"
             "  SHMEM_SYMMETRIC_SIZE  each PE's heap in bytes, with an optional k, m, g or t;\n"
             "                        only what is touched takes memory (now ",
             size_text(heap_size_in_use),
             ")\n"
             "Each is also read with SMA_ for SHMEM_. systole_info lists the other parameters.\n");
}

}  // namespace systole
