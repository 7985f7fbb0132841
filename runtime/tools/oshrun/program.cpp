#include "runtime/tools/oshrun/program.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

constexpr std::string_view kDefaultPath = "/usr/bin:/bin";

// Zero, or why the file cannot be run.
int obstacle(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return errno == ENOTDIR ? ENOENT : errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

}  // namespace

Error cannot_run(const std::string& path, int error, const char* remedy) {
  return Error("cannot run " + quote(path) + ": " + std::strerror(error) + remedy,
               error == ENOENT ? kNotFound : kNotExecutable);
}

std::string find_program(const std::string& name, const std::string& path,
                         const std::string& here) {
  if (name.find('/') != std::string::npos) {
    std::string file = here == "." ? name : (std::filesystem::path(here) / name).string();
    if (const int error = obstacle(file)) throw cannot_run(file, error);
    return file;
  }
  std::vector<std::string> folders =
      split(path.empty() ? kDefaultPath : path, ":", Parts::kAsTheyAre);
  if (!here.empty()) folders.push_back(here);  // job scripts commonly say `oshrun -n 2 a.out`
  std::string refused;
  for (const std::string_view folder : folders) {
    std::string file = std::string(folder.empty() ? "." : folder) + "/" + name;
    const int error = obstacle(file);
    if (error == 0) return file;
    if (error == EACCES && refused.empty() && access(file.c_str(), F_OK) == 0) refused = file;
  }
  if (!refused.empty()) throw cannot_run(refused, EACCES);
  const std::string also = here == "." ? "the current folder" : quote(here);
  throw Error(
      "cannot run " + quote(name) + ": not found in PATH" + (here.empty() ? "" : " or " + also),
      kNotFound);
}

std::string find_program(const std::string& name, const Options& options, const Part& part) {
  std::string path = variable("PATH");
  for (const Variables* variables : {&options.variables, &part.variables}) {
    for (const auto& [each, value] : *variables) {
      if (each == "PATH") path = value;
    }
  }
  if (part.folder.empty()) return find_program(name, path);
  return std::filesystem::absolute(find_program(name, path, part.folder));
}

}  // namespace systole::oshrun
