#include "framework/base/settings.hpp"

#include <systole/private/launch.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "framework/util/text.hpp"
#include "framework/util/text_file.hpp"

namespace systole {
namespace {

constexpr size_t kMaxFileBytes = 1U << 20U;
constexpr size_t kMaxNameBytes = 256;
// A file with more is probably no parameter file at all.
constexpr size_t kMostBadLinesShown = 10;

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
  if (name.size() > kMaxNameBytes) throw Error(cat("a name has at most ", kMaxNameBytes, " bytes"));
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
    throw Error("a name is made of messages, digits and '_'");
  }
  return {name, std::string(parse_value(line.substr(equals + 1))), source};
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
  if (access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) return;
  try {
    // Every PE reads it, and only one would get what a pipe holds.
    add_text(read_text_file(path.string(), kMaxFileBytes, Pipes::kRefuse), path.string());
  } catch (const FileTooLarge& error) {
    throw Error(
        cat("cannot read ", path.string(), ": ", error.what(), ", the limit for a parameter file"));
  } catch (const Error& error) {
    complaints.push_back(cat("cannot read ", path.string(), ": ", error.what()));
  }
}

void Settings::add_text(std::string_view text, const std::string& file_name) {
  size_t bad_lines = 0;
  each_line(text, [&](int number, std::string_view line) {
    const std::string source = cat(file_name, ":", number);
    try {
      list.push_back(parse_line(line, cat("file ", source)));
    } catch (const Error& error) {
      if (++bad_lines > kMostBadLinesShown) return;
      complaints.push_back(
          cat(source, ": ignoring the line '", excerpt(line), "': ", error.what()));
    }
  });
  if (bad_lines > kMostBadLinesShown) {
    complaints.push_back(
        cat(file_name, ": ignoring ", counted(bad_lines - kMostBadLinesShown, "more bad line")));
  }
}

}  // namespace systole
