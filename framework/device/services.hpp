// Devices as a function table, which components call in place of the device module.
#pragma once

#include "framework/device/devices.hpp"

namespace systole {

// It serves one at a time.
const systole_device_module_t& device_services(Devices& devices);

}  // namespace systole
