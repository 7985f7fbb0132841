#include "launcher_link.hpp"

#include <fcntl.h>
#include <poll.h>

#include <systole/mca/support/launcher.hpp>
#include "common.hpp"

namespace basic {

using systole::Fd;
using systole::FileId;
using systole::LaunchSocket;
namespace passing = systole::passing;

Fd LauncherLink::join(const char* path, int pe) {
  const auto socket = LaunchSocket::parse(launcher::variable(SYSTOLE_LAUNCH_ENV_SOCKET));
  if (!socket)
    throw Error(SYSTOLE_LAUNCH_ENV_SOCKET " is missing, or not from this version's oshrun");
  socket_ = *socket;
  // In another PID namespace the path may name any file, which must not even be opened.
  is_contained_ = !systole::proc_is_own() || FileId::of(path) != socket_.block;
  if (!is_contained_) {
    if (has_inherited()) close(socket_.inherited);
    Fd block(open(path, O_RDWR | O_CLOEXEC));
    if (!block) throw Error(cat("cannot open oshrun's memory, ", path, ": ", std::strerror(errno)));
    return block;
  }

  if (has_inherited()) fcntl(socket_.inherited, F_SETFD, FD_CLOEXEC);
  passing::Answer answer = ask(LaunchSocket::kJoin, pe);
  if (answer.files.size() == 1) return std::move(answer.files[0]);
  std::string cause = std::strerror(answer.error);
  if (answer.error == EACCES) {
    cause = "oshrun belongs to another user";
  } else if (answer.error == EPIPE) {
    cause = "oshrun has ended, or " SYSTOLE_LAUNCH_ENV_SOCKET " does not hold its secret";
  } else if (answer.error == ECONNREFUSED) {
    cause = has_inherited() || FileId::own_network() == socket_.network
                ? "oshrun has ended"
                : cat("this PE is in another network namespace, and descriptor ", socket_.inherited,
                      ", which leads out of it, was closed; let the wrapper keep it open");
  }
  throw Error(cat("cannot get oshrun's memory through ", path, " or its socket: ", cause));
}

// A wrapper or the program may have closed it, and opened a file of its own.
bool LauncherLink::has_inherited() const {
  return FileId::of(socket_.inherited) == socket_.inherited_id;
}

passing::Answer LauncherLink::ask(LaunchSocket::What what, int pe) const {
  const bool inherits = has_inherited();
  const Fd own = inherits ? Fd() : passing::new_socket();
  if (!inherits && !own) return {.error = errno};
  return passing::ask(inherits ? socket_.inherited : own.get(), socket_.address, what, pe,
                      [](int fd) {
                        pollfd answer{.fd = fd, .events = POLLIN};
                        poll(&answer, 1, fd < 0 ? 1 : -1);
                      });
}

systole_boot_activity_t LauncherLink::activity(int pe) const {
  const passing::Answer answer = ask(LaunchSocket::kActivity, pe);
  // Unless it is known to be gone or stopped, a PE is waited for.
  return answer.error == 0 ? static_cast<systole_boot_activity_t>(answer.value)
                           : SYSTOLE_BOOT_COMPUTING;
}

int LauncherLink::host_socket(uint64_t* network) const {
  if (!is_contained_ || FileId::own_network() == socket_.network) return -1;
  passing::Answer answer = ask(LaunchSocket::kSocket, 0);
  *network = socket_.network.inode;
  return answer.files.size() == 1 ? answer.files[0].release() : -1;
}

}  // namespace basic
