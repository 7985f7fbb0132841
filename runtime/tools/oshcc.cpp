// oshcc and, with SYSTOLE_WRAP_CXX defined, oshc++: run the compiler with Systole's flags added.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <string>
#include <string_view>
#include <vector>

#include "framework/util/paths.hpp"
#include "framework/util/text.hpp"
#include "runtime/tools/exec.hpp"

namespace systole {
namespace {

#ifdef SYSTOLE_WRAP_CXX
constexpr const char* kName = "oshc++";
constexpr const char* kCompilerVariable = "SYSTOLE_CXX";
constexpr const char* kConfiguredCompiler = SYSTOLE_CXX;
constexpr const char* kMpiLibraries = SYSTOLE_MPI_CXX_LIBS " " SYSTOLE_MPI_LIBS;
#else
constexpr const char* kName = "oshcc";
constexpr const char* kCompilerVariable = "SYSTOLE_CC";
constexpr const char* kConfiguredCompiler = SYSTOLE_CC;
constexpr const char* kMpiLibraries = SYSTOLE_MPI_LIBS;
#endif

using Words = std::vector<std::string>;

constexpr auto kStopBeforeLinking =
    std::to_array<std::string_view>({"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only", "-r"});

// The word after one of these is neither an input nor a flag of the compiler's.
constexpr auto kTakeNextWord = std::to_array<std::string_view>({"-o",          "-x",
                                                                "-I",          "-L",
                                                                "-D",          "-U",
                                                                "-B",          "-T",
                                                                "-u",          "-e",
                                                                "-z",          "-MF",
                                                                "-MT",         "-MQ",
                                                                "-include",    "-imacros",
                                                                "-isystem",    "-iquote",
                                                                "-idirafter",  "-isysroot",
                                                                "--sysroot",   "--param",
                                                                "-target",     "-Xlinker",
                                                                "-Xassembler", "-Xpreprocessor",
                                                                "-Xclang",     "-mllvm"});

constexpr auto kHeaderSuffixes = std::to_array<std::string_view>({".h", ".hh", ".hpp", ".hxx"});

template <size_t N>
bool is_one_of(std::string_view word, const std::array<std::string_view, N>& list) {
  return std::ranges::find(list, word) != list.end();
}

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

// Build systems put long command lines in a file and pass @FILE.
Words with_response_files(const Words& arguments) {
  Words words;
  for (const std::string& argument : arguments) {
    std::ifstream file;
    // What we read from a pipe, the compiler would not get.
    if (std::error_code error;
        argument.starts_with('@') && std::filesystem::is_regular_file(argument.substr(1), error)) {
      file.open(argument.substr(1));
    }
    if (!file.is_open()) words.push_back(argument);
    for (std::string word; file >> std::quoted(word);) words.push_back(word);
  }
  return words;
}

struct Request {
  bool has_input = false;
  bool has_header = false;  // to precompile, which is no reason to link
  bool stops_early = false;
  std::string static_flag;
};

Request understand(const Words& arguments) {
  const Words words = with_response_files(arguments);
  Request request;
  std::string language = "none";
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (is_one_of(word, kTakeNextWord)) {
      if (++i < words.size() && word == "-x") language = words[i];
    } else if (word.starts_with("-x")) {
      language = word.substr(2);
    } else if (is_one_of(word, kStopBeforeLinking)) {
      request.stops_early = true;
    } else if (word == "-static" || word == "--static" || word == "-static-pie") {
      request.static_flag = word;
    } else if (word.starts_with("-l")) {
      request.has_input = true;
    } else if (word == "-" || !word.starts_with('-')) {
      const std::string suffix = std::filesystem::path(word).extension();
      const bool header =
          language == "none" ? is_one_of(suffix, kHeaderSuffixes) : language.ends_with("-header");
      (header ? request.has_header : request.has_input) = true;
    }
  }
  return request;
}

Words compiler() {
  const char* given = std::getenv(kCompilerVariable);
  const Words chosen = split(given != nullptr ? given : "", kBlanks);
  return chosen.empty() ? split(kConfiguredCompiler, kBlanks) : chosen;
}

// These go before the user's flags, so that another shmem.h or libsystole.so loses to ours.
Words compile_flags(const Paths& paths) { return {"-I" + paths.include.string(), "-pthread"}; }

Words library_path_flags(const Paths& paths) {
  const std::string lib = paths.lib;
  if (lib.find(',') == std::string::npos) return {"-L" + lib, "-Wl,-rpath," + lib};
  return {"-L" + lib, "-Xlinker", "-rpath", "-Xlinker", lib};  // -Wl would split at the comma
}

Words libraries() { return {"-lsystole", "-pthread", "-lm"}; }

// What a program that uses MPI needs. The linker drops all of it from any other program.
class Mpi {
 public:
  Mpi(const Paths& paths, const Words& compiler, const Words& arguments)
      : has_library_(exists(paths.lib / "libsystole-mpi.so")) {
    // The user's own choice of an MPI stands.
    const auto is_wrapper = [](const std::string& word) {
      return std::filesystem::path(word).filename().string().starts_with("mpi");
    };
    adds_mpi_ = has_library_ && std::ranges::none_of(compiler, is_wrapper) &&
                std::ranges::none_of(arguments, names_mpi);
    for (const std::string& flag : split(SYSTOLE_MPI_CPPFLAGS, kBlanks)) {
      folders_.push_back(flag.substr(std::strlen("-isystem")));
      // An install may have moved to a machine that has no MPI.
      if (!exists(folders_.back())) has_library_ = adds_mpi_ = false;
    }
  }

  // Searched last, as Open MPI's folder also has a shmem.h.
  Words compile_flags() const {
    Words flags;
    for (const std::string& folder : folders_) {
      if (adds_mpi_) flags.push_back("-idirafter" + folder);
    }
    return flags;
  }

  // libsystole-mpi has to come before MPI's library, wherever that is.
  void add_libraries(Words& command) const {
    if (!has_library_) return;
    Words flags{"-Wl,--push-state,--as-needed", "-lsystole-mpi"};
    if (adds_mpi_) append(flags, split(kMpiLibraries, kBlanks));
    flags.emplace_back("-Wl,--pop-state");
    command.insert(std::ranges::find_if(command, names_mpi), flags.begin(), flags.end());
  }

 private:
  static bool exists(const std::filesystem::path& path) { return access(path.c_str(), F_OK) == 0; }

  static bool names_mpi(const std::string& argument) {
    return std::ranges::any_of(with_response_files({argument}), [](const std::string& word) {
      const std::string file = std::filesystem::path(word).filename();
      return word == "-lmpi" || word == "-lmpich" || word == "-lmpi_cxx" ||
             file.starts_with("libmpi.so") || file.starts_with("libmpich.so") ||
             file.starts_with("libmpi_cxx.so");
    });
  }

  bool has_library_;
  bool adds_mpi_;
  Words folders_;
};

// Prints the words as a shell would read them back.
int show(Words words) {
  for (std::string& word : words) {
    if (word.empty() || word.find_first_of(" \t\n\"'\\$`&|;<>()*?[]{}#!") != std::string::npos)
      word = for_shell(word);
  }
  std::puts(join(words, " ").c_str());
  return 0;
}

int fail(int status, const std::string& message) {
  std::fprintf(stderr, "%s: %s\n", kName, message.c_str());
  return status;
}

int execute(Words command) {
  const std::vector<char*> argv = argv_of(command);
  // If the variable names this wrapper, the second round must reach a real compiler.
  unsetenv(kCompilerVariable);
  execvp(argv[0], argv.data());
  const int error = errno;
  return fail(error == ENOENT ? 127 : 126, "cannot run the compiler '" + command[0] +
                                               "': " + std::strerror(error) + "; set " +
                                               kCompilerVariable + " to choose another");
}

int show_help() {
  std::printf(R"(Usage: %s [OPTION]... [COMPILER ARGUMENT]...
Runs %s, or the command in %s, with Systole's flags added.

  --showme          print the command, and do not run it
  --showme:compile  print the flags for compiling
  --showme:link     print the flags for linking
  --help            as the only argument: show this text

Every other argument goes to the compiler.
)",
              kName, kConfiguredCompiler, kCompilerVariable);
  return 0;
}

int wrap(const Words& given) {
  if (given.size() == 1 && given[0] == "--help") return show_help();
  const Paths paths = Paths::of_program();
  Words arguments;
  bool show_only = false;
  for (const std::string& word : given) {
    const std::string_view flag = std::string_view(word).substr(word.starts_with("--") ? 1 : 0);
    if (flag == "-showme") {
      show_only = true;
    } else if (flag == "-showme:compile") {
      Words flags = compile_flags(paths);
      append(flags, Mpi(paths, compiler(), {}).compile_flags());
      return show(flags);
    } else if (flag == "-showme:link") {
      Words flags = library_path_flags(paths);
      append(flags, libraries());
      Mpi(paths, compiler(), {}).add_libraries(flags);
      return show(flags);
    } else if (flag.starts_with("-showme:")) {
      return fail(1,
                  "unknown option '" + word + "'; use --showme, --showme:compile or --showme:link");
    } else {
      arguments.push_back(word);
    }
  }

  const Request request = understand(arguments);
  // --showme without any file shows the full command.
  const bool links =
      !request.stops_early && (request.has_input || (show_only && !request.has_header));
  if (links && !request.static_flag.empty()) {
    return fail(1, "cannot link with " + request.static_flag +
                       ": Systole is a shared library that loads its components at run time; "
                       "remove that flag");
  }
  Words command = compiler();
  const Mpi mpi(paths, command, arguments);
  append(command, compile_flags(paths));
  append(command, mpi.compile_flags());
  if (links) append(command, library_path_flags(paths));
  append(command, arguments);
  if (links) {
    append(command, libraries());
    mpi.add_libraries(command);
  }
  return show_only ? show(command) : execute(std::move(command));
}

}  // namespace
}  // namespace systole

int main(int argc, char** argv) { return systole::wrap({argv + 1, argv + argc}); }
