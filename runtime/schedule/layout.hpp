// From a user's layout to the form that sched modules are given.
#pragma once

#include <systole/mca/sched.h>

#include <vector>

namespace systole {

// Checks the layout, moves its offset into the buffer, and merges its loops where it can. The item
// of an index list may point at `offsets`.
systole_sched_item_t make_item(const char* function, systole_sched_kind_t kind, int pe,
                               const void* buffer, const systole_layout_t& given,
                               std::vector<size_t>& offsets);

}  // namespace systole
