#include "client.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <thread>

namespace pmi {
namespace {

using namespace std::chrono_literals;

ino_t socket_at(int fd) {
  struct stat file{};
  return fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

bool succeeded(const std::map<std::string, std::string>& reply) {
  return !reply.contains("rc") || reply.at("rc") == "0";
}

}  // namespace

Client::Client(int fd) : fd_(fd), inode_(socket_at(fd)) {
  if (inode_ == 0) {
    throw Error(cat("PMI_FD is ", fd, ", which is no open socket; a wrapper may have closed it"));
  }
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  if (!succeeded(ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init")))
    throw Error("the launcher refuses PMI version 1.1");
  space_ = ask("cmd=get_my_kvsname", "my_kvsname")["kvsname"];
}

// The program may have closed the descriptor, and have a file of its own under that number.
bool Client::write(const std::string& request) const {
  const std::string line = request + "\n";
  return socket_at(fd_) == inode_ &&
         send(fd_, line.data(), line.size(), MSG_NOSIGNAL) == std::ssize(line);
}

Client::Fields Client::ask(const std::string& request, const char* reply) {
  const std::scoped_lock lock(mutex_);
  std::string line;
  for (bool is_open = write(request); !line.ends_with('\n');) {
    if (!is_open) throw Error("the connection to the launcher's PMI server is gone");
    // Only a barrier takes this long.
    if (pollfd watched{fd_, POLLIN, 0}; poll(&watched, 1, 10) <= 0) {
      if (request == "cmd=barrier_in") services->still_waiting();
      continue;
    }
    std::array<char, 2048> piece;
    const ssize_t bytes = recv(fd_, piece.data(), piece.size(), 0);
    is_open = bytes > 0;
    if (is_open) line.append(piece.data(), static_cast<size_t>(bytes));
  }
  Fields fields;
  for (const std::string& field : split(line, " ")) {
    const size_t sign = field.find('=');
    fields.emplace(field.substr(0, sign), field.substr(sign + 1));
  }
  if (fields["cmd"] != reply)
    throw Error(cat("the launcher's PMI server answers '", trim(line), "' instead of ", reply));
  return fields;
}

void Client::put(const std::string& key, const std::string& value) {
  if (!succeeded(
          ask(cat("cmd=put kvsname=", space_, " key=", key, " value=", value), "put_result")))
    throw Error(cat("the launcher's PMI server refuses the key ", key));
}

std::optional<std::string> Client::get(const std::string& key) {
  Fields reply = ask(cat("cmd=get kvsname=", space_, " key=", key), "get_result");
  return succeeded(reply) ? std::optional(reply["value"]) : std::nullopt;
}

void Client::barrier() {
  if (!succeeded(ask("cmd=barrier_in", "barrier_out")))
    throw Error("the launcher's PMI barrier has failed");
}

// The reply shows that the server has read the request before it sees the process go.
void Client::finalize() noexcept {
  const std::unique_lock lock(mutex_, 1s);
  pollfd watched{fd_, POLLIN, 0};
  std::array<char, 64> reply;
  if (write("cmd=finalize") && lock && poll(&watched, 1, 2000) > 0)
    recv(fd_, reply.data(), reply.size(), 0);
}

// Were the process to exit at once, Hydra might report that instead.
void Client::abort(int status) noexcept {
  if (write(cat("cmd=abort exitcode=", status))) std::this_thread::sleep_for(2s);
}

}  // namespace pmi
