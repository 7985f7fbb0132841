// Telling this host from others.
#pragma once

#include "runtime/tools/oshrun/hosts.hpp"

namespace systole::oshrun {

// A name without a domain matches the same name in any domain.
bool same_name(const std::string& a, const std::string& b);

// No name server is asked.
bool is_this_host(const std::string& name);

// With this host under its own name, as "localhost" means something else on the others.
std::vector<Host> with_own_name(const Hosts& hosts);

// The first host that is not this one, if any.
std::optional<std::string> other_host(const Hosts& hosts);

}  // namespace systole::oshrun
