#include "access.hpp"

namespace systole::engine {
namespace {

// Roughly what these hold of the two PEs' memory until they are complete.
constexpr size_t kCostOfBody = 8192;
constexpr size_t kCostOfNative = 512;

constexpr size_t kLargestCopy = kLargestMessage / 2;
constexpr size_t kLargestCopiedPut = size_t{1} << 20U;
constexpr unsigned kNativeInRun = 16;

// Access to memory on this host may be a loop that waits for another host's update.
void serve_peers(Port& port) {
  if (!port.network.has_thread()) port.poll();
}

// ---- Native operations ----

// Starts one by `start(connection, task)`.
template <class Start>
void native(Port& port, Link& link, Wait wait, size_t cost, const Start& start) {
  bool done = wait == Wait::kNo;
  Task* task = done ? nullptr : &(new Task(link))->begin();
  if (task != nullptr) task->done = &done;
  start(link.native(), task);
  link.owe_native();
  port.wait("a remote access", [&] { return done; });
  port.started(link, false, cost);
}

// Puts and gets go as messages until their key has come, but a card's atomics have to wait.
Target await_key(Port& port, systole_mca_remote_t word) {
  Link& link = port.link(word.pe);
  Target target{};
  port.wait("a first atomic operation", [&] {
    const auto reach = link.reach(word);
    if (reach) target = reach->target;
    return reach.has_value();
  });
  return target;
}

// False if the adapter refuses it.
bool try_native(Port& port, systole_mca_remote_t word, const Amo& amo, void* result, Wait wait) {
  const Target target = await_key(port, word);
  bool taken = false;
  native(port, port.link_for_access(word.pe), wait, kCostOfNative,
         [&](Connection& connection, Task* task) {
           taken = connection.atomic(target, amo, result, task);
           if (!taken && task != nullptr) task->finish();
         });
  return taken;
}

template <class Word>
void by_swapping(Port& port, systole_mca_remote_t word, const Amo& amo, void* result) {
  Word seen = 0;
  for (bool stored = false; !stored;) {
    const Word guess = seen;
    Word wanted = guess;
    apply_to<Word>(&wanted, amo, nullptr);
    try_native(port, word, {SYSTOLE_ATOMIC_CSWAP, sizeof seen, wanted, guess}, &seen, Wait::kYes);
    stored = seen == guess;
  }
  if (result != nullptr) std::memcpy(result, &seen, sizeof seen);
}

void native_atomic(Port& port, systole_mca_remote_t word, const Amo& amo, void* result, Wait wait) {
  if (try_native(port, word, amo, result, wait)) return;
  (amo.size == 4 ? by_swapping<uint32_t> : by_swapping<uint64_t>)(port, word, amo, result);
}

// Takes what it has put off the front. The rest lacks a key.
void native_put(Port& port, systole_mca_remote_t& dest, std::string_view& data, Wait wait) {
  // A small source is copied, because the card releases a buffer only after a round trip. For a
  // source that can stay, that is still cheaper than asking whether it may be lent.
  const bool copies = data.size() <= kLargestCopy
                          ? wait == Wait::kYes || port.network.traits.registers_buffers
                          : !port.network.can_lend(data);
  while (!data.empty()) {
    Link& link = port.link_for_access(dest.pe);
    const auto reach = link.reach(dest);
    if (!reach) return;
    std::string_view piece =
        data.substr(0, std::min(reach->bytes, copies ? kLargestCopy : SIZE_MAX));
    if (copies) piece = link.stage(piece);
    native(port, link, copies ? Wait::kNo : wait, kCostOfNative + (copies ? piece.size() : 0),
           [&](Connection& connection, Task* task) { connection.put(reach->target, piece, task); });
    dest.offset += piece.size();
    data.remove_prefix(piece.size());
  }
}

// The same for a get.
void native_get(Port& port, std::span<char>& dest, systole_mca_remote_t& source, Wait wait) {
  while (!dest.empty()) {
    Link& link = port.link_for_access(source.pe);
    const auto reach = link.reach(source);
    if (!reach) return;
    const std::span piece = dest.first(std::min(reach->bytes, dest.size()));
    native(port, link, wait, kCostOfNative,
           [&](Connection& connection, Task* task) { connection.get(piece, reach->target, task); });
    source.offset += piece.size();
    dest = dest.subspan(piece.size());
  }
}

// A card starts fewer operations a second than a CPU can pack and serve, but a single one is
// sooner.
bool continues_run(Port& port, int pe, size_t bytes) {
  if (bytes > port.network.traits.aggregate || !port.network.has_thread()) return false;
  Link& link = port.link_for_access(pe);
  link.small_puts = std::min(link.small_puts + 1, kNativeInRun + 1);
  return link.small_puts > kNativeInRun;
}

// ---- Records ----

// Sets `done`, if given, once the source may be reused. Returns the cost.
size_t send_put(Link& link, systole_mca_remote_t dest, std::string_view data, bool* done) {
  const bool as_body = link.port.network.is_body(data);
  link.owe_message();
  link.send_data(record_for(Op::kPut, dest), data, as_body, done);
  return as_body ? kCostOfBody : sizeof(Record) + data.size();
}

// Returns the cost.
size_t send_atomic(Link& link, systole_mca_remote_t word, const Amo& amo, void* result) {
  Record record = record_for(result != nullptr ? Op::kFetch : Op::kUpdate, word);
  record.amo = static_cast<uint8_t>(amo.op);
  record.word_size = static_cast<uint8_t>(amo.size);
  const std::array operands{amo.value, amo.expected};
  link.append(record, bytes_of(operands).substr(0, amo.op == SYSTOLE_ATOMIC_CSWAP ? 16 : 8));
  if (result != nullptr) link.expect_reply(result, amo.size);
  link.owe_message();
  return sizeof record + sizeof operands;
}

}  // namespace

void put(Port& port, systole_mca_remote_t dest, std::string_view data, Wait wait) {
  if (dest.pe == my_pe()) return store(port.network.memory.find(dest, data.size(), true), data);
  const std::scoped_lock guard(port);
  if (port.network.native_rma && !continues_run(port, dest.pe, data.size())) {
    native_put(port, dest, data, wait);
    if (data.empty()) return;
  }
  // A source that has to be copied goes in pieces, so that pacing bounds the copies.
  while (data.size() > kLargestCopiedPut && !port.network.can_lend(data)) {
    Link& link = port.link_for_access(dest.pe);
    link.owe_message();
    link.send_data(record_for(Op::kPut, dest), data.substr(0, kLargestCopiedPut), false);
    port.started(link, false, kLargestCopiedPut);
    dest.offset += kLargestCopiedPut;
    data.remove_prefix(kLargestCopiedPut);
  }

  Link& link = port.link_for_access(dest.pe);
  const bool is_urgent = port.is_urgent(link, data.size());
  bool done = wait == Wait::kNo;
  const size_t cost = send_put(link, dest, data, done ? nullptr : &done);
  // A quiet is sure to follow, and its request may as well go in the same message.
  if (is_urgent && wait == Wait::kNo && port.network.has_thread()) link.mark();
  port.started(link, is_urgent, cost);
  port.wait("shmem_put", [&] { return done; });
}

void get(Port& port, std::span<char> dest, systole_mca_remote_t source, Wait wait) {
  const Network& network = port.network;
  // A network card may be unable to register memory that cannot be written.
  const bool is_native = network.native_rma && network.memory.is_writable(source.segment);
  if (source.pe == my_pe() || is_native) serve_peers(port);
  if (source.pe == my_pe()) {
    std::memmove(dest.data(), network.memory.find(source, dest.size(), false), dest.size());
    return;
  }
  const std::scoped_lock guard(port);
  if (is_native) native_get(port, dest, source, wait);
  if (dest.empty()) return;

  Link& link = port.link_for_access(source.pe);
  const bool is_urgent = wait == Wait::kNo && port.is_urgent(link, 0);
  link.append(record_for(Op::kGet, source), bytes_of(uint64_t{dest.size()}));
  link.expect_reply(dest.data(), dest.size());
  link.owe_message();
  if (wait == Wait::kYes) return port.complete(link, "shmem_get");
  port.started(link, is_urgent,
               dest.size() >= network.traits.zero_copy ? kCostOfBody : sizeof(Head) + dest.size());
}

void atomic(Port& port, systole_mca_remote_t word, const Amo& amo, void* result, Wait wait) {
  const Network& network = port.network;
  const bool is_native = network.native_atomics && network.memory.is_writable(word.segment);
  char* mapped = is_native ? nullptr : network.mapped(word);
  if (result != nullptr && (is_native || mapped != nullptr)) serve_peers(port);
  if (mapped != nullptr) return apply(mapped, amo, result);
  const std::scoped_lock guard(port);
  if (is_native) return native_atomic(port, word, amo, result, wait);

  Link& link = port.link_for_access(word.pe);
  const bool is_urgent = wait == Wait::kNo && port.is_urgent(link, amo.size);
  const size_t cost = send_atomic(link, word, amo, result);
  wait == Wait::kYes ? port.complete(link, "a fetching atomic")
                     : port.started(link, is_urgent, cost);
}

void put_signal(Port& port, systole_mca_remote_t dest, std::string_view data,
                const systole_rma_signal_t& signal, Wait wait) {
  const Network& network = port.network;
  const Amo amo{signal.add != 0 ? SYSTOLE_ATOMIC_ADD : SYSTOLE_ATOMIC_SWAP, 8, signal.value};
  if (dest.pe == my_pe()) {
    if (!data.empty()) put(port, dest, data, wait);
    return atomic(port, signal.word, amo, nullptr, Wait::kNo);
  }
  const std::scoped_lock guard(port);
  const Target word = network.native_atomics ? await_key(port, signal.word) : Target{};
  // If the target's CPU updates the signal, it may as well store a little data.
  const bool is_native = network.native_rma && (network.native_atomics || !network.has_thread() ||
                                                data.size() > kLargestCopy);
  if (is_native) native_put(port, dest, data, Wait::kNo);  // a blocking signal waits for it
  Link& link = port.link_for_access(dest.pe);
  bool done = wait == Wait::kNo || data.empty();
  size_t cost = sizeof(Head);
  if (!data.empty()) cost += send_put(link, dest, data, done ? nullptr : &done);

  if (!is_native && !network.native_atomics) {
    // Both leave at once, and if the data is small in one message.
    send_atomic(link, signal.word, amo, nullptr);
  } else if (network.native_atomics && !network.traits.has_native_updates) {
    port.complete(link, "shmem_put_signal");
    native_atomic(port, signal.word, amo, nullptr, Wait::kNo);
  } else {
    const bool marks = wait == Wait::kYes || !network.traits.flush_blocks;
    link.signals.push_back({marks ? std::optional(link.mark()) : std::nullopt,
                            [&link, place = signal.word, word, amo] {
                              if (!link.port.network.native_atomics) {
                                send_atomic(link, place, amo, nullptr);
                                return;
                              }
                              link.native().atomic(word, amo, nullptr, nullptr);
                              link.owe_native();
                            }});
    port.list(link);
    if (wait == Wait::kYes || !network.has_thread()) port.await_signals(link, "shmem_put_signal");
  }
  port.started(link, true, cost);
  port.wait("shmem_put_signal", [&] { return done; });
}

}  // namespace systole::engine
