#include "common.hpp"

#include <systole/mca/boot.h>

namespace staging {

struct Recorded {
  bool ready(bool& /*moved*/) const { return devices().event_query(event) != 0; }
  void* event;
};

bool on_this_host(int pe) {
  return static_cast<const systole_boot_module_t*>(services->table("boot", 0))->is_local(pe) != 0;
}

Buffer::Buffer(const char* function, int device, size_t bytes) : Buffer(device, bytes) {
  if (data_ != nullptr || bytes == 0) return;
  if (device < 0)
    fatal(function, ": there is no pinned memory left for a buffer of ", bytes, " bytes");
  systole_device_properties_t properties{};
  devices().properties(device, &properties);
  fatal(function, ": out of memory on device ", device, " for a buffer of ", bytes,
        " bytes; it has ", properties.memory_free, " free, of ", properties.memory);
}

CopyQueue::~CopyQueue() {
  for (void* event : events_) devices().event_destroy(event);
  devices().stream_destroy(stream_);
}

Task CopyQueue::finish() {
  if (spare_events_.empty()) {
    spare_events_.push_back(events_.emplace_back(devices().event_create(device_)));
  }
  Recorded recorded{spare_events_.back()};
  spare_events_.pop_back();
  devices().event_record(recorded.event, stream_);
  co_await recorded;
  spare_events_.push_back(recorded.event);
}

Task CopyQueue::copy(void* dest, const void* source, systole_rma_blocks_t blocks) {
  if (dest == source || blocks.bytes == 0) co_return;
  devices().copy(stream_, dest, source, &blocks);
  co_await finish();
}

Task CopyQueue::copy(void* dest, const void* source, size_t bytes) {
  return copy(dest, source, {.bytes = bytes, .count = 1});
}

Path path_to(const char* function, int peer, uint64_t context, uint64_t tag) {
  if (!channel_takes_device_memory()) {
    fatal(function,
          ": no channel component in use serves device memory; see the parameter channel");
  }
  return {static_cast<const systole_channel_module_t*>(services->table("channel", peer)), peer,
          context, tag, function};
}

Packet::Packet(Direction direction, const Path& path, const void* buffer, size_t bytes)
    : request_{.peer = path.peer,
               .context = path.context,
               .tag = path.tag,
               .buffer = const_cast<void*>(buffer),
               .bytes = bytes,
               .function = path.function} {
  (direction == kSend ? path.channel->send : path.channel->recv)(&request_);
}

Task transfer(Packet::Direction direction, Path path, const void* buffer, size_t bytes) {
  Packet packet(direction, path, buffer, bytes);
  co_await packet;
  if (packet.bytes() != bytes) {
    fatal(path.function, ": PE ", path.peer, " sent ", packet.bytes(), " bytes where ", bytes,
          " were expected");
  }
}

Task transfer(Packet::Direction direction, Path path, Rows rows, CopyQueue& queue) {
  const size_t bytes = rows.bytes * rows.count;
  const auto dense = static_cast<ptrdiff_t>(rows.bytes);
  if (rows.count == 1 || rows.pitch == dense) {
    co_await transfer(direction, path, rows.first, bytes);
    co_return;
  }
  const Buffer packed(path.function, SYSTOLE_DEVICE_PINNED, bytes);
  const systole_rma_blocks_t packing{rows.bytes, rows.count, dense, rows.pitch};
  const systole_rma_blocks_t unpacking{rows.bytes, rows.count, rows.pitch, dense};
  if (direction == Packet::kSend) co_await queue.copy(packed.data(), rows.first, packing);
  co_await transfer(direction, path, packed.data(), bytes);
  if (direction == Packet::kReceive) co_await queue.copy(rows.first, packed.data(), unpacking);
}

}  // namespace staging
