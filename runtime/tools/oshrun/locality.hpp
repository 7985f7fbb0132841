// Telling this host from others.
#pragma once

#include "runtime/tools/oshrun/hosts.hpp"

namespace systole::oshrun {

// The first host that is not this one, if any. No name server is asked.
std::optional<std::string> other_host(const Hosts& hosts);

}  // namespace systole::oshrun
