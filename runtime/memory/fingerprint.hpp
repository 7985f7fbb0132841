// What tells one executable from another.
#pragma once

#include <string>

namespace systole {

// The linker's build ID, or else a hash of the file.
std::string executable_fingerprint();

}  // namespace systole
