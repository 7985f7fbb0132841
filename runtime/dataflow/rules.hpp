// When a VDP fires if it is uncounted or fires on any input. It costs other VDPs nothing.
#pragma once

#include "runtime/dataflow/vdp.hpp"

namespace systole::prt {

// Before the run, once its inputs' obstacles have been counted.
void install_rules(Vdp& vdp);

// The caller holds the VDP's guard. Each says whether that has removed an obstacle.
bool note_packet(Input& input);
bool note_end(Input& input);

}  // namespace systole::prt
