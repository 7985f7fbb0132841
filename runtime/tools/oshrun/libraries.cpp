#include "runtime/tools/oshrun/libraries.hpp"

#include <sys/wait.h>

#include <vector>

#include "framework/util/elf_file.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// What this system's loader would load, one library to a line.
std::string list_libraries(const std::string& program) {
  const std::string loader = ElfFile("/proc/self/exe").interpreter();
  Pipe pipe = Pipe::open();
  const pid_t pid = checked(fork(), "start a process");
  if (pid == 0) {
    dup2(pipe.write.get(), STDOUT_FILENO);
    dup2(pipe.write.get(), STDERR_FILENO);
    execl(loader.c_str(), loader.c_str(), "--list", program.c_str(), nullptr);
    _exit(1);
  }
  pipe.write = Fd();
  std::string listing = read_all(pipe.read, SIZE_MAX).value_or("");
  waitpid(pid, nullptr, 0);
  return listing;
}

bool starts_with_any(std::string_view path, std::string_view prefixes) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(split(prefixes, kBlanks),
                             [&](const auto& prefix) { return name.starts_with(prefix); });
}

bool is_mpi(std::string_view library) {
  return starts_with_any(library, "libmpi. libmpi_ libmpich libsystole-mpi.");
}

bool never_needs_mpi(std::string_view library) {
  return starts_with_any(library,
                         "libsystole.so libc.so libm.so libstdc++.so libgcc_s.so libpthread.so "
                         "libdl.so librt.so libgomp.so libatomic.so ld-linux");
}

}  // namespace

bool links_mpi(const std::string& path) {
  const std::vector<std::string> needed = ElfFile(path).needed();
  if (std::ranges::any_of(needed, is_mpi)) return true;
  if (std::ranges::all_of(needed, never_needs_mpi)) return false;
  // Only the loader knows where the others are. It takes a millisecond, and runs none of their
  // code.
  const std::string listing = list_libraries(path);
  return std::ranges::any_of(split(listing, "\n"), [](std::string_view line) {
    const std::vector<std::string> fields = split(line, kBlanks);
    return !fields.empty() && is_mpi(fields[0]);
  });
}

}  // namespace systole::oshrun
