// How a PE in a container reaches oshrun, which answers what /proc would tell any other PE.
#pragma once

#include <systole/private/launch.h>

#include <sstream>
#include <string>
#include <systole/private/passing.hpp>

namespace systole {

// The value of SYSTOLE_LAUNCH_ENV_SOCKET.
struct LaunchSocket {
  enum What : uint8_t {
    kJoin,      // the block. oshrun records the asker as the PE's process.
    kSocket,    // a new socket of oshrun's network namespace
    kActivity,  // the PE's systole_boot_activity_t
  };

  static std::optional<LaunchSocket> parse(const std::string& text) {
    LaunchSocket result{};
    std::istringstream words(text);
    each_field(result, [&](auto& field) { words >> field; });
    return words ? std::optional(result) : std::nullopt;
  }
  std::string text() const {
    std::string words;
    each_field(*this, [&](auto field) { words += std::to_string(field) + " "; });
    words.pop_back();
    return words;
  }

  template <class Self, class Visit>
  static void each_field(Self& self, const Visit& visit) {
    visit(self.inherited);
    for (auto* id : {&self.inherited_id, &self.block, &self.network}) {
      visit(id->device);
      visit(id->inode);
    }
    visit(self.address.name);
    for (auto& word : self.address.secret) visit(word);
  }

  // The PEs inherit a socket to ask through, because no other leads out of a network namespace.
  int inherited;
  FileId inherited_id;
  FileId block;
  FileId network;
  passing::Address address;
};

}  // namespace systole
