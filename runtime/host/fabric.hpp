// The host's high-speed network.
#pragma once

#include <string>

namespace systole {

// The name of a fabric device that is up, such as "mlx5_0" or "cxi0"; empty if there is none.
std::string find_fabric();

}  // namespace systole
