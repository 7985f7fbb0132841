#include "runtime/device/window.hpp"

#include "runtime/shmem/access.hpp"

namespace systole {
namespace {

template <class T>
std::vector<T> gather(const char* function, Team& team, const T& mine) {
  std::vector<T> all(static_cast<size_t>(team.view.size));
  systole_coll_request_t request{.op = SYSTOLE_COLL_ALLGATHER,
                                 .function = function,
                                 .dest = all.data(),
                                 .source = &mine,
                                 .count = sizeof mine,
                                 .element_size = 1};
  team.router->run(request);
  return all;
}

struct WindowOffer {
  systole_device_handle_t flags;
  uint64_t segment, offset, bytes;
};

enum class Reach : char { kNone, kLoadsAndStores, kAtomics };

}  // namespace

systole_guard_t* guard_of(const char* function, Runtime& runtime) {
  return runtime.devices().guard(function,
                                 std::chrono::seconds(runtime.parameter("base_device_wait_limit")));
}

void serve_atomics_in_background(Runtime& runtime) {
  runtime.progress().thread.operation_begins();
  runtime.progress().thread.take_over();
}

systole_window_t make_window(const char* function, Runtime& runtime, Team& team, const void* block,
                             size_t bytes) {
  Devices& devices = runtime.devices();
  const DeviceHeap& heap = runtime.memory().device_heap();
  systole_mca_remote_t place{};
  const int device =
      heap.locate(block, bytes, place) ? heap.segment(place.segment)->device : devices.selected();
  const auto size = static_cast<size_t>(team.view.size);
  // The flags, the count of barriers, and then each member's data and flags.
  std::vector<void*> image(size + 1 + 2 * size);
  const std::span table = std::span(image).subspan(size + 1);
  auto* own = static_cast<void**>(devices.allocate(function, device, image.size() * sizeof(void*)));

  WindowOffer mine{
      .segment = static_cast<uint64_t>(place.segment), .offset = place.offset, .bytes = bytes};
  if (size > 1) devices.share(own, mine.flags);
  const std::vector<WindowOffer> offers = gather(function, team, mine);
  Reach reach = devices.module().synchronize != nullptr ? Reach::kAtomics : Reach::kNone;
  for (size_t rank = 0; rank < size; ++rank) {
    const WindowOffer& offer = offers[rank];
    if (offer.segment != mine.segment || offer.offset != mine.offset || offer.bytes != bytes)
      fail(function, "member ", rank, " passes another block or size than this PE");
    place.pe = team.pe_of(static_cast<int>(rank));
    bool atomics = true;
    void*& data = table[2 * rank] = block != nullptr ? heap.map(place, atomics) : nullptr;
    void*& flags = table[2 * rank + 1] = place.pe == runtime.job().pe ? own : nullptr;
    if (flags == nullptr && runtime.modules().boot()->is_local(place.pe) != 0)
      flags = devices.map(device, offer.flags, atomics);
    if (!atomics) reach = std::min(reach, Reach::kLoadsAndStores);
    if (flags == nullptr || (block != nullptr && data == nullptr)) reach = Reach::kNone;
  }
  devices.convert_for_kernels(function, device, table);
  devices.copy_and_wait(function, device, own, image.data(), image.size() * sizeof(void*));
  reach = std::ranges::min(gather(function, team, reach));
  if (reach == Reach::kLoadsAndStores) serve_atomics_in_background(runtime);

  const auto rank = static_cast<size_t>(team.view.rank);
  auto* flags = static_cast<uint64_t*>(table[2 * rank + 1]);
  return {.rank = team.view.rank,
          .size = team.view.size,
          .has_atomics = reach == Reach::kAtomics ? 1 : 0,
          .bytes = bytes,
          .own = {static_cast<char*>(table[2 * rank]), flags},
          .members = reach != Reach::kNone
                         ? reinterpret_cast<systole_window_member_t*>(flags + size + 1)
                         : nullptr,
          .guard = guard_of(function, runtime),
          .team = team.handle,
          .allocation = own};
}

}  // namespace systole

using namespace systole;

systole_window_t systole_window_create(shmem_team_t team, void* block, size_t bytes) {
  Runtime& runtime = running(__func__);
  Team& members = runtime.teams().get(__func__, team);
  if (!is_on_device(check_symmetric(__func__, "block", block, std::max<size_t>(bytes, 1),
                                    Use::kWrite, Heaps::kAll)))
    fail(__func__, "block ", block, " is in host memory: allocate it with SHMEMX_MALLOC_DEVICE");
  const systole_window_t window = make_window(__func__, runtime, members, block, bytes);
  if (window.members == nullptr) {
    fail(__func__,
         "the members cannot all map each other's device memory: a window needs one host, "
         "and devices that can reach each other");
  }
  return window;
}

void systole_window_free(systole_window_t* window) {
  Runtime& runtime = running(__func__);
  check_not_null(__func__, "window", window);
  if (window->allocation == nullptr) fail(__func__, "the window has been freed, or was never made");
  runtime.teams().get(__func__, window->team).router->barrier(__func__);
  runtime.devices().free(__func__, std::exchange(*window, {}).allocation);
}
