// Processes that a PE has started, such as the `sort` of a popen, and that outlive it.
#pragma once

namespace systole {

// What happens to those that are not pipes to a helper.
enum class Descriptors { kKeep, kClose };

// The last act of a PE that has succeeded under a launcher that would kill them, or wait for ever.
// Ends their input, gives them 10 s, and then names and kills those that are left. oshrun does the
// same for its own PEs.
void await_helpers(int pe, Descriptors descriptors);

}  // namespace systole
