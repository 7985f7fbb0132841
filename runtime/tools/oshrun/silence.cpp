#include "runtime/tools/oshrun/silence.hpp"

#include <arpa/inet.h>

#include <filesystem>
#include <set>

#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// Each as "socket:[INODE]", among the other open files.
std::set<std::string> files_of(const std::string& process) {
  std::set<std::string> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(process + "/fd", error); entry != end(entry);
       entry.increment(error)) {
    files.insert(std::filesystem::read_symlink(*entry, error).string());
  }
  return files;
}

// The table shows an address as 32-bit words in hexadecimal, and then ':' and the port.
std::string address_text(std::string_view field) {
  constexpr size_t kDigits = 8;
  std::array<uint32_t, 4> address{};
  const size_t count = std::min(field.find(':') / kDigits, address.size());
  for (size_t i = 0; i < count; ++i) {
    const std::string_view word = field.substr(i * kDigits, kDigits);
    std::from_chars(word.begin(), word.end(), address.at(i), 16);
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(count == 1 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return text.data();
}

bool is_zero(std::string_view number) { return number.find_first_not_of('0') == std::string::npos; }

}  // namespace

std::optional<std::string> SilenceWatch::look(pid_t pid) {
  enum Field { kPeer = 2, kState = 3, kRetransmissions = 6, kUnansweredProbes = 8, kInode = 9 };
  constexpr std::string_view kEstablished = "01";
  const std::string process = "/proc/" + std::to_string(pid);
  const std::set<std::string> files = files_of(process);
  const std::map<std::string, Time> before = std::exchange(silent_since_, {});
  for (const char* name : {"/net/tcp", "/net/tcp6"}) {
    const std::string table = read_file(process + name, SIZE_MAX).value_or("");
    for (const std::string_view line : split(table, "\n")) {
      const std::vector<std::string> fields = split(line, kBlanks);
      if (fields.size() <= kInode || fields[kState] != kEstablished ||
          (is_zero(fields[kRetransmissions]) && is_zero(fields[kUnansweredProbes]))) {
        continue;
      }
      const std::string& inode = fields[kInode];
      if (!files.contains("socket:[" + inode + "]")) continue;
      const Time since = silent_since_[inode] =
          before.contains(inode) ? before.at(inode) : Clock::now();
      if (Clock::now() - since >= limit_) return address_text(fields[kPeer]);
    }
  }
  return std::nullopt;
}

}  // namespace systole::oshrun
