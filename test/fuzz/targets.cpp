// libFuzzer's entry. The variable FUZZ_TARGET names the target.
#include <cstdint>
#include <map>

#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto target = [] {
    const std::map<std::string, void (*)(std::string_view)> targets = {
        {"parameter_file", fuzz::parameter_file},
        {"value", fuzz::value},
        {"rules", fuzz::rules},
        {"hosts", fuzz::hosts},
        {"command_line", fuzz::command_line},
        {"program_file", fuzz::program_file}};
    const char* name = std::getenv("FUZZ_TARGET");
    EXPECT(name != nullptr && targets.contains(name));
    return targets.at(name);
  }();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
