// Finding a program to run.
#pragma once

#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {

// Searches the folders of `path`, and then perhaps the current one. Throws if nothing can be run.
std::string find_program(const std::string& name, const std::string& path, bool or_here = true);

Error cannot_run(const std::string& path, int error, const char* remedy = "");

}  // namespace systole::oshrun
