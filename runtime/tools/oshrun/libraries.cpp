#include "runtime/tools/oshrun/libraries.hpp"

#include <link.h>
#include <sys/wait.h>

#include <vector>

#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

using Header = ElfW(Ehdr);
using Segment = ElfW(Phdr);
using Tag = ElfW(Dyn);

// Any file may be given: what is missing or out of bounds reads as empty.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path)
      : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    const std::vector<Header> header = read<Header>(0, 1);
    if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
        header[0].e_phentsize != sizeof(Segment)) {
      return;
    }
    segments_ = read<Segment>(header[0].e_phoff, header[0].e_phnum);
  }

  std::string interpreter() const {
    const auto found = std::ranges::find(segments_, ElfW(Word){PT_INTERP}, &Segment::p_type);
    return found != segments_.end() ? text_at(found->p_offset) : "";
  }

  std::vector<std::string> needed() const {
    const auto dynamic = std::ranges::find(segments_, ElfW(Word){PT_DYNAMIC}, &Segment::p_type);
    if (dynamic == segments_.end()) return {};
    const std::vector<Tag> tags = read<Tag>(dynamic->p_offset, dynamic->p_filesz / sizeof(Tag));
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
  template <class T>
  std::vector<T> read(uint64_t offset, size_t count) const {
    constexpr size_t kMost = 4096;
    std::vector<T> items(std::min(count, kMost));
    const ssize_t got =
        pread(file_.get(), items.data(), items.size() * sizeof(T), static_cast<off_t>(offset));
    items.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)) / sizeof(T));
    return items;
  }

  std::string text_at(uint64_t offset) const {
    const std::vector<char> bytes = read<char>(offset, SIZE_MAX);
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

  Fd file_;
  std::vector<Segment> segments_;
};

// What this system's loader would load, one library to a line.
std::string list_libraries(const std::string& program) {
  const std::string loader = ElfFile("/proc/self/exe").interpreter();
  Pipe pipe = Pipe::open();
  const pid_t pid = checked(fork(), "start a process");
  if (pid == 0) {
    dup2(pipe.write.get(), STDOUT_FILENO);
    dup2(pipe.write.get(), STDERR_FILENO);
    execl(loader.c_str(), loader.c_str(), "--list", program.c_str(), nullptr);
    _exit(1);
  }
  pipe.write = Fd();
  std::string listing = read_all(pipe.read, SIZE_MAX).value_or("");
  waitpid(pid, nullptr, 0);
  return listing;
}

bool starts_with_any(std::string_view path, std::string_view prefixes) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(words(prefixes),
                             [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_mpi(std::string_view library) {
  return starts_with_any(library, "libmpi. libmpi_ libmpich libsystole-mpi.");
}

bool never_needs_mpi(std::string_view library) {
  return starts_with_any(library,
                         "libsystole.so libc.so libm.so libstdc++.so libgcc_s.so libpthread.so "
                         "libdl.so librt.so libgomp.so libatomic.so ld-linux");
}

}  // namespace

bool links_mpi(const std::string& path) {
  const std::vector<std::string> needed = ElfFile(path).needed();
  if (std::ranges::any_of(needed, is_mpi)) return true;
  if (std::ranges::all_of(needed, never_needs_mpi)) return false;
  // Only the loader knows where the others are. It takes a millisecond, and runs none of their
  // code.
  const std::string listing = list_libraries(path);
  return std::ranges::any_of(split(listing, "\n"), [](std::string_view line) {
    const std::vector<std::string_view> fields = words(line);
    return !fields.empty() && is_mpi(fields[0]);
  });
}

}  // namespace systole::oshrun
