// The executable's variables, from its symbol table.
#pragma once

#include <cstdint>
#include <string>

namespace systole {

struct Variable {
  uintptr_t start;
  size_t size;
  std::string symbol;

  std::string name() const;
};

// The executable's global or static variable that holds the address. Null if there is none, or if
// the executable was stripped.
const Variable* variable_at(const void* address);

}  // namespace systole
