#include "framework/util/paths.hpp"

#include <dlfcn.h>

namespace systole {
namespace {

namespace fs = std::filesystem;

// `file` lies in the folder that was configured as `configured`; the others moved with it.
Paths around(const fs::path& file, const fs::path& configured) {
  std::error_code error;
  const fs::path real = fs::canonical(file, error);
  const fs::path folder = error ? configured : real.parent_path();
  const auto moved = [&](const fs::path& other) {
    const fs::path way = other.lexically_normal().lexically_relative(configured.lexically_normal());
    return way == "." ? folder : (folder / way).lexically_normal();
  };
  return {.lib = moved(SYSTOLE_LIBDIR),
          .include = moved(SYSTOLE_INCLUDEDIR),
          .etc = moved(SYSTOLE_SYSCONFDIR)};
}

}  // namespace

Paths Paths::of_program() { return around("/proc/self/exe", SYSTOLE_BINDIR); }

Paths Paths::of_library() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&around), &info);
  return around(info.dli_fname != nullptr ? info.dli_fname : "", SYSTOLE_LIBDIR);
}

}  // namespace systole
