#include "runtime/tools/oshrun/program.hpp"

#include <sys/stat.h>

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

std::string find_program(const std::string& name, const std::string& path, bool or_here) {
  if (name.find('/') != std::string::npos) {
    if (const int error = obstacle(name)) throw cannot_run(name, error);
    return name;
  }
  std::vector<std::string> folders =
      split(path.empty() ? kDefaultPath : path, ":", Parts::kAsTheyAre);
  if (or_here) folders.emplace_back(".");  // job scripts commonly say `oshrun -n 2 a.out`
  std::string refused;
  for (const std::string_view folder : folders) {
    std::string file = std::string(folder.empty() ? "." : folder) + "/" + name;
    const int error = obstacle(file);
    if (error == 0) return file;
    if (error == EACCES && refused.empty() && access(file.c_str(), F_OK) == 0) refused = file;
  }
  if (!refused.empty()) throw cannot_run(refused, EACCES);
  throw Error("cannot run " + quote(name) + ": not found in PATH" +
                  (or_here ? " or the current folder" : ""),
              kNotFound);
}

}  // namespace systole::oshrun
