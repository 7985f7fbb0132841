// Where the parts of the install are. They are found from the running file, so that an install
// still works after it is moved.
#pragma once

#include <filesystem>

namespace systole {

struct Paths {
  std::filesystem::path lib;
  std::filesystem::path include;
  std::filesystem::path etc;

  // For a program in the install's bin folder.
  static Paths of_program();
  // For libsystole.so.
  static Paths of_library();
};

}  // namespace systole
