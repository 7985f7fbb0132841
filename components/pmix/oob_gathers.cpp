#include "oob_gathers.hpp"

#include <systole/mca/boot.h>

namespace pmix {
namespace {

// A board that is out of reach must not cost this much for each PE of the job.
constexpr std::chrono::seconds kTimeForNotice{2};
constexpr std::chrono::seconds kTimeBeforeRetry{10};

}  // namespace

std::string OobGathers::key_of(uint64_t topic, const std::string& part) const {
  return "roll." + std::to_string(life_) + "." + std::to_string(topic) + "." + part;
}

bool OobGathers::board_answers() const { return Clock::now() >= no_board_until_.load(); }

template <class Result>
bool OobGathers::comes(const std::future<Result>& result) {
  if (ready(result, kTimeForNotice)) return true;
  no_board_until_ = Clock::now() + kTimeBeforeRetry;
  return false;
}

// The first letter keeps the text from being empty, which PMIx would turn into a null pointer.
void OobGathers::post(const std::string& key, const std::string& text) {
  if (board_answers()) comes(client_.post(key, "=" + text));
}

std::optional<std::string> OobGathers::read(const std::string& key) {
  if (!board_answers()) return std::nullopt;
  auto result = client_.look_up({key});
  if (!comes(result)) return std::nullopt;
  const std::optional<Notices> notices = result.get();
  if (!notices) no_board_until_ = Clock::time_point::max();
  if (!notices || notices->empty()) return std::nullopt;
  return notices->begin()->second.substr(1);
}

// Of several notices under one key, the board shows everyone the same.
bool OobGathers::call(uint64_t topic) {
  post(key_of(topic, "chair"), std::to_string(client_.pe()));
  return chair(topic) != SYSTOLE_BOOT_NOBODY;
}

int OobGathers::chair(uint64_t topic) {
  const std::optional<std::string> pe = read(key_of(topic, "chair"));
  return pe ? static_cast<int>(std::strtol(pe->c_str(), nullptr, 10)) : SYSTOLE_BOOT_NOBODY;
}

void OobGathers::answer(uint64_t topic, const std::string& text) {
  post(key_of(topic, std::to_string(client_.pe())), text);
}

std::optional<std::string> OobGathers::heard(uint64_t topic, int pe) {
  return read(key_of(topic, std::to_string(pe)));
}

}  // namespace pmix
