#include "framework/util/text_file.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "framework/util/text.hpp"
#include "framework/util/values.hpp"

namespace systole {
namespace {

constexpr int kMillisecondsForAWriter = 1000;
constexpr std::chrono::seconds kTimeForAPipe{30};

class InputFile {
 public:
  // Without O_NONBLOCK, opening a named pipe waits for ever for a writer.
  explicit InputFile(const std::string& path)
      : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
    if (fd_ < 0) throw Error(std::strerror(errno));
    fstat(fd_, &status_);
  }
  ~InputFile() { close(fd_); }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  bool is_pipe() const { return S_ISFIFO(status_.st_mode) || isatty(fd_) != 0; }

  std::string read_all(size_t most_bytes) const {
    const auto deadline = std::chrono::steady_clock::now() + kTimeForAPipe;
    std::string bytes;
    std::array<char, 4096> block{};
    while (std::max(bytes.size(), static_cast<size_t>(status_.st_size)) <= most_bytes) {
      if (!S_ISREG(status_.st_mode)) {
        if (std::chrono::steady_clock::now() > deadline) {
          throw Error(cat("it has not ended after ", kTimeForAPipe.count(), " s"));
        }
        pollfd watched{.fd = fd_, .events = POLLIN, .revents = 0};
        poll(&watched, 1, kMillisecondsForAWriter);
      }
      const ssize_t got = read(fd_, block.data(), block.size());
      if (got == 0) return bytes;
      if (got < 0 && errno != EAGAIN && errno != EINTR) throw Error(std::strerror(errno));
      if (got > 0) bytes.append(block.data(), static_cast<size_t>(got));
    }
    throw FileTooLarge("it is larger than " + size_text(most_bytes));
  }

 private:
  int fd_;
  struct stat status_{};
};

std::string from_utf16(std::string text) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) throw Error("it is UTF-16; save it as UTF-8");
  std::string result(2 * text.size(), '\0');
  char* from = text.data();
  char* to = result.data();
  size_t left = text.size();
  size_t room = result.size();
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  if (left != 0) throw Error("it is not valid UTF-16");
  result.resize(result.size() - room);
  return result;
}

}  // namespace

std::string read_text_file(const std::string& path, size_t most_bytes, Pipes pipes) {
  const InputFile file(path);
  if (pipes == Pipes::kRefuse && file.is_pipe())
    throw Error("it is a pipe or terminal, not a file");
  return decode_text(file.read_all(most_bytes));
}

std::string decode_text(std::string bytes) {
  // Windows editors offer UTF-16, which they mark.
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    bytes = from_utf16(std::move(bytes));
  }
  if (bytes.find('\0') != std::string::npos) {
    throw Error("it holds a NUL character; save it as plain text in UTF-8");
  }
  // What is pasted from a web page has no-break spaces, which nobody can see.
  std::string text;
  text.reserve(bytes.size());
  size_t from = 0;
  for (size_t at = 0; (at = bytes.find("\xc2\xa0", from)) != std::string::npos; from = at + 2) {
    text.append(bytes, from, at - from) += ' ';
  }
  text.append(bytes, from);
  return text;
}

void each_line(std::string_view text, const std::function<void(int, std::string_view)>& visit) {
  for (int number = 1; !text.empty(); ++number) {
    // On any line, because files get concatenated.
    while (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    const auto end = static_cast<size_t>(
        std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin());
    const std::string_view line = trim(text.substr(0, end));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    if (!line.empty() && !line.starts_with('#')) visit(number, line);
  }
}

std::string excerpt(std::string_view text) {
  constexpr size_t kMostBytes = 100;
  std::string shown;
  while (!text.empty() && shown.size() < kMostBytes) {
    const size_t length = utf8_length(text);
    const bool is_control = length == 1 && (text[0] < ' ' || text[0] == '\x7f') && text[0] != '\t';
    shown += length == 0 || is_control ? "?" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return text.empty() ? shown : shown + "...";
}

}  // namespace systole
