#include "runtime/dataflow/drawing.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include "framework/diag/messages.hpp"

namespace systole::prt {

DrawingFile::DrawingFile(const char* function, std::string path)
    : function_(function),
      path_(std::move(path)),
      file_(std::fopen(path_.c_str(), "we"), std::fclose) {
  if (!file_) fail(function_, "cannot write ", path_, ": ", std::strerror(errno));
}

void DrawingFile::write_and_close(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
      std::fclose(file_.release()) != 0) {
    fail(function_, "cannot write ", path_, ": ", std::strerror(errno));
  }
}

std::string as_markup(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const std::string_view letter = text.substr(0, std::max<size_t>(length, 1));
    text.remove_prefix(letter.size());
    const auto first = static_cast<unsigned char>(letter[0]);
    if (first == '\n' || first == '\t' || first == '\r') {
      out += ' ';
    } else if (length == 0 || first < ' ' || letter == "\uFFFE" || letter == "\uFFFF") {
      out += "\uFFFD";  // XML has no way to write these
    } else if (std::strchr("<>&\"'", first) != nullptr) {
      out += cat("&#", first, ";");
    } else {
      out += letter;
    }
  }
  return out;
}

std::string color_text(int color) {
  std::array<char, 8> text{};
  std::snprintf(text.data(), text.size(), "#%06x", static_cast<unsigned>(color) & 0xffffffU);
  return text.data();
}

}  // namespace systole::prt
