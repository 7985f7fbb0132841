#include "runtime/debug/letters.hpp"

namespace systole {
namespace {

Courier::Packet letter_packet(int pe, uint64_t subject, void* buffer, size_t bytes) {
  return {.peer = pe,
          .context = Courier::kContext,
          .tag = subject,
          .buffer = buffer,
          .bytes = bytes,
          .function = "a check of the runtime's"};
}

}  // namespace

void Letters::send(int pe, uint64_t subject, std::string text) {
  const std::scoped_lock lock(mutex_);
  outgoing_.remove_if([](const Letter& it) { return is_done(it.head) && is_done(it.body); });
  Letter& letter = outgoing_.emplace_back();
  letter.size = text.size();
  letter.text = std::move(text);
  letter.head = letter_packet(pe, subject, &letter.size, sizeof letter.size);
  courier_.start_send(letter.head);
  if (letter.size == 0) return;
  letter.body = letter_packet(pe, ~subject, letter.text.data(), letter.size);
  courier_.start_send(letter.body);
}

std::optional<std::string> Letters::take(int pe, uint64_t subject) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = incoming_.try_emplace({pe, subject});
  Letter& letter = entry->second;
  if (is_new) {
    letter.head = letter_packet(pe, subject, &letter.size, sizeof letter.size);
    courier_.start_recv(letter.head);
  }
  if (!is_done(letter.head)) return std::nullopt;
  if (letter.text.size() != letter.size) {
    letter.text.resize(letter.size);
    letter.body = letter_packet(pe, ~subject, letter.text.data(), letter.size);
    courier_.start_recv(letter.body);
  }
  if (!is_done(letter.body)) return std::nullopt;
  return std::move(incoming_.extract(entry).mapped().text);
}

Vote::Vote(Letters& letters, const systole_mca_job_t& job, uint64_t number, bool yes)
    : letters_(letters),
      pe_(job.pe),
      n_pes_(job.n_pes),
      subject_(Letters::kFirstVote + number),
      yes_(yes) {
  tell();
}

void Vote::tell() {
  if (distance_ < n_pes_)
    letters_.send(static_cast<int>((pe_ + distance_) % n_pes_), subject_, yes_ ? "yes" : "");
}

bool Vote::advance() {
  while (distance_ < n_pes_) {
    const auto from = static_cast<int>((pe_ + n_pes_ - distance_) % n_pes_);
    const std::optional<std::string> heard = letters_.take(from, subject_);
    if (!heard) return false;
    yes_ = yes_ || !heard->empty();
    distance_ *= 2;
    tell();
  }
  return true;
}

}  // namespace systole
