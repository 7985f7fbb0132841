#include "framework/base/loader.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "framework/util/elf_file.hpp"
#include "framework/util/text.hpp"

namespace systole {
namespace {

// dlopen waits for ever on a pipe, and dies of SIGBUS on a library that was copied in part. It can
// explain anything else itself.
void check_whole(const std::filesystem::path& file) {
  std::error_code error;
  if (!is_regular_file(file, error)) {
    throw Error(exists(file, error) ? "it is not a regular file" : "it leads to no file");
  }
  const ElfFile library(file);
  const uint64_t size = library.size();
  for (const ElfFile::Segment& part : library.segments()) {
    if (part.p_type == PT_LOAD && part.p_offset + part.p_filesz > size) {
      throw Error(cat("it is cut short: it has ", size, " bytes, and needs at least ",
                      part.p_offset + part.p_filesz));
    }
  }
}

// The dynamic linker's reason, less the file's name, which every message has already.
std::string linker_reason(const std::filesystem::path& file) {
  const std::string reason = dlerror();
  const std::string prefix = file.string() + ": ";
  return reason.substr(reason.starts_with(prefix) ? prefix.size() : 0);
}

}  // namespace

Library::Library(const std::filesystem::path& file) {
  check_whole(file);
  // libltdl binds lazily, so a missing symbol would crash the job later, and it reports every
  // failure as "file not found". This first open binds at once and has the real reason.
  void* checked = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (checked == nullptr) throw Error("it cannot be loaded: " + linker_reason(file));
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
