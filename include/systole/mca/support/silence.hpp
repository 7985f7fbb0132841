// How long a live host can be silent, for all that watch for lost ones.
#pragma once

#include <algorithm>
#include <chrono>

namespace systole::support {

// TCP doubles its pause after each retransmission, up to two minutes. So after an outage of
// `base_peer_timeout` a connection may stay silent for as long again. The rest is for ARP.
inline std::chrono::seconds longest_silence(std::chrono::seconds outage) {
  using namespace std::chrono_literals;
  return outage + std::min(outage, 120s) + 2s;
}

}  // namespace systole::support
