// The wait of a blocking send or receive.
#pragma once

#include "runtime/core/runtime.hpp"

namespace systole {

void wait_for_packet(Runtime& runtime, systole_channel_request_t& packet);

}  // namespace systole
