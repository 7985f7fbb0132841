#include "runtime/tools/oshrun/script.hpp"

#include <filesystem>

#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/program.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

namespace fs = std::filesystem;

bool is_shell_name(const std::string& name) {
  const std::string text = lower(name);
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") == std::string::npos &&
         (text[0] < '0' || text[0] > '9');
}

std::string exports(const Variables& variables) {
  std::string text;
  for (const auto& [name, value] : variables) {
    if (is_shell_name(name)) text += cat("export ", name, "=", for_shell(value), "; ");
  }
  return text;
}

// `is_here` says that the PEs see this host's files, so that a mistake can be reported once.
std::string run_part(const Options& options, const Part& part, bool is_here) {
  std::string text = exports(part.variables);
  if (!part.folder.empty()) {
    if (std::error_code error; is_here && !fs::is_directory(part.folder, error)) {
      throw Error(cat("--wdir: cannot enter ", quote(part.folder), ": ",
                      error ? error.message() : std::strerror(ENOTDIR)));
    }
    text += cat("cd -P ", for_shell(fs::absolute(part.folder)), " || exit 1; ");
  }
  Words command = part.command;
  try {
    command[0] = find_program(command[0], options, part);
  } catch (const Error&) {
    if (is_here) throw;
  }
  std::string odd_variables;
  for (const Variables* variables : {&options.variables, &part.variables}) {
    for (const auto& [name, value] : *variables) {
      if (!is_shell_name(name)) odd_variables += " " + for_shell(cat(name, "=", value));
    }
  }
  text += odd_variables.empty() ? "exec" : "exec /usr/bin/env" + odd_variables;
  for (const std::string& word : command) text += " " + for_shell(word);
  return text;
}

std::string pass_job_on(const Options& options) {
  const std::string prefix = container_prefix(options);
  if (prefix.empty()) return "";
  Words names = options.exported;
  for (const auto& [name, value] : options.variables) names.push_back(name);
  std::erase_if(names, [](const std::string& name) { return !is_shell_name(name); });
  names.emplace_back("(PMIX?|OMPI|SLURM|MPI|SYSTOLE|SHMEM|SMA|UCX)_[A-Za-z0-9_]*");
  return cat(R"(eval "$(/usr/bin/env | command -p sed -nE 's/^()", join(names, "|"), ")=.*/export ",
             prefix, R"sh(\1="$\1"/p')"; )sh");
}

// It sets no variable of its own, which might be one of the user's. `numbering` sets the PE's.
Words script(const Options& options, const std::string& numbering, bool is_here) {
  constexpr const char* kPe = "$" SYSTOLE_LAUNCH_ENV_PE;
  std::string text = exports(options.variables) + numbering;
  if (options.report_bindings) {
    text += cat("echo \"oshrun: PE ", kPe, " is on $(command -p uname -n), CPUs ",
                "$(command -p sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)\" >&2; ");
  }
  if (!options.output_folder.empty()) {
    const fs::path folder = fs::absolute(options.output_folder);
    if (std::error_code error; is_here && (fs::create_directories(folder, error), error)) {
      throw Error(cat("--output-filename: cannot make ", quote(options.output_folder), ": ",
                      error.message()));
    }
    text += cat("set -- ", for_shell(folder), "/rank.$(printf %0${#" SYSTOLE_LAUNCH_ENV_N_PES "}d ",
                kPe, "); ",
                R"(command -p mkdir -p "$1" && exec >"$1/stdout" 2>"$1/stderr" || exit 1; )");
  }
  int end = 0;
  for (const Part& part : options.parts) {
    end += part.n_pes.value_or(0);
    const std::string run = run_part(options, part, is_here);
    text += &part == &options.parts.back()
                ? run
                : cat("if [ ", kPe, " -lt ", end, " ]; then ", run, "; fi; ");
  }
  return {"/bin/sh", "-c", text};
}

}  // namespace

std::string container_prefix(const Options& options) {
  for (const Part& part : options.parts) {
    for (const std::string& word : part.command) {
      const fs::path name = fs::path(word).filename();
      if (name == "apptainer") return "APPTAINERENV_";
      if (name == "singularity") return "SINGULARITYENV_";
    }
  }
  return "";
}

Words launched_command(const Options& options, const Layout& layout, const std::string& pe,
                       const std::string& n_pes) {
  // The launcher passes SIGUSR1 to every process, and one that is not ready for it must live.
  return script(options,
                cat("trap '' USR1; export " SYSTOLE_LAUNCH_ENV_USR1 "=1 " SYSTOLE_LAUNCH_ENV_PE "=",
                    pe, " " SYSTOLE_LAUNCH_ENV_N_PES "=", n_pes, "; ", pass_job_on(options)),
                !other_host(layout.hosts));
}

Words local_command(const Options& options) {
  const bool is_plain = options.parts.size() == 1 && options.parts[0].folder.empty() &&
                        options.output_folder.empty() && !options.report_bindings;
  return is_plain ? options.parts[0].command : script(options, "", true);
}

}  // namespace systole::oshrun
