// A program's calls in the mock job. Each goes to the entry that the runtime would choose.
#pragma once

#include <systole/shmem/types.h>

#include "mock_job.hpp"

namespace mock {

enum class Wait : bool { kNo, kYes };

inline Wait any_wait(Random& random) { return random.one_in(2) ? Wait::kYes : Wait::kNo; }

inline uint64_t word_at(const std::string& memory, size_t offset, size_t size = 8) {
  uint64_t word = 0;
  std::memcpy(&word, &memory[offset], size);
  return word;
}

// Spares Catch2 the printing of long texts.
inline bool same(std::string_view one, std::string_view other) { return one == other; }

// A PE's context, which may or may not be private.
class Context : engine::Pinned {
 public:
  Context(Job& job, int pe)
      : job_(job),
        pe_(pe),
        ctx_{job.fabric.random.one_in(2) ? SHMEM_CTX_PRIVATE : 0, state_.data()} {
    for (const auto* ordering : orderings()) REQUIRE(ordering->ctx_create(&ctx_) == 0);
  }
  ~Context() {
    for (const auto* ordering : orderings()) ordering->ctx_destroy(&ctx_);
  }

  void fence() {
    for (const auto* ordering : orderings()) ordering->fence(&ctx_);
  }
  void quiet(int target = -1) {
    for (const auto* ordering : orderings()) ordering->quiet(&ctx_, target);
  }

  void put(systole_mca_remote_t dest, std::string_view data, Wait wait) {
    (wait == Wait::kYes ? rma().put : rma().put_nbi)(&ctx_, dest, data.data(), data.size());
  }
  void get(std::span<char> dest, systole_mca_remote_t source, Wait wait) {
    (wait == Wait::kYes ? rma().get : rma().get_nbi)(&ctx_, dest.data(), source, dest.size());
  }
  void put_blocks(systole_mca_remote_t dest, const char* source, systole_rma_blocks_t blocks) {
    rma().put_blocks(&ctx_, dest, source, &blocks);
  }
  void get_blocks(char* dest, systole_mca_remote_t source, systole_rma_blocks_t blocks) {
    rma().get_blocks(&ctx_, dest, source, &blocks);
  }
  void put_signal(systole_mca_remote_t dest, std::string_view data, systole_rma_signal_t signal,
                  Wait wait) {
    if (wait == Wait::kYes ||
        rma().put_signal_nbi(&ctx_, dest, data.data(), data.size(), &signal) == 0) {
      rma().put_signal(&ctx_, dest, data.data(), data.size(), &signal);
    }
  }

  // For any operation from SYSTOLE_ATOMIC_SWAP on.
  void update(systole_mca_remote_t word, const engine::Amo& amo) {
    const systole_atomic_module_t& table = atomic();
    const std::array entries{table.set, table.add, table.bit_and, table.bit_or, table.bit_xor};
    entries.at(amo.op - SYSTOLE_ATOMIC_SWAP)(&ctx_, word, amo.value, amo.size);
  }
  void fetch(systole_mca_remote_t word, const engine::Amo& amo, void* result, Wait wait) {
    if (wait == Wait::kNo)
      return atomic().fetch_nbi(&ctx_, amo.op, result, word, amo.expected, amo.value, amo.size);
    const uint64_t old = fetch(word, amo);
    std::memcpy(result, &old, amo.size);
  }

  // Fetches the memory keys, which a first native atomic would wait for.
  void connect(int target) {
    char byte = 0;
    get({&byte, 1}, {target, 0, job_.memory(target).size() - 1}, Wait::kYes);
    fetch({target, 0, 0}, {SYSTOLE_ATOMIC_FETCH, 8});
  }

 private:
  const systole_rma_module_t& rma() { return *job_.as(pe_).rma; }
  const systole_atomic_module_t& atomic() { return *job_.as(pe_).atomic; }
  std::array<const systole_mca_ordering_t*, 2> orderings() {
    return {&rma().ordering, &atomic().ordering};
  }

  uint64_t fetch(systole_mca_remote_t word, const engine::Amo& amo) {
    const systole_atomic_module_t& table = atomic();
    if (amo.op == SYSTOLE_ATOMIC_FETCH) return table.fetch(&ctx_, word, amo.size);
    if (amo.op == SYSTOLE_ATOMIC_CSWAP)
      return table.cswap(&ctx_, word, amo.expected, amo.value, amo.size);
    const std::array entries{table.swap, table.fadd, table.fetch_and, table.fetch_or,
                             table.fetch_xor};
    return entries.at(amo.op - SYSTOLE_ATOMIC_SWAP)(&ctx_, word, amo.value, amo.size);
  }

  Job& job_;
  int pe_;
  std::array<void*, 3> state_{};
  systole_mca_ctx_t ctx_;
};

// A send and the receive that has to match it.
class Transfer : engine::Pinned {
 public:
  Transfer(Job& job, int from, int to, size_t bytes, uint64_t context = 0, uint64_t tag = 0)
      : job_(job),
        text_(job.noise(bytes)),
        source_(text_),
        dest_(bytes + 8, '?'),
        send_{.peer = to, .context = context, .tag = tag, .buffer = source_.data(), .bytes = bytes},
        receive_{.peer = from, .context = context, .tag = tag, .buffer = dest_.data()} {
    send_.callback = [](systole_channel_request_t* request) {
      std::memset(request->buffer, '!', request->bytes);
      ++request->done;
    };
  }

  void send() { job_.as(receive_.peer).channel->send(&send_); }
  void receive() { receive(dest_.size()); }
  void receive(size_t capacity) {
    receive_.function = "receive";
    receive_.bytes = capacity;
    job_.as(send_.peer).channel->recv(&receive_);
  }

  bool is_sent() const { return send_.done != 0; }
  bool is_received() const { return receive_.done != 0; }
  bool is_untouched() const { return dest_.find_first_not_of('?') == std::string::npos; }
  // Waits for both, and checks them.
  void finish() {
    job_.run_until("a packet", [&] { return is_sent() && is_received(); });
    REQUIRE(send_.done == 1);
    REQUIRE(receive_.bytes == text_.size());
    REQUIRE(same(dest_, text_ + "????????"));
  }

 private:
  Job& job_;
  std::string text_;
  std::string source_;
  std::string dest_;
  systole_channel_request_t send_;
  systole_channel_request_t receive_;
};

}  // namespace mock
