// oshrun's side of the block that it shares with the PEs (systole/private/launch.h).
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/tools/oshrun/posix.hpp"
#include "systole/private/launch_socket.hpp"

namespace systole::oshrun {

class ControlBlock {
 public:
  struct Ending {
    int pe;  // -1 for oshrun
    int status;
  };

  explicit ControlBlock(int n_pes);

  const std::string& path() const { return path_; }
  systole_launch_job_t* job() { return job_.get(); }

  // For PEs in containers. `serve` answers them, and is due when `socket_fd` is readable.
  LaunchSocket socket() const;
  int socket_fd() const { return server_->fd(); }
  void serve();

  std::optional<Ending> ending() const;
  // Returns false if the job was already ending.
  bool try_to_end(int status);
  void mark_exited(int pe);
  // The process that called shmem_init, or 0.
  pid_t pid_of(int pe) const;

 private:
  struct Unmap {
    size_t bytes;
    void operator()(systole_launch_job_t* job) const;
  };

  Fd file_;
  std::string path_;
  std::unique_ptr<systole_launch_job_t, Unmap> job_;
  std::unique_ptr<passing::Server> server_;
  Fd inherited_;
};

}  // namespace systole::oshrun
