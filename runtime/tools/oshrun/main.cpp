// oshrun: runs an OpenSHMEM job. docs/running.md describes what users see.
#include <csignal>
#include <cstdio>

#include "runtime/tools/oshrun/handover.hpp"
#include "runtime/tools/oshrun/limits.hpp"
#include "runtime/tools/oshrun/supervisor.hpp"

namespace systole::oshrun {
namespace {

// If a standard stream was closed, one of our own descriptors would take its number.
void open_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) checked(open("/dev/null", O_RDWR), "open /dev/null");
  }
}

// Until there is a job to ask. Unlike SIG_IGN, a handler is not passed on to the PEs.
void survive_sigusr1() {
  if (std::signal(SIGUSR1, [](int) {}) == SIG_IGN) std::signal(SIGUSR1, SIG_IGN);
}

// If oshrun runs inside a PE, or under another launcher, that job is not this one.
void forget_outer_job() {
  for (const std::string& name : variables_from(SYSTOLE_LAUNCH_ENV_MCA)) unsetenv(name.c_str());
  forget_launcher();
  for (const char* name : {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"}) unsetenv(name);
}

int run_job(const Options& options) {
  Machine machine;
  std::optional<Launcher> launcher = given_launcher(options);
  const bool is_srun = launcher && launcher->kind == Launcher::Kind::srun;
  const Layout layout = lay_out(options, machine, is_srun);
  if (!launcher) launcher = needed_launcher(options, layout);
  if (launcher) {
    if (!is_srun) make_room_for_launcher(layout);
    return Handover(options, launch_for(*launcher, options, layout)).run();
  }
  const int n_pes = layout.n_pes.value_or(1);
  if (n_pes > SYSTOLE_LAUNCH_MAX_PES) {
    throw Error("oshrun starts 1 to " + std::to_string(SYSTOLE_LAUNCH_MAX_PES) +
                " PEs on one host, not " + std::to_string(n_pes));
  }
  return Supervisor(options, place(machine, n_pes, options.binding)).run();
}

int run(const Words& arguments) {
  if (!arguments.empty() && arguments[0].starts_with(kBindPe)) bind_and_run(arguments);
  const Options options = parse_options(arguments);
  if (options.wants_help || options.wants_version) {
    std::fputs(options.wants_help ? kUsage : "oshrun (Systole) " SYSTOLE_VERSION "\n", stdout);
    return 0;
  }
  open_standard_streams();
  forget_outer_job();
  const int status = run_job(options);
  // The reason is in those files, and nothing else may have been said.
  if (status != 0 && !options.output_folder.empty())
    std::fprintf(stderr, "oshrun: the PEs' output is in %s\n", options.output_folder.c_str());
  return status;
}

}  // namespace
}  // namespace systole::oshrun

int main(int argc, char** argv) {
  namespace oshrun = systole::oshrun;
  oshrun::survive_sigusr1();
  try {
    return oshrun::run({argv + 1, argv + argc});
  } catch (const systole::Error& error) {
    std::fprintf(stderr, "oshrun: %s\n", error.what());
    return error.status;
  } catch (const std::bad_alloc&) {
    std::fputs("oshrun: out of memory; raise `ulimit -v`\n", stderr);
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "oshrun: %s\n", error.what());
    return 1;
  }
}
