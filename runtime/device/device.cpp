// systole/device.h.
#include <cstring>

#include "runtime/core/arguments.hpp"

using namespace systole;

namespace {

Devices& devices_for(const char* function) { return running(function).devices(); }

// To Devices a negative number would mean pinned memory.
int not_negative(const char* function, int device) {
  if (device < 0) fail(function, "device ", device, " is out of range");
  return device;
}

}  // namespace

const char* systole_device_component() { return devices_for(__func__).component().c_str(); }
int systole_device_is_gpu() { return devices_for(__func__).is_gpu() ? 1 : 0; }
int systole_device_count() { return devices_for(__func__).count(); }
void systole_device_select(int device) { devices_for(__func__).select(__func__, device); }
int systole_device_selected() { return devices_for(__func__).selected(); }

void systole_device_get_info(int device, systole_device_info_t* info) {
  const systole_device_properties_t properties = devices_for(__func__).properties(__func__, device);
  check_not_null(__func__, "info", info);
  *info = {.memory = properties.memory, .memory_free = properties.memory_free};
  std::memcpy(info->name, properties.name, sizeof info->name - 1);
}

systole_memory_kind_t systole_memory_kind(const void* address, int* device) {
  Devices& devices = devices_for(__func__);
  devices.module();
  const int location = devices.locate(address);
  if (device != nullptr) *device = std::max(location, -1);
  if (location >= 0) return SYSTOLE_MEMORY_DEVICE;
  return location == SYSTOLE_DEVICE_PINNED ? SYSTOLE_MEMORY_PINNED : SYSTOLE_MEMORY_HOST;
}

void* systole_device_alloc(int device, size_t bytes) {
  return devices_for(__func__).allocate(__func__, not_negative(__func__, device), bytes);
}
void* systole_device_try_alloc(int device, size_t bytes) {
  return devices_for(__func__).try_allocate(__func__, not_negative(__func__, device), bytes);
}
void* systole_pinned_alloc(size_t bytes) {
  return devices_for(__func__).allocate(__func__, SYSTOLE_DEVICE_PINNED, bytes);
}

// Destructors of static objects may call this and the two destroy functions after the implicit
// finalize, which has released everything.
void systole_device_free(void* address) {
  if (is_past_exit()) return;
  Runtime& runtime = running(__func__);
  if (systole_mca_remote_t place{}; runtime.memory().device_heap().locate(address, 1, place)) {
    fail(__func__, address, " is symmetric: free it with shmem_free");
  }
  runtime.devices().free(__func__, address);
}

systole_stream_t systole_stream_create(int device) {
  return devices_for(__func__).create_stream(__func__, device);
}
systole_stream_t systole_stream_adopt(int device, void* native) {
  return devices_for(__func__).adopt_stream(__func__, device, native);
}
void systole_stream_destroy(systole_stream_t stream) {
  if (!is_past_exit()) devices_for(__func__).destroy(__func__, stream);
}
int systole_stream_device(systole_stream_t stream) {
  return devices_for(__func__).device_of(__func__, stream);
}
void* systole_stream_native(systole_stream_t stream) {
  return devices_for(__func__).native(__func__, stream);
}
int systole_stream_test(systole_stream_t stream) {
  return devices_for(__func__).test(__func__, stream) ? 1 : 0;
}
void systole_stream_wait(systole_stream_t stream) { devices_for(__func__).wait(__func__, stream); }

void systole_stream_copy(systole_stream_t stream, void* dest, const void* source, size_t bytes) {
  devices_for(__func__).copy(__func__, stream, dest, source, bytes);
}
void systole_stream_copy_2d(systole_stream_t stream, void* dest, size_t dest_pitch,
                            const void* source, size_t source_pitch, size_t bytes, size_t rows) {
  devices_for(__func__).copy(
      __func__, stream, dest, source,
      {bytes, rows, static_cast<ptrdiff_t>(dest_pitch), static_cast<ptrdiff_t>(source_pitch)});
}
void systole_stream_reduce(systole_stream_t stream, void* dest, const void* left, const void* right,
                           size_t count, systole_type_t type, systole_reduction_t reduction) {
  if (count != 0) check_not_null(__func__, "left", left);
  devices_for(__func__).reduce(__func__, stream, {dest, left, right, count, type, reduction});
}
void systole_stream_callback(systole_stream_t stream, void (*callback)(void*), void* argument) {
  devices_for(__func__).call_back(__func__, stream, callback, argument);
}
void systole_stream_launch(systole_stream_t stream, void (*kernel)(void*), const void* arguments,
                           size_t bytes) {
  devices_for(__func__).launch(__func__, stream, kernel, arguments, bytes);
}
void* systole_kernel_pointer(const void* address) {
  return devices_for(__func__).kernel_pointer(__func__, address);
}

systole_event_t systole_event_create(int device) {
  return devices_for(__func__).create_event(__func__, device);
}
void systole_event_destroy(systole_event_t event) {
  if (!is_past_exit()) devices_for(__func__).destroy(__func__, event);
}
void systole_event_record(systole_event_t event, systole_stream_t stream) {
  devices_for(__func__).record(__func__, event, stream);
}
int systole_event_test(systole_event_t event) {
  Devices& devices = devices_for(__func__);
  const bool done = devices.test(__func__, event);
  devices.progress();
  return done ? 1 : 0;
}
void systole_event_wait(systole_event_t event) { devices_for(__func__).wait(__func__, event); }
void systole_stream_wait_event(systole_stream_t stream, systole_event_t event) {
  devices_for(__func__).wait_event(__func__, stream, event);
}
