#include "runtime/dataflow/tuple.hpp"

#include <prt.h>

#include <cstdarg>
#include <cstdlib>

#include "framework/diag/messages.hpp"

namespace systole::prt {

std::span<const int> parts_of(const int* tuple) {
  size_t length = 0;
  while (tuple[length] != INT_MAX) ++length;
  return {tuple, length};
}

bool same_tuple(const int* a, const int* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == INT_MAX) return true;
  }
  return false;
}

uint64_t hash_tuple(const int* tuple) {
  uint64_t hash = 1;
  for (; *tuple != INT_MAX; ++tuple) {
    hash = (hash + static_cast<uint32_t>(*tuple)) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 32U;
  }
  return hash;
}

std::string tuple_text(const int* tuple) {
  std::string text = "(";
  for (const int part : parts_of(tuple)) text += cat(text.size() > 1 ? "," : "", part);
  return text + ")";
}

}  // namespace systole::prt

int* prt_tuple_new(int len, ...) {
  using systole::fail;
  if (len < 1) fail(__func__, "len is ", len, "; a tuple has at least one integer");
  auto* tuple = static_cast<int*>(std::malloc((static_cast<size_t>(len) + 1) * sizeof(int)));
  if (tuple == nullptr) fail(__func__, "out of memory for ", len, " integers");
  va_list parts;
  va_start(parts, len);
  for (int i = 0; i < len; ++i) {
    tuple[i] = va_arg(parts, int);
    if (tuple[i] == INT_MAX) fail(__func__, "integer ", i, " is INT_MAX, which ends a tuple");
  }
  va_end(parts);
  tuple[len] = INT_MAX;
  return tuple;
}
