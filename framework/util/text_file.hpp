// The files that users write, such as parameter files and hostfiles, however they were saved.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "framework/util/text.hpp"

namespace systole {

enum class Pipes { kRefuse, kRead };

struct FileTooLarge : Error {
  using Error::Error;
};

// The file as UTF-8, in bounded time and memory. Throws a FileTooLarge or another Error, which
// gives only the cause, such as "it is larger than 1 MiB".
std::string read_text_file(const std::string& path, size_t most_bytes, Pipes pipes);

// The same for a file's bytes: UTF-8, or UTF-16 with a byte-order mark.
std::string decode_text(std::string bytes);

// Visits the lines that are neither blank nor a comment, trimmed, with their numbers from 1.
void each_line(std::string_view text, const std::function<void(int, std::string_view)>& visit);

// The start of what a user wrote, safe to print on one line.
std::string excerpt(std::string_view text);

}  // namespace systole
