// The channel framework: tagged packets between two PEs. Each peer has its own modules.
#pragma once

#include <systole/mca/channel.h>

#include <array>

#include "framework/base/framework.hpp"
#include "framework/util/text.hpp"

namespace systole {

#define NEEDS(name) SYSTOLE_OPERATION(systole_channel_module_t, name)
inline constexpr std::array kChannelNeeds = {NEEDS(send), NEEDS(recv)};
#undef NEEDS

inline constexpr Framework kChannel = {.name = "channel",
                                       .help = "ordered, matched, two-sided packets",
                                       .version = SYSTOLE_CHANNEL_VERSION,
                                       .choice = Choice::kPerPeer,
                                       .first_operation = kAfterBase,
                                       .required = kChannelNeeds};

// Of a packet that is not complete: "with PE 3, tag 7".
inline std::string packet_text(const systole_channel_request_t& packet) {
  return cat(packet.peer < 0 ? "with any PE" : cat("with PE ", packet.peer), ", tag ", packet.tag);
}

}  // namespace systole
