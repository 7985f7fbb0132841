#include "framework/base/loader.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "framework/base/text.hpp"

namespace systole {

Library::Library(const std::filesystem::path& file) {
  // libltdl binds lazily, so a missing symbol would crash the job later, and it reports every
  // failure as "file not found". This first open binds at once and has the real reason.
  void* checked = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (checked == nullptr) throw Error(dlerror());
  dlclose(checked);

  if (lt_dlinit() != 0) throw Error("libltdl did not start");
  handle_ = lt_dlopen(file.c_str());
  if (handle_ == nullptr) {
    const std::string reason = lt_dlerror();
    lt_dlexit();
    throw Error(reason);
  }
}

Library::~Library() {
  lt_dlclose(handle_);
  lt_dlexit();
}

const void* Library::symbol(const std::string& name) const {
  return lt_dlsym(handle_, name.c_str());
}

std::vector<ComponentFile> component_files(const std::filesystem::path& folder) {
  std::vector<ComponentFile> files;
  try {
    // Absolute, because the dynamic linker would search for a bare name.
    for (const auto& entry : std::filesystem::directory_iterator(absolute(folder))) {
      const std::string stem = entry.path().stem().string();
      if (entry.path().extension() == ".so" && stem.starts_with("mca_") && stem != "mca_") {
        files.push_back({stem.substr(4), entry.path()});
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error(error.code().message());
  }
  std::ranges::sort(files, {}, &ComponentFile::name);
  return files;
}

}  // namespace systole
