#include "runtime/host/fabric.hpp"

#include <filesystem>
#include <fstream>

namespace systole {
namespace {

// Empty if the folder is missing.
std::filesystem::directory_iterator entries(const std::filesystem::path& folder) {
  std::error_code ignored;
  return {folder, ignored};
}

}  // namespace

std::string find_fabric() {
  if (const auto slingshot = entries("/sys/class/cxi"); slingshot != end(slingshot))
    return slingshot->path().filename();
  // All that the kernel's verbs interface drives.
  for (const auto& device : entries("/sys/class/infiniband")) {
    for (const auto& port : entries(device.path() / "ports")) {
      std::string state;
      std::getline(std::ifstream(port.path() / "state"), state);
      if (state.ends_with(": ACTIVE")) return device.path().filename();
    }
  }
  return {};
}

}  // namespace systole
