// What the channel, rma, atomic and coll modules for device memory share. None of them calls CUDA:
// they use the device table, so the same code runs over any device component.
#pragma once

#include <systole/mca/channel.h>
#include <systole/mca/device.h>

#include <map>

#include <systole/mca/support/services.hpp>
#include "tasks.hpp"

// The component is named "cuda" in a build with CUDA.
#ifndef STAGING_NAME
#define STAGING_NAME staging
#endif
#define STAGING_SYMBOL(FRAMEWORK, NAME) mca_##FRAMEWORK##_##NAME##_component
#define STAGING_EXPANDED(FRAMEWORK, NAME) STAGING_SYMBOL(FRAMEWORK, NAME)
#define STAGING_COMPONENT(FRAMEWORK) STAGING_EXPANDED(FRAMEWORK, STAGING_NAME)
#define STAGING_EXPORT extern "C" SYSTOLE_EXPORT const systole_mca_component_t

namespace staging {

using namespace systole::support;

constexpr int kPriority = 50;

// Channel contexts. Those of teams are hashes, so any constant is as unlikely to meet one.
constexpr uint64_t kClearToSend = 0xd3c1'7a6e'0000'0001;
constexpr uint64_t kChunks = kClearToSend + 1;
constexpr uint64_t kCommands = kClearToSend + 2;
constexpr uint64_t kToOwner = kClearToSend + 3;
constexpr uint64_t kFromOwner = kClearToSend + 4;
constexpr uint64_t kCollectives = kClearToSend + 5;  // combined with the team's

inline const systole_device_module_t& devices() { return *services->devices; }
inline int my_pe() { return services->job->pe; }
bool on_this_host(int pe);

// Relaxed: a thread that was given device memory has synchronized with the first use.
inline bool devices_in_use() {
  return __atomic_load_n(&services->job->devices_in_use, __ATOMIC_RELAXED) != 0;
}

inline const char* advanced(const void* address, size_t bytes) {
  return static_cast<const char*>(address) + bytes;
}
inline char* advanced(void* address, size_t bytes) { return static_cast<char*>(address) + bytes; }

// Pooled memory of a device, or pinned memory.
class Buffer {
 public:
  Buffer() = default;
  // Ends the job if none is left.
  Buffer(const char* function, int device, size_t bytes);
  // Empty if none is left.
  Buffer(int device, size_t bytes) : device_(device), data_(devices().alloc(device, bytes)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) devices().free(device_, data_);
  }

  void* data() const { return data_; }

 private:
  int device_ = 0;
  void* data_ = nullptr;
};

// A stream, for the tasks of one engine.
class CopyQueue {
 public:
  explicit CopyQueue(int device) : device_(device), stream_(devices().stream_create(device)) {}
  ~CopyQueue();
  CopyQueue(const CopyQueue&) = delete;
  CopyQueue& operator=(const CopyQueue&) = delete;

  void* stream() const { return stream_; }
  // Ends when the work that the stream has been given is complete.
  Task finish();
  Task copy(void* dest, const void* source, systole_rma_blocks_t blocks);
  Task copy(void* dest, const void* source, size_t bytes);

 private:
  int device_;
  void* stream_;
  std::vector<void*> events_;
  std::vector<void*> spare_events_;
};

// A queue for each device, made on first use.
class CopyQueues {
 public:
  CopyQueue& operator[](int device) { return queues_.try_emplace(device, device).first->second; }

 private:
  std::map<int, CopyQueue> queues_;
};

// Where a packet goes or comes from, and through which table.
struct Path {
  const systole_channel_module_t* channel;
  int peer;
  uint64_t context;
  uint64_t tag;
  const char* function;
};

// Through the job's channel, which has to take device buffers.
Path path_to(const char* function, int peer, uint64_t context, uint64_t tag);
bool channel_takes_device_memory();

// One packet, which starts at once.
class Packet {
 public:
  enum Direction { kSend, kReceive };

  Packet(Direction direction, const Path& path, const void* buffer, size_t bytes);
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;

  // Acquire: another thread's progress call may have filled the buffer.
  bool ready(bool& /*moved*/) const {
    return __atomic_load_n(&request_.done, __ATOMIC_ACQUIRE) != 0;
  }
  size_t bytes() const { return request_.bytes; }

  // Of a receive. If it succeeds, the packet is ready.
  bool cancel(const systole_channel_module_t& channel) {
    is_cancelled_ = channel.cancel(&request_) != 0;
    if (is_cancelled_) request_.done = 1;
    return is_cancelled_;
  }
  bool is_cancelled() const { return is_cancelled_; }

 private:
  systole_channel_request_t request_;
  bool is_cancelled_ = false;
};

// Sends or receives `count` rows that lie `pitch` apart, packed. Another size ends the job.
struct Rows {
  void* first;
  size_t bytes;
  size_t count = 1;
  ptrdiff_t pitch = 0;
};
Task transfer(Packet::Direction direction, Path path, const void* buffer, size_t bytes);
Task transfer(Packet::Direction direction, Path path, Rows rows, CopyQueue& queue);

}  // namespace staging
