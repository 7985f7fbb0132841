#include "framework/base/settings.hpp"

#include <iconv.h>
#include <systole/mca/launch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "framework/base/text.hpp"

namespace systole {
namespace {

constexpr size_t kMaxFileBytes = 1U << 20U;
constexpr size_t kMaxNameBytes = 256;

// Windows editors offer UTF-16, which they mark.
std::string to_utf8(std::string text) {
  if (!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff")) return text;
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

std::string read_all(std::FILE* file) {
  std::string text;
  std::array<char, 4096> block{};
  while (std::feof(file) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file));
    if (std::ferror(file) != 0) throw Error(std::strerror(errno));
    if (text.size() > kMaxFileBytes) throw Error("it is larger than 1 MiB");
  }
  return text;
}

std::string_view parse_value(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('"') && !text.starts_with('\''))
    return trim(text.substr(0, text.find('#')));
  const size_t close = text.find(text[0], 1);
  if (close == std::string_view::npos) throw Error("its quote is not closed");
  const std::string_view rest = trim(text.substr(close + 1));
  if (!rest.empty() && !rest.starts_with('#')) throw Error("text follows the closing quote");
  return text.substr(1, close - 1);
}

Setting parse_line(std::string_view line, const std::string& source) {
  const size_t equals = line.find_first_of("=#");
  if (equals == std::string_view::npos || line[equals] == '#') {
    throw Error("write it as 'name = value'");
  }
  const std::string name = lower(trim(line.substr(0, equals)));
  if (name.empty() || name.size() > kMaxNameBytes ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    throw Error("a name is made of letters, digits and '_'");
  }
  if (line.find('\0') != std::string_view::npos) throw Error("it holds a NUL character");
  return {name, std::string(parse_value(line.substr(equals + 1))), source};
}

// The start of a line, safe to print.
std::string excerpt(std::string_view line) {
  std::string text(line.substr(0, 60));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' && c != '\t'; }, '?');
  return text;
}

template <class Use>
void each_variable(std::string_view prefix, const Use& use) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (text.starts_with(prefix) && equals != std::string_view::npos) {
      use(text.substr(prefix.size(), equals - prefix.size()), text.substr(equals + 1));
    }
  }
}

}  // namespace

Settings Settings::gather(const std::filesystem::path& etc) {
  Settings settings;
  settings.add_file(etc / "systole-mca-params.conf");
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != '\0') {
    settings.add_file(std::filesystem::path(home) / ".systole" / "mca-params.conf");
  }
  each_variable("SYSTOLE_MCA_", [&](std::string_view name, std::string_view value) {
    settings.list.push_back(
        {lower(name), std::string(trim(value)), cat("environment variable SYSTOLE_MCA_", name)});
  });
  each_variable(SYSTOLE_LAUNCH_ENV_MCA, [&](std::string_view name, std::string_view value) {
    settings.add_option(name, value);
  });
  return settings;
}

void Settings::add_option(std::string_view name, std::string_view value) {
  list.push_back({lower(name), std::string(trim(value)), "--mca on the command line"});
}

void Settings::add_file(const std::filesystem::path& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"), close);
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return;
  try {
    if (!file) throw Error(std::strerror(errno));
    add_text(to_utf8(read_all(file.get())), path.string());
  } catch (const Error& error) {
    complaints.push_back(cat("cannot read ", path.string(), ": ", error.what()));
  }
}

void Settings::add_text(std::string_view text, const std::string& file_name) {
  for (int number = 1; !text.empty(); ++number) {
    // On any line, because files get concatenated.
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim(text.substr(0, end));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    if (line.empty() || line.starts_with('#')) continue;

    const std::string source = cat(file_name, ":", number);
    try {
      list.push_back(parse_line(line, cat("file ", source)));
    } catch (const Error& error) {
      complaints.push_back(
          cat(source, ": ignoring the line '", excerpt(line), "': ", error.what()));
    }
  }
}

}  // namespace systole
