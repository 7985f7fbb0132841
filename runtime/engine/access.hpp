// Puts, gets and atomics: on the caller's CPU, natively, or as records that the target serves.
// Unless told to wait, each is complete after the port's next quiet.
#pragma once

#include "port.hpp"

namespace systole::engine {

enum class Wait : bool { kNo, kYes };

// A put waits only until its source may be reused.
void put(Port& port, systole_mca_remote_t dest, std::string_view data, Wait wait);
void get(Port& port, std::span<char> dest, systole_mca_remote_t source, Wait wait);
// `result` is null if the old value is not wanted.
void atomic(Port& port, systole_mca_remote_t word, const Amo& amo, void* result, Wait wait);
// Only where the engine's atomics are the job's, or the job's are the CPU's.
void put_signal(Port& port, systole_mca_remote_t dest, std::string_view data,
                const systole_rma_signal_t& signal, Wait wait);

}  // namespace systole::engine
