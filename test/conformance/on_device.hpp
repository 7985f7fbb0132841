// Buffers in device memory, for modules with the flag SYSTOLE_MCA_DEVICE.
#pragma once

#include <systole/device.h>

#include "test/conformance/trial.hpp"

namespace systole::check {

// Between any two kinds of memory.
inline void copy_now(void* dest, const void* source, size_t bytes) {
  systole_stream_t stream = systole_stream_create(systole_device_selected());
  systole_stream_copy(stream, dest, source, bytes);
  systole_stream_wait(stream);
  systole_stream_destroy(stream);
}

inline Bytes fetched(const void* memory, size_t bytes) {
  Bytes data(bytes);
  copy_now(data.data(), memory, bytes);
  return data;
}

// A copy of some bytes, on the PE's device or on the host.
class Placed {
 public:
  Placed(Bytes data, bool on_device) : host_(std::move(data)) {
    if (!on_device) return;
    device_ = systole_device_alloc(systole_device_selected(), host_.size());
    copy_now(device_, host_.data(), host_.size());
  }
  ~Placed() { systole_device_free(device_); }
  Placed(const Placed&) = delete;
  Placed& operator=(const Placed&) = delete;

  uint8_t* data() { return device_ != nullptr ? static_cast<uint8_t*>(device_) : host_.data(); }
  Bytes content() { return fetched(data(), host_.size()); }
  void spoil() { copy_now(data(), Bytes(host_.size(), 0xff).data(), host_.size()); }

 private:
  Bytes host_;
  void* device_ = nullptr;
};

}  // namespace systole::check
