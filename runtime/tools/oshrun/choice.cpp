#include "runtime/tools/oshrun/choice.hpp"

#include "framework/util/text.hpp"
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
  for (size_t i = 0; i < std::min(options.command.size(), kMostWords); ++i) {
    const std::string& word = options.command[i];
    try {
      if (!word.starts_with('-') && links_mpi(find_program(word, path_for_pes(options))))
        return word;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then the word is no program
    }
  }
  return std::nullopt;
}

std::optional<std::string> why_mpirun(const Options& options) {
  if (const auto host = other_host(options.hosts)) return "the job names the host " + quote(*host);
  if (const auto program = program_with_mpi(options)) return quote(*program) + " links MPI";
  if (const auto name = component_needing_mpirun(options)) return "the parameters ask for " + *name;
  return std::nullopt;
}

void check_local(const Options& options) {
  if (const auto host = other_host(options.hosts)) {
    throw Error("--launcher local cannot start PEs on " + quote(*host) + ", which is another host");
  }
  if (const auto program = program_with_mpi(options); program && options.n_pes != 1) {
    std::fprintf(stderr,
                 "oshrun: warning: %s links MPI, and with --launcher local each PE is alone in its "
                 "MPI_COMM_WORLD\n",
                 quote(*program).c_str());
  }
}

Launcher find_launcher(const std::string& name, const std::string& why) {
  const std::string file = name.substr(name.rfind('/') + 1);
  const auto is = [&](const char* kind) { return file.find(kind) != std::string::npos; };
  using enum Launcher::Kind;
  try {
    return {.kind = is("srun") ? srun : (is("prterun") ? prterun : mpirun),
            .path = find_program(name, variable("PATH"), false)};
  } catch (const Error& error) {
    const char* package = is("srun") ? "Slurm's client" : "Open MPI (Debian's openmpi-bin)";
    throw Error(cat(why, ", but oshrun ", error.what(), "; install ", package,
                    ", or name another launcher with --launcher"),
                error.status);
  }
}

}  // namespace

std::string path_for_pes(const Options& options) {
  std::string path = variable("PATH");
  for (const auto& [name, value] : options.variables) {
    if (name == "PATH") path = value;
  }
  return path;
}

std::optional<Launcher> choose_launcher(const Options& options) {
  if (options.launcher == "local") {
    check_local(options);
    return std::nullopt;
  }
  if (options.launcher != "auto") return find_launcher(options.launcher, "--launcher was given");
  if (!variable("SLURM_JOB_ID").empty()) {
    return find_launcher("srun", "this is a Slurm allocation (SLURM_JOB_ID is set)");
  }
  if (const auto why = why_mpirun(options)) return find_launcher("mpirun", *why);
  return std::nullopt;
}

}  // namespace systole::oshrun
