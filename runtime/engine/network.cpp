#include "network.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace systole::engine {
namespace {

// A peer that died has a launcher that knows its signal or status, and that should speak first.
constexpr std::chrono::seconds kTimeForLauncher{2};

}  // namespace

void Network::publish(const char* key, const std::string& value) const {
  boot().put(cat(name_, ".", key).c_str(), value.data(), value.size());
}

std::string Network::look_up(int pe, const char* key) {
  const std::scoped_lock guard(directory_mutex_);
  const std::string name = cat(name_, ".", key);
  for (std::string value(512, '\0');;) {
    const size_t capacity = value.size();
    const long bytes = boot().get(pe, name.c_str(), value.data(), capacity);
    if (bytes < 0) fatal("cannot get ", name, " of PE ", pe, " from the launcher");
    value.resize(static_cast<size_t>(bytes));
    if (value.size() <= capacity) return value;
  }
}

void Network::report_loss() {
  const std::scoped_lock guard(loss_mutex_);
  if (!loss_ || finalizing_) return;
  if (Clock::now() >= loss_->reported_at) fatal(loss_->text);
  wake_after(loss_->reported_at - Clock::now());
}

void Network::lose(int pe, std::string_view why) {
  const std::scoped_lock guard(loss_mutex_);
  if (loss_ || finalizing_) return;
  loss_ = {cat("lost the connection to PE ", pe, ": ", why), Clock::now() + kTimeForLauncher};
  traits.allows_thread ? services->wake_now() : fatal(loss_->text);
}

bool Network::leads(const systole_mca_module_t* module, const char* framework, int pe) {
  // A merged table has the head of its highest module.
  const auto* table = static_cast<const systole_mca_module_t*>(services->table(framework, pe));
  return module != nullptr && table != nullptr && table->enable == module->enable;
}

bool Network::carries_all_to(int pe) const {
  return pe != my_pe() && leads(rma, "rma", pe) && leads(atomic, "atomic", pe);
}

// The kernel adds zero to a word atomically, or refuses.
bool Network::is_writable(std::string_view range) {
  return std::ranges::all_of(std::array{&range.front(), &range.back()}, [](const char* byte) {
    const uintptr_t word = reinterpret_cast<uintptr_t>(byte) & ~uintptr_t{3};
    uint32_t unused = 0;
    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
  });
}

char* Network::map(systole_mca_remote_t word) {
  const auto& table = *static_cast<const systole_rma_module_t*>(services->table("rma", word.pe));
  return static_cast<char*>(table.map(word.pe, word.segment)) + word.offset;
}

}  // namespace systole::engine
