// The fuzzers' targets. Each gives a parser any bytes, and checks what it makes of them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

// libFuzzer then saves the input.
#define EXPECT(condition) ((condition) ? (void)0 : fuzz::broken(__FILE__, __LINE__, #condition))

namespace fuzz {

[[noreturn]] inline void broken(const char* file, int line, const char* condition) {
  std::printf("%s:%d: failed: %s\n", file, line, condition);
  std::fflush(stdout);
  std::abort();
}

// Nothing if the parser refuses, which it must do with a `Refusal` that says something.
template <class Refusal, class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Refusal& refusal) {
    EXPECT(*refusal.what() != '\0');
    return std::nullopt;
  }
}

inline std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

void parameter_file(std::string_view input);
void value(std::string_view input);
void rules(std::string_view input);
void hosts(std::string_view input);
void command_line(std::string_view input);
void program_file(std::string_view input);

}  // namespace fuzz
