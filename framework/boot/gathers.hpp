// The out-of-band gathers of boot.h. Of the PEs that offer to be the root, the lowest is.
#pragma once

#include <systole/mca/boot.h>

#include <map>
#include <optional>
#include <utility>

#include "framework/boot/letter.hpp"

namespace systole::control {

class Gathers {
 public:
  explicit Gathers(Post& post) : post_(post) {}

  void offer(uint64_t topic) {
    if (root(topic) == SYSTOLE_BOOT_NOBODY) post_.broadcast(Kind::kOffer, topic);
  }

  int root(uint64_t topic) const {
    const auto found = gathers_.find(topic);
    return found != gathers_.end() ? found->second.root : SYSTOLE_BOOT_NOBODY;
  }

  void answer(uint64_t topic, std::string text) {
    gathers_[topic].own = std::move(text);
    gathers_[topic].sent_to = SYSTOLE_BOOT_NOBODY;
    send_answers();
  }

  long heard(uint64_t topic, int pe, char* text) {
    const std::map<int, std::string>& answers = gathers_[topic].answers;
    const auto found = answers.find(pe);
    return found != answers.end()
               ? static_cast<long>(found->second.copy(text, SYSTOLE_BOOT_ANSWER_BYTES))
               : -1;
  }

  void read(const Letter& letter) {
    Gather& gather = gathers_[letter.head.number];
    if (letter.head.kind == Kind::kAnswer) {
      gather.answers[letter.head.origin] = letter.text;
    } else if (gather.root == SYSTOLE_BOOT_NOBODY || letter.head.origin < gather.root) {
      gather.root = letter.head.origin;
      send_answers();
    }
  }

  // The PE that ends the job gets the answers of gathers without a root.
  void set_default_root(int pe) {
    default_root_ = pe;
    send_answers();
  }

 private:
  struct Gather {
    int root = SYSTOLE_BOOT_NOBODY;
    std::optional<std::string> own;
    int sent_to = SYSTOLE_BOOT_NOBODY;
    std::map<int, std::string> answers;
  };

  void send_answers() {
    for (auto& [topic, gather] : gathers_) {
      const int pe = gather.root != SYSTOLE_BOOT_NOBODY ? gather.root : default_root_;
      if (gather.own && std::exchange(gather.sent_to, pe) != pe)
        post_.send(pe, Kind::kAnswer, topic, *gather.own);
    }
  }

  Post& post_;
  int default_root_ = SYSTOLE_BOOT_NOBODY;
  std::map<uint64_t, Gather> gathers_;
};

}  // namespace systole::control
