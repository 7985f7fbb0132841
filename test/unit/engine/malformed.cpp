// The engine refuses what no peer of its own would send. Here PE 0 gets it in PE 1's name.
#include "calls.hpp"
#include "runtime/engine/wire.hpp"

namespace mock {
namespace {

using namespace engine;

constexpr size_t kVictimBytes = 256;

std::string envelope(Kind kind, uint32_t sequence = 0, int32_t pe = 1, uint32_t port = 0) {
  return std::string(bytes_of(Envelope{pe, sequence, port, kind}));
}

std::string batch(Record record, std::string payload = {}, uint32_t sequence = 0) {
  record.bytes = static_cast<uint32_t>(payload.size());
  payload.resize(padded(payload.size()));
  return cat(envelope(Kind::kBatch, sequence), bytes_of(record), payload);
}

std::string head(const Record& record, uint64_t bytes) {
  return cat(envelope(Kind::kHead), bytes_of(record), bytes_of(Offer{.bytes = bytes}));
}

std::string operand(uint64_t value) { return std::string(bytes_of(value)); }

Record update(uint8_t amo, uint8_t size, uint8_t segment, uint64_t offset) {
  return {.op = Op::kUpdate, .amo = amo, .word_size = size, .segment = segment, .place = offset};
}

// Why the last message ends the job, where PE 0 may first ask PE 1 for some bytes. Nothing may be
// written.
std::string refusal_of(const std::vector<std::string>& messages, size_t asked = 0,
                       bool has_addresses = false) {
  return ending_of([&] {
    Random random(1);
    Setup setup(random);
    setup.has_addresses = has_addresses;
    setup.native_rma = false;
    Job job(random, setup, kVictimBytes);
    job.fabric.is_down = true;
    const std::string constants = job.constants(0);
    std::string dest(asked + 16, '?');
    Context context(job, 0);
    if (asked != 0) context.get({dest.data(), asked}, {1, 0, 0}, Wait::kNo);
    Body body{};
    for (const std::string& message : messages) {
      if (&message == &messages.back()) {
        job.may_end([&] {
          REQUIRE(same(job.memory(0), std::string(kVictimBytes, '\0')));
          REQUIRE(same(job.constants(0), constants));
          REQUIRE(dest == std::string(dest.size(), '?'));
        });
      }
      const bool is_head = message.starts_with(envelope(Kind::kHead));
      job.fabric.workers.at("0/0")->arrive_now(message, is_head ? &body : nullptr);
    }
  });
}

struct Forgery {
  const char* what;
  std::string message;
};

void check_refused(const char* reason, const std::vector<Forgery>& forgeries) {
  for (const auto& [what, message] : forgeries) {
    INFO(what);
    const std::string why = refusal_of({message});
    INFO(why);
    CHECK(mentions(why, reason));
  }
}

}  // namespace

TEST_CASE("engine_a_message_that_is_cut_short_ends_the_job") {
  const std::string put = batch({.op = Op::kPut}, "0123456789");
  const std::string large = head({.op = Op::kPut}, 8);
  check_refused("is cut short",
                {{"a record", put.substr(0, sizeof(Envelope) + sizeof(Record) - 1)},
                 {"a payload", put.substr(0, put.size() - 8)},
                 {"its padding", put.substr(0, put.size() - 1)},
                 {"a head", large.substr(0, large.size() - 1)},
                 {"the size of a get", batch({.op = Op::kGet}, "1234")},
                 {"an operand", batch(update(SYSTOLE_ATOMIC_ADD, 4, 0, 0), "1234")},
                 {"an expected value", batch(update(SYSTOLE_ATOMIC_CSWAP, 8, 0, 0), operand(1))},
                 {"a tag", batch({.op = Op::kPacket}, "1234")},
                 {"an offer", batch({.op = Op::kOffer}, operand(1))}});
}

TEST_CASE("engine_a_message_from_no_pe_ends_the_job") {
  check_refused("from no PE of this job",
                {{"nothing", ""},
                 {"part of an envelope", envelope(Kind::kBatch).substr(0, sizeof(Envelope) - 1)},
                 {"a negative PE", envelope(Kind::kBatch, 0, -1)},
                 {"a PE past the last", envelope(Kind::kBatch, 0, kPes)},
                 {"a port past the last", envelope(Kind::kBatch, 0, 1, kMostWorkers + 1)}});
}

TEST_CASE("engine_a_message_without_a_proper_greeting_ends_the_job") {
  CHECK(mentions(refusal_of({envelope(Kind::kBatch)}, 0, true), "came before its greeting"));
  CHECK(mentions(refusal_of({envelope(Kind::kHello)}, 0, true), "is no greeting"));
  CHECK(mentions(refusal_of({envelope(Kind::kHello, UINT32_MAX) + "1/0"}, 0, true),
                 "is no greeting"));
}

TEST_CASE("engine_a_message_that_names_memory_out_of_bounds_or_read_only_ends_the_job") {
  constexpr uint8_t kReadOnly = Job::kReadOnly;
  check_refused(
      "which this PE lacks or cannot write",
      {{"a put across the end", batch({.op = Op::kPut, .place = kVictimBytes - 3}, "1234")},
       {"a put that wraps around", batch({.op = Op::kPut, .place = UINT64_MAX - 1}, "1234")},
       {"a put to no segment", batch({.op = Op::kPut, .segment = 2}, "1234")},
       {"a put to constants", batch({.op = Op::kPut, .segment = kReadOnly}, "1234")},
       {"a body across the end", head({.op = Op::kPut, .place = 1}, kVictimBytes)},
       {"a body that wraps around", head({.op = Op::kPut, .place = 8}, UINT64_MAX - 3)},
       {"a body for constants", head({.op = Op::kPut, .segment = kReadOnly}, 8)},
       {"a get across the end", batch({.op = Op::kGet, .place = 1}, operand(kVictimBytes))},
       {"a get that wraps around", batch({.op = Op::kGet, .place = 8}, operand(UINT64_MAX))},
       {"a key past the end", batch({.op = Op::kAskKeys}, operand(kVictimBytes))},
       {"a word past the end", batch(update(SYSTOLE_ATOMIC_ADD, 4, 0, kVictimBytes), operand(1))},
       {"a word of constants", batch(update(SYSTOLE_ATOMIC_ADD, 8, kReadOnly, 0), operand(1))}});
  CHECK(refusal_of({batch(update(SYSTOLE_ATOMIC_FETCH, 8, kReadOnly, 0), operand(0))}).empty());
}

TEST_CASE("engine_a_message_that_names_a_misaligned_word_ends_the_job") {
  check_refused("is not aligned",
                {{"4 bytes", batch(update(SYSTOLE_ATOMIC_ADD, 4, 0, 2), operand(1))},
                 {"8 bytes", batch(update(SYSTOLE_ATOMIC_ADD, 8, 0, 4), operand(1))}});
}

TEST_CASE("engine_a_message_of_an_unknown_kind_ends_the_job") {
  const auto after = [](auto last) { return decltype(last)(static_cast<int>(last) + 1); };
  check_refused("unknown",
                {{"message", envelope(after(Kind::kWelcome))},
                 {"record", batch({.op = after(Op::kGoodbye)})},
                 {"operator", batch(update(SYSTOLE_ATOMIC_XOR + 1, 8, 0, 0), operand(1))},
                 {"width", batch(update(SYSTOLE_ATOMIC_ADD, 2, 0, 0), operand(1))}});
  CHECK(mentions(refusal_of({head({.op = Op::kGet}, 8)}), "a body where none belongs"));
  CHECK(mentions(refusal_of({head({.op = Op::kPut}, 0)}), "an empty body"));
}

TEST_CASE("engine_an_answer_that_was_not_asked_for_ends_the_job") {
  for (const size_t asked : {0, 7}) {
    CHECK(mentions(refusal_of({batch({.op = Op::kReply}, operand(1))}, asked), "not asked for"));
    CHECK(mentions(refusal_of({head({.op = Op::kReply}, 8)}, asked), "not asked for"));
  }
  CHECK(mentions(refusal_of({batch({.op = Op::kConfirmed, .place = 1})}), "what was not sent"));
  CHECK(mentions(refusal_of({batch({.op = Op::kKey}, operand(1))}), "not asked for"));
  CHECK(mentions(refusal_of({batch({.op = Op::kAccept, .place = 1})}), "was not offered"));
  CHECK(mentions(refusal_of({batch({.op = Op::kCredit, .place = 1})}), "more credit"));
}

TEST_CASE("engine_a_message_that_comes_twice_ends_the_job") {
  // The first of each pair has been served, or waits for its turn.
  for (const uint32_t sequence : {0, 5}) {
    CHECK(mentions(
        refusal_of({envelope(Kind::kBatch, sequence), batch({.op = Op::kPut}, "1234", sequence)}),
        "came twice"));
  }
}

}  // namespace mock
