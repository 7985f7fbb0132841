#include "framework/device/services.hpp"

namespace systole {
namespace {

constexpr const char* kComponent = "a component's work on a device";

Devices* served = nullptr;

Devices& front() { return *served; }
systole_stream_t as_stream(void* stream) { return static_cast<systole_stream_t>(stream); }
systole_event_t as_event(void* event) { return static_cast<systole_event_t>(event); }

void* create_stream(int device) {
  return front().create_stream(kComponent, device, "communication", true);
}

constexpr systole_device_module_t kFront = {
    .base = {.version = SYSTOLE_DEVICE_VERSION},
    .count = [] { return front().count(); },
    .properties =
        [](int device, systole_device_properties_t* properties) {
          *properties = front().properties(kComponent, device);
        },
    .locate = [](const void* address) { return front().locate(address); },
    .alloc = [](int device,
                size_t bytes) { return front().try_allocate(kComponent, device, bytes); },
    .free = [](int, void* address) { front().free(kComponent, address); },
    .stream_create = create_stream,
    .stream_destroy = [](void* stream) { front().destroy(kComponent, as_stream(stream)); },
    .stream_query =
        [](void* stream) { return front().is_idle(kComponent, as_stream(stream)) ? 1 : 0; },
    .copy =
        [](void* stream, void* dest, const void* source, const systole_rma_blocks_t* blocks) {
          front().copy(kComponent, as_stream(stream), dest, source, *blocks);
        },
    .callback =
        [](void* stream, systole_device_function_t function, void* argument) {
          front().call_back(kComponent, as_stream(stream), function, argument);
        },
    .event_create = [](int device) -> void* { return front().create_event(kComponent, device); },
    .event_destroy = [](void* event) { front().destroy(kComponent, as_event(event)); },
    .event_record =
        [](void* event, void* stream) {
          front().record(kComponent, as_event(event), as_stream(stream));
        },
    .event_query = [](void* event) { return front().test(kComponent, as_event(event)) ? 1 : 0; },
    .stream_wait =
        [](void* stream, void* event) {
          front().wait_event(kComponent, as_stream(stream), as_event(event));
        },
    .reduce =
        [](void* stream, const systole_device_reduction_t* reduction) {
          front().reduce("a reduction on device memory", as_stream(stream), *reduction);
          return 1;
        },
    .atomic =
        [](void* stream, const systole_device_atomic_t* atomic) {
          front().atomic(kComponent, as_stream(stream), *atomic);
        },
    .select = [](int device) { front().make_current(kComponent, device); },
    .stream_native = [](void* stream) { return front().native(kComponent, as_stream(stream)); },
    .share =
        [](void* address, systole_device_handle_t* handle) {
          return front().share(address, *handle) ? 1 : 0;
        },
    .map =
        [](int device, const systole_device_handle_t* handle, int* atomics) {
          bool with_atomics = false;
          void* address = front().map(device, *handle, with_atomics);
          *atomics = with_atomics ? 1 : 0;
          return address;
        },
    .unmap = [](int, void*) {},
    .launch =
        [](void* stream, systole_device_function_t kernel, const void* arguments, size_t bytes) {
          front().launch(kComponent, as_stream(stream), kernel, arguments, bytes);
        },
    .access = [](const void* address) { return front().kernel_pointer(kComponent, address); },
    .current = [] { return front().current(); },
    .stream_create_urgent = create_stream,
    .stream_adopt = [](int device, void* native) -> void* {
      return front().adopt_stream(kComponent, device, native);
    },
    .stream_is_capturing =
        [](void* stream) { return front().is_capturing(kComponent, as_stream(stream)) ? 1 : 0; },
    .synchronize =
        [](void* stream, const systole_device_sync_t* sync) {
          front().synchronize(kComponent, as_stream(stream), *sync);
        }};

}  // namespace

const systole_device_module_t& device_services(Devices& devices) {
  served = &devices;
  return kFront;
}

}  // namespace systole
