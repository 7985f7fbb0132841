// Which pages of a range hold anything, found without touching the others.
#pragma once

#include <cstddef>
#include <functional>

namespace systole {

// Calls visit(first, bytes) on runs that cover every page of private, anonymous memory that was
// ever written. Where the kernel will not tell, that is the whole range.
void each_touched_run(char* base, size_t bytes, const std::function<void(char*, size_t)>& visit);

bool page_is_zero(const char* page);

}  // namespace systole
