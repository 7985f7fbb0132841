// The device framework: one kind of accelerator. Devices puts checks and pools in front of it.
#pragma once

#include <systole/mca/device.h>

#include <array>

#include "framework/base/framework.hpp"

namespace systole {

#define NEEDS(name) SYSTOLE_OPERATION(systole_device_module_t, name)
inline constexpr std::array kDeviceNeeds = {
    NEEDS(count),        NEEDS(properties),    NEEDS(locate),         NEEDS(alloc),
    NEEDS(free),         NEEDS(stream_create), NEEDS(stream_destroy), NEEDS(stream_query),
    NEEDS(copy),         NEEDS(callback),      NEEDS(event_create),   NEEDS(event_destroy),
    NEEDS(event_record), NEEDS(event_query),   NEEDS(stream_wait),    NEEDS(reduce),
    NEEDS(atomic)};
#undef NEEDS

inline constexpr Framework kDevice = {
    .name = "device",
    .help = "device memory, streams, copies and events",
    .version = SYSTOLE_DEVICE_VERSION,
    .choice = Choice::kOneModule,
    .first_operation = kAfterBase,
    .required = kDeviceNeeds,
    .first_unmerged = offsetof(systole_device_module_t, stream_create_urgent)};

}  // namespace systole
