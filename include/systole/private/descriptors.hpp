// Owning a descriptor, and telling what file a descriptor or a path names.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <utility>

namespace systole {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// The same in every namespace. All zero, with the reason in errno, if there is no such file.
struct FileId {
  static FileId of(int fd) {
    struct stat file{};
    return fstat(fd, &file) == 0 ? FileId{file.st_dev, file.st_ino} : FileId{};
  }
  static FileId of(const char* path) {
    struct stat file{};
    return stat(path, &file) == 0 ? FileId{file.st_dev, file.st_ino} : FileId{};
  }
  static FileId own_network() { return of("/proc/thread-self/ns/net"); }

  explicit operator bool() const { return inode != 0; }
  bool operator==(const FileId&) const = default;

  uint64_t device = 0;
  uint64_t inode = 0;
};

// False if /proc is missing, or numbers the processes as another PID namespace does.
inline bool proc_is_own() {
  char number[16] = "";
  return readlink("/proc/self", number, sizeof number - 1) > 0 &&
         std::strtol(number, nullptr, 10) == getpid();
}

}  // namespace systole
