// A PE's way to the oshrun that started it: through /proc, or from a container through a socket.
#pragma once

#include <systole/private/launch_socket.hpp>

namespace basic {

class LauncherLink {
 public:
  // Opens the job's block. Throws with the cause.
  systole::Fd join(const char* path, int pe);

  // If so, the numbers of processes in the block mean nothing here, and the next two serve.
  bool is_contained() const { return is_contained_; }
  systole_boot_activity_t activity(int pe) const;
  // As host_socket in boot.h.
  int host_socket(uint64_t* network) const;

 private:
  bool has_inherited() const;
  systole::passing::Answer ask(systole::LaunchSocket::What what, int pe) const;

  systole::LaunchSocket socket_{};
  bool is_contained_ = false;
};

}  // namespace basic
