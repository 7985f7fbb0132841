#include "oob_gathers.hpp"

#include <systole/mca/boot.h>

namespace pmix {
namespace {

// A server that is out of reach must not cost this much for each PE of the job.
constexpr std::chrono::seconds kTimeForLookup{2};
constexpr std::chrono::seconds kTimeBeforeRetry{10};

}  // namespace

std::string OobGathers::key_of(uint64_t topic, const std::string& part) const {
  return "gather." + std::to_string(epoch_) + "." + std::to_string(topic) + "." + part;
}

bool OobGathers::server_answers() const { return Clock::now() >= unavailable_until_.load(); }

template <class Result>
bool OobGathers::arrives(const std::future<Result>& result) {
  if (ready(result, kTimeForLookup)) return true;
  unavailable_until_ = Clock::now() + kTimeBeforeRetry;
  return false;
}

// The first letter keeps the text from being empty, which PMIx would turn into a null pointer.
void OobGathers::publish(const std::string& key, const std::string& text) {
  if (server_answers()) arrives(client_.publish(key, "=" + text));
}

std::optional<std::string> OobGathers::read(const std::string& key) {
  if (!server_answers()) return std::nullopt;
  auto result = client_.lookup({key});
  if (!arrives(result)) return std::nullopt;
  const std::optional<Published> published = result.get();
  if (!published) unavailable_until_ = Clock::time_point::max();
  if (!published || published->empty()) return std::nullopt;
  return published->begin()->second.substr(1);
}

// If several PEs publish one key, every lookup finds the same value.
bool OobGathers::offer_root(uint64_t topic) {
  publish(key_of(topic, "root"), std::to_string(client_.pe()));
  return root(topic) != SYSTOLE_BOOT_NOBODY;
}

int OobGathers::root(uint64_t topic) {
  const std::optional<std::string> pe = read(key_of(topic, "root"));
  return pe ? static_cast<int>(std::strtol(pe->c_str(), nullptr, 10)) : SYSTOLE_BOOT_NOBODY;
}

void OobGathers::contribute(uint64_t topic, const std::string& text) {
  publish(key_of(topic, std::to_string(client_.pe())), text);
}

std::optional<std::string> OobGathers::contribution(uint64_t topic, int pe) {
  return read(key_of(topic, std::to_string(pe)));
}

}  // namespace pmix
