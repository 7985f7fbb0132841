#include "runtime/tools/oshrun/spawn.hpp"

#include <sys/prctl.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/tools/oshrun/launch.hpp"
#include "runtime/tools/oshrun/limits.hpp"
#include "runtime/tools/oshrun/program.hpp"
#include "runtime/tools/oshrun/script.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {

Spawner::Spawner(const Options& options, std::vector<Cpus> places, const ControlBlock& control,
                 const JobMark& mark, const Signals& signals)
    : command_(local_command(options)),
      container_prefix_(container_prefix(options)),
      places_(std::move(places)),
      mark_(mark),
      signals_(signals),
      given_descriptors_(make_room_for_pes(places_.size())),
      no_input_(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null")),
      reports_(Pipe::open(O_NONBLOCK)) {
  for (const auto& [name, value] : options.variables) tell_pes(name, value);
  for (const std::string& name : variables_to_forward(options)) {
    // A container has libraries of its own.
    if (const char* value = std::getenv(name.c_str());
        value != nullptr && name != "LD_LIBRARY_PATH")
      tell_pes(name, value);
  }
  tell_pes(SYSTOLE_LAUNCH_ENV_JOB, control.path());
  tell_pes(SYSTOLE_LAUNCH_ENV_SOCKET, control.socket().text());
  tell_pes(SYSTOLE_LAUNCH_ENV_N_PES, std::to_string(places_.size()));
  program_ = find_program(command_[0], variable("PATH"));
}

void Spawner::tell_pes(const std::string& name, const std::string& value) const {
  set_variable(name, value);
  if (!container_prefix_.empty()) set_variable(container_prefix_ + name, value);
}

pid_t Spawner::start(int pe, const Output::Ends& ends) {
  tell_pes(SYSTOLE_LAUNCH_ENV_PE, std::to_string(pe));
  const pid_t pid = checked(fork(), "start a process");
  if (pid > 0) return pid;
  const Step step = become_pe(pe, ends);
  const Report report{.pe = pe, .step = step, .error = errno};
  // If the pipe is full, it already holds reports enough.
  [[maybe_unused]] const ssize_t written = write(reports_.write.get(), &report, sizeof report);
  _exit(kNotExecutable);
}

Spawner::Step Spawner::become_pe(int pe, const Output::Ends& ends) {
  // First, so that the rest already runs on the PE's own core.
  const Cpus& cpus = places_[static_cast<size_t>(pe)];
  if (!cpus.empty() && !bind_to_cpus(cpus)) return Step::bind;
  mark_.put_on_self();
  // The PE itself dies with oshrun even if the keeper is killed too.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher_) raise(SIGKILL);
  if ((pe != 0 && dup2(no_input_.get(), STDIN_FILENO) < 0) ||
      dup2(ends.out.get(), STDOUT_FILENO) < 0 || dup2(ends.err.get(), STDERR_FILENO) < 0) {
    return Step::prepare;
  }
  const std::vector<char*> argv = argv_of(command_);
  setrlimit(RLIMIT_NOFILE, &given_descriptors_);
  signals_.restore();
  execv(program_.c_str(), argv.data());
  if (errno != ENOEXEC) return Step::exec;
  // execvp hands the file to the shell. That suits a script without #!, but not a foreign binary.
  if (read_file(program_, 1).value_or("").find('\0') == std::string::npos) {
    execvp(program_.c_str(), argv.data());
  }
  errno = ENOEXEC;
  return Step::exec;
}

std::optional<Error> Spawner::start_failure() const {
  Report report{};
  if (read(reports_.read.get(), &report, sizeof report) != sizeof report) return std::nullopt;
  if (report.step == Step::exec) {
    // find_program saw the file, so what is missing is something that it names.
    return cannot_run(program_, report.error,
                      report.error == ENOENT ? " (its interpreter; check any #! line)" : "");
  }
  const std::string detail = std::to_string(report.pe) + ": " + std::strerror(report.error);
  if (report.step == Step::bind) return Error("cannot bind PE " + detail + "; try --bind-to none");
  return Error("cannot connect the streams of PE " + detail);
}

}  // namespace systole::oshrun
