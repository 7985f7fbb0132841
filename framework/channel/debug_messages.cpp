#include "framework/channel/debug_messages.hpp"

namespace systole {
namespace {

DebugChannel::Packet packet_for(int pe, uint64_t subject, void* buffer, size_t bytes) {
  return {.peer = pe,
          .context = DebugChannel::kContext,
          .tag = subject,
          .buffer = buffer,
          .bytes = bytes,
          .function = "a check of the runtime's"};
}

}  // namespace

void DebugMessages::send(int pe, uint64_t subject, std::string text) {
  const std::scoped_lock lock(mutex_);
  outgoing_.remove_if([](const Message& it) { return is_done(it.head) && is_done(it.body); });
  Message& message = outgoing_.emplace_back();
  message.size = text.size();
  message.text = std::move(text);
  message.head = packet_for(pe, subject, &message.size, sizeof message.size);
  channel_.start_send(message.head);
  if (message.size == 0) return;
  message.body = packet_for(pe, ~subject, message.text.data(), message.size);
  channel_.start_send(message.body);
}

std::optional<std::string> DebugMessages::take(int pe, uint64_t subject) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = incoming_.try_emplace({pe, subject});
  Message& message = entry->second;
  if (is_new) {
    message.head = packet_for(pe, subject, &message.size, sizeof message.size);
    channel_.start_recv(message.head);
  }
  if (!is_done(message.head)) return std::nullopt;
  if (message.text.size() != message.size) {
    message.text.resize(message.size);
    message.body = packet_for(pe, ~subject, message.text.data(), message.size);
    channel_.start_recv(message.body);
  }
  if (!is_done(message.body)) return std::nullopt;
  return std::move(incoming_.extract(entry).mapped().text);
}

OrAllreduce::OrAllreduce(DebugMessages& messages, const systole_boot_module_t& boot,
                         uint64_t number, bool yes)
    : messages_(messages),
      pe_(boot.pe()),
      n_pes_(boot.n_pes()),
      subject_(DebugMessages::kFirstVote + number),
      yes_(yes) {
  tell();
}

void OrAllreduce::tell() {
  if (distance_ < n_pes_)
    messages_.send(static_cast<int>((pe_ + distance_) % n_pes_), subject_, yes_ ? "yes" : "");
}

bool OrAllreduce::advance() {
  while (distance_ < n_pes_) {
    const auto from = static_cast<int>((pe_ + n_pes_ - distance_) % n_pes_);
    const std::optional<std::string> heard = messages_.take(from, subject_);
    if (!heard) return false;
    yes_ = yes_ || !heard->empty();
    distance_ *= 2;
    tell();
  }
  return true;
}

}  // namespace systole
