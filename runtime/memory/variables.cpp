#include "runtime/memory/variables.hpp"

#include <algorithm>
#include <cstring>

#include "framework/util/elf_file.hpp"
#include "framework/util/text.hpp"
#include "runtime/memory/globals.hpp"

namespace systole {
namespace {

std::vector<Variable> read_variables() {
  ElfFile file("/proc/self/exe");
  // The file is another if the program was started through its loader.
  const dl_phdr_info loaded = executable();
  const std::vector<ElfFile::Segment>& segments = file.segments();
  if (segments.size() != loaded.dlpi_phnum ||
      std::memcmp(segments.data(), loaded.dlpi_phdr, segments.size() * sizeof segments[0]) != 0) {
    return {};
  }

  std::vector<Variable> all;
  for (auto& [start, size, name] : file.symbols(STT_OBJECT)) {
    if (size != 0) all.push_back({loaded.dlpi_addr + start, size, std::move(name)});
  }
  // Of variables that lie inside one another, as aliases do, only the largest counts.
  std::ranges::sort(all, {}, [](const Variable& it) { return std::pair(it.start, ~it.size); });
  std::vector<Variable> outermost;
  for (Variable& it : all) {
    if (outermost.empty() || it.start + it.size > outermost.back().start + outermost.back().size) {
      outermost.push_back(std::move(it));
    }
  }
  return outermost;
}

}  // namespace

std::string Variable::name() const {
  // A C function's static variable is "name.0".
  return demangled(symbol.substr(0, symbol.find('.')));
}

const Variable* variable_at(const void* address) {
  // Never destroyed, because exit handlers may still call the library.
  static const auto& variables = *new std::vector<Variable>(read_variables());
  const auto at = reinterpret_cast<uintptr_t>(address);
  const auto after = std::ranges::upper_bound(variables, at, {}, &Variable::start);
  if (after == variables.begin()) return nullptr;
  return at - after[-1].start < after[-1].size ? &after[-1] : nullptr;
}

}  // namespace systole
