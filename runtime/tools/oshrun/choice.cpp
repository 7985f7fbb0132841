#include "runtime/tools/oshrun/choice.hpp"

#include <csignal>
#include <filesystem>

#include "framework/util/text.hpp"
#include "runtime/tools/child.hpp"
#include "runtime/tools/oshrun/libraries.hpp"
#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/parameters.hpp"
#include "runtime/tools/oshrun/program.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// The program may be an argument of a wrapper, such as env or valgrind.
std::optional<std::string> program_with_mpi(const Options& options) {
  constexpr size_t kMostWords = 16;
  for (const Part& part : options.parts) {
    for (size_t i = 0; i < std::min(part.command.size(), kMostWords); ++i) {
      const std::string& word = part.command[i];
      try {
        if (!word.starts_with('-') && links_mpi(find_program(word, options, part))) return word;
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then the word is no program
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> why_mpirun(const Options& options, const Layout& layout) {
  if (const auto host = other_host(layout.hosts)) return "the job names the host " + quote(*host);
  if (!options.launcher_arguments.empty()) return "--launcher-args was given";
  if (const auto program = program_with_mpi(options)) return quote(*program) + " links MPI";
  if (const auto name = component_needing_mpirun(options)) return "the parameters ask for " + *name;
  return std::nullopt;
}

void check_local(const Options& options, const Layout& layout) {
  if (const auto host = other_host(layout.hosts)) {
    throw Error("--launcher local cannot start PEs on " + quote(*host) + ", which is another host");
  }
  if (!options.launcher_arguments.empty())
    throw Error("--launcher-args is for another launcher, not for --launcher local");
  if (const auto program = program_with_mpi(options); program && layout.n_pes != 1) {
    std::fprintf(stderr,
                 "oshrun: warning: %s links MPI, and with --launcher local each PE is alone in its "
                 "MPI_COMM_WORLD\n",
                 quote(*program).c_str());
  }
}

// Many launchers are called mpirun. The file behind the links usually tells which it is, and a
// script has to be asked.
Launcher::Kind kind_of(const std::string& path) {
  using enum Launcher::Kind;
  const auto has = [](const std::string& text, const char* word) {
    return text.find(word) != std::string::npos;
  };
  const std::string name = std::filesystem::path(path).filename();
  const std::string real = std::filesystem::canonical(path).filename();
  if (has(real, "hydra")) return hydra;
  if (has(name, "srun") || real == "srun") return srun;
  if (has(name, "prterun")) return prterun;
  if (real == "orterun") return mpirun;
  const std::string version = ask_launcher(path, "--version");
  if (has(version, "HYDRA") || has(version, "Intel(R) MPI")) return hydra;
  if (version.starts_with("slurm")) return srun;
  return has(version, "(PRRTE)") ? prterun : mpirun;
}

Launcher find_launcher(const std::string& name, const std::string& why) {
  std::string path;
  try {
    path = find_program(name, variable("PATH"), "");
  } catch (const Error& error) {
    const char* package =
        name.ends_with("srun") ? "Slurm's client" : "Open MPI (Debian's openmpi-bin) or MPICH";
    throw Error(cat(why, ", but oshrun ", error.what(), "; install ", package,
                    ", or name another launcher with --launcher"),
                error.status);
  }
  return {.kind = kind_of(path), .path = path};
}

}  // namespace

std::optional<Launcher> given_launcher(const Options& options) {
  if (options.launcher == "local") return std::nullopt;
  if (options.launcher != "auto") return find_launcher(options.launcher, "--launcher was given");
  if (variable("SLURM_JOB_ID").empty()) return std::nullopt;
  return find_launcher("srun", "this is a Slurm allocation (SLURM_JOB_ID is set)");
}

std::optional<Launcher> needed_launcher(const Options& options, const Layout& layout) {
  if (options.launcher == "local") {
    check_local(options, layout);
  } else if (const auto why = why_mpirun(options, layout)) {
    return find_launcher("mpirun", *why);
  }
  return std::nullopt;
}

std::string ask_launcher(const std::string& path, const char* option) {
  // Child resets SIGCHLD, which the launcher inherits as oshrun got it.
  const auto given = std::signal(SIGCHLD, SIG_DFL);
  Child child([&] { execlp(path.c_str(), path.c_str(), option, nullptr); });
  const auto deadline = Clock::now() + std::chrono::seconds(30);
  std::string answer;
  while (const std::optional<std::string> line = child.line(deadline)) answer += *line + "\n";
  child.finish();
  std::signal(SIGCHLD, given);
  if (child.timed_out()) throw Error(cat(quote(path), " did not answer ", option, " in 30 s"));
  return answer;
}

}  // namespace systole::oshrun
