#include "runtime/memory/fingerprint.hpp"

#include <link.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>
#include <span>

#include "runtime/memory/globals.hpp"
#include "runtime/memory/memory_file.hpp"

namespace systole {
namespace {

std::string hex(const void* data, size_t bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : std::span(static_cast<const unsigned char*>(data), bytes)) {
    text += {kDigits[byte >> 4U], kDigits[byte & 15U]};
  }
  return text;
}

std::string build_id(const char* notes, size_t bytes, size_t alignment) {
  ElfW(Nhdr) note{};
  for (size_t at = 0; at + sizeof note <= bytes;) {
    std::memcpy(&note, notes + at, sizeof note);
    const size_t value = round_up(at + sizeof note + note.n_namesz, alignment);
    if (value + note.n_descsz > bytes) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(notes + at + sizeof note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return hex(notes + value, note.n_descsz);
    }
    at = round_up(value + note.n_descsz, alignment);
  }
  return {};
}

// From the file: in memory, the data has changed by now, and a debugger may have changed the code.
std::string hash_of_file(size_t loaded_bytes) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen("/proc/self/exe", "re"), close);
  if (!file) return "unreadable";
  size_t hash = 0;
  std::array<char, 4096> block{};
  while (const size_t got =
             std::fread(block.data(), 1, std::min(block.size(), loaded_bytes), file.get())) {
    hash = hash * 31 + std::hash<std::string_view>()({block.data(), got});
    loaded_bytes -= got;
  }
  return hex(&hash, sizeof hash);
}

}  // namespace

std::string executable_fingerprint() {
  const dl_phdr_info program = executable();
  size_t loaded_bytes = 0;
  for (const auto& header : std::span(program.dlpi_phdr, program.dlpi_phnum)) {
    if (header.p_type == PT_LOAD) {
      loaded_bytes = std::max<size_t>(loaded_bytes, header.p_offset + header.p_filesz);
    } else if (header.p_type == PT_NOTE) {
      const std::string id =
          build_id(reinterpret_cast<const char*>(program.dlpi_addr + header.p_vaddr),
                   header.p_filesz, std::max<size_t>(header.p_align, 4));
      if (!id.empty()) return "build ID " + id;
    }
  }
  return "file hash " + hash_of_file(loaded_bytes);
}

}  // namespace systole
