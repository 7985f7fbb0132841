// Words for addresses and packets that, unlike the addresses, are the same on every PE.
#pragma once

#include <systole/mca/channel.h>

#include <cstdint>
#include <string>

namespace systole {

struct Variable {
  uintptr_t start;
  size_t size;
  std::string symbol;

  std::string name() const;
};

// The executable's global or static variable that holds the address. Null if there is none, or if
// the executable was stripped.
const Variable* variable_at(const void* address);

// Such as "flags+8" or "heap+4096".
std::string place_text(const void* address);

// The same for a place in the heap or the device heap.
std::string heap_place_text(systole_mca_remote_t place);

// Of a packet that is not complete: "with PE 3, tag 7".
std::string packet_text(const systole_channel_request_t& packet);

}  // namespace systole
