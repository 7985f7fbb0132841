// Finding a program to run.
#pragma once

#include "runtime/tools/oshrun/options.hpp"
#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {

// Searches the folders of `path`, and then `here` unless that is empty. A relative path starts
// there too. Throws if nothing can be run.
std::string find_program(const std::string& name, const std::string& path,
                         const std::string& here = ".");

// The same with the PATH and the folder that the part's PEs have.
std::string find_program(const std::string& name, const Options& options, const Part& part);

Error cannot_run(const std::string& path, int error, const char* remedy = "");

}  // namespace systole::oshrun
