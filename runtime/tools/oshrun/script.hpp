// The shell script that becomes a PE. It does what differs from one PE or program to the next, and
// so does it alike under every launcher. The shell is gone when the program starts.
#pragma once

#include "runtime/tools/oshrun/layout.hpp"

namespace systole::oshrun {

// With --cleanenv or --containall, Apptainer passes on only the variables that have this prefix.
// Each PE would otherwise be a job of its own. Empty for a command without Apptainer.
std::string container_prefix(const Options& options);

// For another launcher. `pe` and `n_pes` are shell words that give those numbers. The user's words
// are all inside one, where the launcher cannot take them for its own.
Words launched_command(const Options& options, const Layout& layout, const std::string& pe,
                       const std::string& n_pes);

// For oshrun itself: just the program, unless an option needs the script.
Words local_command(const Options& options);

}  // namespace systole::oshrun
