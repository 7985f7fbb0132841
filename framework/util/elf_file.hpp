// Reads a program or a library from its file. Any file may be given: what is missing or out of
// bounds reads as empty.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace systole {

class ElfFile {
 public:
  using Segment = ElfW(Phdr);
  using Section = ElfW(Shdr);
  struct Symbol {
    uintptr_t start;  // before loading
    size_t size;
    std::string name;
  };

  explicit ElfFile(const std::filesystem::path& path) {
    std::error_code error;
    const uintmax_t size = file_size(path, error);
    if (error) return;  // as for a pipe, which would not open without a writer
    size_ = size;
    file_.open(path, std::ios::binary);
    const std::vector<ElfW(Ehdr)> header = read<ElfW(Ehdr)>(0, 1);
    if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
        header[0].e_phentsize != sizeof(Segment)) {
      return;
    }
    header_ = header[0];
    segments_ = read<Segment>(header_.e_phoff, header_.e_phnum);
  }

  uint64_t size() const { return size_; }
  const std::vector<Segment>& segments() const { return segments_; }
  std::vector<Section> sections() { return read<Section>(header_.e_shoff, header_.e_shnum); }

  // As many of them as the file holds.
  template <class T>
  std::vector<T> read(uint64_t offset, uint64_t count) {
    if (offset >= size_) return {};
    std::vector<T> items(std::min<uint64_t>(count, (size_ - offset) / sizeof(T)));
    file_.seekg(static_cast<std::streamoff>(offset))
        .read(reinterpret_cast<char*>(items.data()),
              static_cast<std::streamsize>(items.size() * sizeof(T)));
    if (!file_) items.clear();
    return items;
  }

  // Those of a type such as STT_FUNC, from the table that `strip` removes or from the dynamic one.
  std::vector<Symbol> symbols(int type, uint32_t table_type = SHT_SYMTAB) {
    std::vector<Symbol> found;
    const std::vector<Section> all = sections();
    for (const Section& table : all) {
      if (table.sh_type != table_type || table.sh_link >= all.size()) continue;
      std::vector<char> names =
          read<char>(all[table.sh_link].sh_offset, all[table.sh_link].sh_size);
      names.push_back('\0');
      for (const ElfW(Sym) & it :
           read<ElfW(Sym)>(table.sh_offset, table.sh_size / sizeof(ElfW(Sym)))) {
        if (ELF64_ST_TYPE(it.st_info) == type && it.st_name < names.size())
          found.push_back({it.st_value, it.st_size, &names[it.st_name]});
      }
    }
    return found;
  }

  std::string interpreter() {
    const auto found = std::ranges::find(segments_, ElfW(Word){PT_INTERP}, &Segment::p_type);
    return found != segments_.end() ? text_at(found->p_offset) : "";
  }

  // The libraries that it names.
  std::vector<std::string> needed() {
    using Tag = ElfW(Dyn);
    const auto dynamic = std::ranges::find(segments_, ElfW(Word){PT_DYNAMIC}, &Segment::p_type);
    if (dynamic == segments_.end()) return {};
    const std::vector<Tag> tags = read<Tag>(
        dynamic->p_offset, std::min<uint64_t>(dynamic->p_filesz / sizeof(Tag), kMostTags));
    uint64_t strings = 0;
    for (const Tag& tag : tags) {
      if (tag.d_tag == DT_STRTAB) strings = offset_of(tag.d_un.d_ptr);
    }
    std::vector<std::string> names;
    for (const Tag& tag : tags) {
      if (tag.d_tag == DT_NEEDED) names.push_back(text_at(strings + tag.d_un.d_val));
    }
    return names;
  }

 private:
  static constexpr uint64_t kMostTags = 4096;
  static constexpr uint64_t kMostPathBytes = 4096;

  std::string text_at(uint64_t offset) {
    const std::vector<char> bytes = read<char>(offset, kMostPathBytes);
    return {bytes.begin(), std::ranges::find(bytes, '\0')};
  }

  uint64_t offset_of(uint64_t address) const {
    for (const Segment& segment : segments_) {
      if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
        return address - segment.p_vaddr + segment.p_offset;
      }
    }
    return 0;
  }

  uint64_t size_ = 0;
  std::ifstream file_;
  ElfW(Ehdr) header_ {};
  std::vector<Segment> segments_;
};

}  // namespace systole
