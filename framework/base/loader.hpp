// Finds and opens the files that hold components.
#pragma once

#include <ltdl.h>

#include <filesystem>
#include <string>
#include <vector>

namespace systole {

// An open mca_NAME.so. Its code stays loaded until the process ends: a component may have left
// exit handlers or thread-local destructors.
class Library {
 public:
  // Throws with the dynamic linker's reason.
  explicit Library(const std::filesystem::path& file);
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  const void* symbol(const std::string& name) const;

 private:
  lt_dlhandle handle_ = nullptr;
};

struct ComponentFile {
  std::string name;
  std::filesystem::path path;
};

// The files named mca_NAME.so in a folder, by name. Throws if it cannot be listed.
std::vector<ComponentFile> component_files(const std::filesystem::path& folder);

}  // namespace systole
