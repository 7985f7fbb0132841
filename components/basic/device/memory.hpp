// The memory of simulated devices. Programs get addresses that fault when touched; streams reach
// the same bytes through a second mapping. Unlike opening the pages while a stream works, that
// catches every stray access, on any thread and at any moment.
#pragma once

#include <systole/mca/device.h>

#include <csignal>
#include <map>
#include <shared_mutex>
#include <systole/private/descriptors.hpp>
#include <vector>

namespace basic {

class DeviceMemory {
 public:
  DeviceMemory(int devices, size_t limit) : used_(static_cast<size_t>(devices)), limit_(limit) {}
  ~DeviceMemory();
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;

  // As in the device table.
  void* allocate(int device, size_t bytes);
  void release(void* address);  // also what was mapped
  int locate(const void* address) const;
  void share(const void* address, systole_device_handle_t& handle) const;
  void* map(int device, const systole_device_handle_t& handle);

  size_t available(int device) const;
  // Where the CPU reaches a range. Ends the job if it runs past the end of device memory.
  char* reach(const void* address, size_t bytes) const;

  // For the handler of SIGSEGV. Ends the job if the address is a device's, and else passes it on.
  void on_fault(int number, siginfo_t* info, void* context) const;
  void catch_faults(void (*handler)(int, siginfo_t*, void*));

 private:
  struct Region {
    char* shown;
    char* real;  // the same for pinned memory
    size_t size;
    int device;
    bool owned;
    off_t offset;  // in the owner's file
  };

  bool has_file() const;
  const Region* find(const void* address) const;
  void* add(int device, int fd, off_t offset, size_t size, bool owned);

  mutable std::shared_mutex mutex_;
  std::map<const void*, Region> regions_;  // by the address shown
  std::vector<size_t> used_;
  const size_t limit_;
  int fd_ = -1;
  systole::FileId file_;
  off_t first_offset_ = 0;  // regions below it lie in a file that the program has closed
  off_t end_ = 0;  // no part of the file is used twice, so a handle never names other memory
  void (*handler_)(int, siginfo_t*, void*) = nullptr;
  struct sigaction displaced_{};
};

}  // namespace basic
