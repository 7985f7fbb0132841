// Which shared libraries a program loads.
#pragma once

#include <string>

namespace systole::oshrun {

// Whether the file is a program that loads an MPI library when it starts, directly or not.
bool links_mpi(const std::string& path);

}  // namespace systole::oshrun
