#include "runtime/debug/places.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstring>

#include "framework/base/elf_file.hpp"
#include "framework/base/text.hpp"
#include "runtime/core/runtime.hpp"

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
  const std::vector<ElfFile::Section> sections = file.sections();
  for (const ElfW(Shdr) & table : sections) {
    if (table.sh_type != SHT_SYMTAB || table.sh_link >= sections.size()) continue;
    const ElfW(Shdr)& strings = sections[table.sh_link];
    std::vector<char> names = file.read<char>(strings.sh_offset, strings.sh_size);
    names.push_back('\0');
    for (const ElfW(Sym) & symbol :
         file.read<ElfW(Sym)>(table.sh_offset, table.sh_size / sizeof(ElfW(Sym)))) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size != 0 &&
          symbol.st_name < names.size()) {
        all.push_back({loaded.dlpi_addr + symbol.st_value, symbol.st_size, &names[symbol.st_name]});
      }
    }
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
  // The demangler would take a C name such as "i" for a type.
  const std::unique_ptr<char, decltype(&std::free)> plain(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  // A C function's static variable is "name.0".
  return plain ? plain.get() : symbol.substr(0, symbol.find('.'));
}

const Variable* variable_at(const void* address) {
  // Never destroyed, because exit handlers may still call the library.
  static const auto& variables = *new std::vector<Variable>(read_variables());
  const auto at = reinterpret_cast<uintptr_t>(address);
  const auto after = std::ranges::upper_bound(variables, at, {}, &Variable::start);
  if (after == variables.begin()) return nullptr;
  return at - after[-1].start < after[-1].size ? &after[-1] : nullptr;
}

std::string place_text(const void* address) {
  systole_mca_remote_t place{};
  const bool located = process.owner->memory->locate(address, 1, place);
  if (located && place.segment == Memory::kHeap) return cat("heap+", place.offset);
  if (!located && process.owner->device_heap.locate(address, 1, place)) {
    return cat("device segment ", place.segment - SYSTOLE_DEVICE_SEGMENTS, "+", place.offset);
  }
  if (const Variable* variable = variable_at(address)) {
    const size_t offset = reinterpret_cast<uintptr_t>(address) - variable->start;
    return variable->name() + (offset != 0 ? cat("+", offset) : "");
  }
  return located ? cat("globals+", place.offset) : "a constant";
}

std::string packet_text(const systole_channel_request_t& packet) {
  return cat("with PE ", packet.peer, ", tag ", packet.tag);
}

}  // namespace systole
