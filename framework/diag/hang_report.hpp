// The report of what each PE is waiting in. A PE or oshrun makes it from the PEs' answers.
#pragma once

#include <systole/mca/boot.h>

#include <string>
#include <string_view>
#include <vector>

#include "framework/diag/awaited.hpp"

namespace systole {

// Of ascending numbers: "3", "0-2,5" or "0,2,...,62"; and the same after "PE" or "PEs".
std::string numbers_text(const std::vector<int>& pes);
std::string pes_text(const std::vector<int>& pes);

// An answer is one of these for each waiting thread, end to end.
std::string hang_entry(std::string_view function, const Description& description);
// For a PE that is in no wait.
std::string hang_entry(systole_boot_activity_t activity);
// What else an answer may hold: how a neighbour looks from outside, in case it gives none.
std::string hang_sighting(int pe, systole_boot_activity_t activity);

// There is an answer for each PE; an empty one stands for silence. No newline ends the text.
std::string hang_report(const std::vector<std::string>& answers, int first_pe = 0);

}  // namespace systole
