// What the user set, as text: from --mca, the environment and the parameter files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace systole {

struct Setting {
  std::string name;  // in lower case
  std::string value;
  std::string source;
};

// A later setting outranks an earlier one.
struct Settings {
  std::vector<Setting> list;
  std::vector<std::string> complaints;  // about files and lines that could not be read

  // The install's file, the user's file, the environment, and what oshrun was given with --mca.
  static Settings gather(const std::filesystem::path& etc);

  void add_file(const std::filesystem::path& path);
  void add_text(std::string_view text, const std::string& file_name);
  void add_option(std::string_view name, std::string_view value);
};

}  // namespace systole
