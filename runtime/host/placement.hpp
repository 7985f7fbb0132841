// Where a PE runs when there are more PEs than CPUs.
#pragma once

namespace systole {

// Moves this thread to the CPU that is its turn among those it may use, and leaves it free to move
// again. PEs that wake each other at start-up gather on one CPU, and the kernel is slow to spread
// processes that only yield.
void take_turn_of_cpus(int rank_on_host);

}  // namespace systole
