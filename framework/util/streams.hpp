// Writes out the program's C streams when a job ends under it. Nothing is written twice, and no
// stream is cut in the middle of a call such as fprintf.
//
// fflush(NULL) will not do, as it waits for a thread that is blocked reading stdin. fcloseall takes
// no locks, and so writes again what a thread is writing already.
#pragma once

namespace systole {

void flush_streams();
// The same, but other threads that then use a stream block for ever.
void flush_streams_for_good();

// The same in the handler of this signal. False if the signal has interrupted a write: the handler
// must then return, and the signal comes again.
bool flush_streams_in_handler(int signal);

}  // namespace systole
