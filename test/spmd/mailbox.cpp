// Mailboxes: mailbox SEED [ROUNDS] runs random cascades, and the other first arguments one case.
#include <malloc.h>

#include <array>
#include <stdexcept>
#include <string>
#include <systole/coll.hpp>
#include <systole/mailbox.hpp>
#include <thread>
#include <vector>

#include "fixture.hpp"

namespace {

// An item starts with its name, which says all else: its receiver, its size and what it sends.
struct Name {
  uint64_t seed;
  int depth;
  int round;
};

// Three mailboxes whose handlers send on all of them. Each PE works out what it should get.
class Cascade {
 public:
  Cascade(shmem_team_t team, uint64_t seed) : team_(team), seed_(seed) {
    sizes_ = {sizeof(Name), sizeof(Name) + Random(seed).size(15), 0};
    for (size_t box = 0; box < 3; ++box) {
      users_[box] = {this, box};
      boxes_[box] = systole_mailbox_create(team, sizes_[box], handle, &users_[box]);
    }
  }
  ~Cascade() {
    for (systole_mailbox_t& box : boxes_) systole_mailbox_free(&box);
  }

  void run(int round) {
    round_ = round;
    got_ = wanted_ = {};
    for (int sender = 0; sender < size_; ++sender) {
      Random random(mix(seed_, mix(round, sender)));
      for (size_t left = random.size(11) / (1 + sizes_[1] / 2048); left > 0; --left) {
        const Name name{random.next(), random.pick(6), round};
        expect(name);
        if (sender == rank_) send(name);
      }
    }
    if (mix(seed_, round) % size_ == static_cast<size_t>(rank_)) be_late();
    systole_mailbox_drain(boxes_[round % 3]);
    CHECK_THAT(got_ == wanted_, "seed %lu, round %d: %lu items, not %lu", seed_, round, got_[0],
               wanted_[0]);
  }

 private:
  using Tally = std::array<uint64_t, 2>;
  struct User {
    Cascade* self;
    size_t box;
  };

  // In some rounds most go to one PE.
  int receiver(Name name) const {
    return name.round % 3 == 2 && name.seed % 8 != 0 ? 0
                                                     : static_cast<int>(mix(name.seed, 1) % size_);
  }
  static size_t box_of(Name name) { return mix(name.seed, 2) % 8 % 6 % 3; }
  size_t size_of(Name name) const {
    const size_t size = sizes_[box_of(name)];
    return size != 0 ? size : sizeof name + Random(name.seed).size(name.seed % 512 == 0 ? 20 : 7);
  }
  static void for_children(Name name, const auto& act) {
    for (uint64_t i = name.depth > 0 ? mix(name.seed, 3) % 4 : 0; i > 0; --i)
      act(Name{mix(name.seed, 10 + i), name.depth - 1, name.round});
  }
  static void add(Tally& tally, Name name) { tally = {tally[0] + 1, tally[1] + mix(name.seed)}; }

  void expect(Name name) {
    if (receiver(name) == rank_) add(wanted_, name);
    for_children(name, [this](Name child) { expect(child); });
  }

  void send(Name name) {
    std::vector<Byte> item(size_of(name));
    write_stream(item.data(), item.size(), name.seed);
    memcpy(item.data(), &name, sizeof name);
    systole_mailbox_send(boxes_[box_of(name)], receiver(name), item.data(), item.size());
  }

  static void handle(const void* items, size_t count, void* user) {
    const auto [self, box] = *static_cast<User*>(user);
    const size_t size = self->sizes_[box];
    CHECK(!std::exchange(self->in_handler_, true));
    CHECK(reinterpret_cast<uintptr_t>(items) % (size != 0 ? alignof(max_align_t) : 8) == 0);
    for (size_t i = 0; i < (size != 0 ? count : 1); ++i)
      self->take(box, static_cast<const Byte*>(items) + i * size, size != 0 ? size : count);
    self->in_handler_ = false;
  }

  void take(size_t box, const Byte* item, size_t bytes) {
    Name name;
    memcpy(&name, item, sizeof name);
    CHECK(name.round == round_ && box == box_of(name) && receiver(name) == rank_);
    std::vector<Byte> wanted(size_of(name) - sizeof name + 1);
    write_stream(wanted.data(), wanted.size(), name.seed, sizeof name);
    CHECK(bytes == size_of(name) &&
          memcmp(item + sizeof name, wanted.data(), wanted.size() - 1) == 0);
    add(got_, name);
    for_children(name, [this](Name child) { send(child); });
  }

  shmem_team_t team_;
  int rank_ = shmem_team_my_pe(team_);
  int size_ = shmem_team_n_pes(team_);
  uint64_t seed_;
  std::array<size_t, 3> sizes_;
  std::array<User, 3> users_;
  std::array<systole_mailbox_t, 3> boxes_;
  int round_ = 0;
  bool in_handler_ = false;
  Tally got_, wanted_;
};

void cascades(uint64_t seed, int rounds) {
  shmem_team_t odd = split(SHMEM_TEAM_WORLD, n_pes() - 1, -2, (n_pes() + 1) / 2);
  for (int i = 0; i < rounds; i += 3) {
    Cascade world(SHMEM_TEAM_WORLD, mix(seed, i));
    for (int round = 0; round < 3; ++round) world.run(round);
    if (odd != SHMEM_TEAM_INVALID) Cascade(odd, mix(seed, i + 1)).run(i);
  }
  shmem_team_destroy(odd);
}

void typed() {
  std::string text;
  systole::Mailbox<std::string_view> words(SHMEM_TEAM_WORLD, [&](std::string_view word) {
    if (word == "bad") throw std::runtime_error("bad");
    text += word.empty() ? "-" : word;
  });
  for (const char* word : {"x", "bad", "", "x"}) words.send(right(), word);
  try {
    words.drain();
    CHECK(false);
  } catch (const std::runtime_error&) {
    CHECK(text.size() == 3 && std::ranges::count(text, 'x') == 2);
  }
  words.drain();

  // The drain of one mailbox throws for the handler of another, and goes on without one that only
  // some members have freed.
  auto failing =
      std::make_unique<systole::Mailbox<int>>(SHMEM_TEAM_WORLD, [](int it) { throw it; });
  failing->send(right(), 7);
  try {
    words.drain();
    CHECK(false);
  } catch (int thrown) {
    CHECK(thrown == 7);
  }
  if (me() == 1) failing.reset();

  // One item goes round and round.
  int seen = 0;
  systole::Mailbox<int> token(SHMEM_TEAM_WORLD, [&](int left) {
    ++seen;
    if (left > 1) token.send(right(), left - 1);
  });
  if (me() == 0) token.send(0, 50 * n_pes());
  token.drain();
  CHECK(seen == 50);
}

void threads() {
  long sum = 0;
  systole::Mailbox<long> box(SHMEM_TEAM_WORLD, [&](long item) { sum += item; });
  const auto body = [&] {
    for (long i = 0; i < 10'000L * n_pes(); ++i) box.send(static_cast<int>(i % n_pes()), 1);
  };
  std::thread other(body);
  body();
  other.join();
  box.drain();
  CHECK(sum == 20'000L * n_pes());
}

size_t heap_in_use() {
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

// 256 MiB head for PE 0, which sleeps: from senders, or from a handler that enlarges their items.
// Then each PE's requests get replies of 256 times their size.
void bounded() {
  using Large = std::array<long, 256>;
  constexpr long kItems = 1 << 17;
  long got = 0;
  size_t most = 0;
  systole::Mailbox<Large> large(SHMEM_TEAM_WORLD, [&](const Large&) { ++got; });
  systole::Mailbox<int> asks(SHMEM_TEAM_WORLD, [&](int pe) {
    large.send(pe, {});
    if (static long calls = 0; ++calls % 256 == 0) most = std::max(most, heap_in_use());
  });
  const size_t before = heap_in_use();
  for (const bool through_handler : {false, true}) {
    if (me() == 0) usleep(300'000);
    for (long i = 0; me() == 2 && i < kItems; ++i) {
      through_handler ? asks.send(1, 0) : large.send(0, {});
      if (i % 256 == 0) most = std::max(most, heap_in_use());
    }
    large.drain();
    CHECK(std::exchange(got, 0) == (me() == 0 ? kItems : 0));
  }
  for (long i = 0; i < kItems; ++i) asks.send(right(), me());
  large.drain();
  CHECK(got == kItems);
  CHECK_THAT(most < before + (32 << 20), "grew from %zu to %zu bytes", before, most);
}

void all_to_all() {
  int got = 0;
  systole::Mailbox<int> box(SHMEM_TEAM_WORLD, [&](int pe) { got += pe == me() ? 1 : 0; });
  for (int pe = 0; pe < n_pes(); ++pe) box.send(pe, pe);
  box.drain();
  CHECK(got == n_pes());
}

void mistake(std::string_view name) {
  static systole_mailbox_t box;
  const auto drains = [](const void*, size_t, void* user) {
    if (user != nullptr) systole_mailbox_drain(box);
  };
  shmem_team_t team = split(SHMEM_TEAM_WORLD, 0, 1, n_pes());
  const long item = 0;
  box = systole_mailbox_create(team, name == "sizes_differ" ? 8 + me() : 8, drains,
                               name == "drain_in_handler" ? &box : nullptr);
  systole_mailbox_t other = systole_mailbox_create(team, 8, drains, nullptr);
  if (name == "freed_early" && me() == 1) systole_mailbox_free(&box);
  if (name == "destroyed_team") shmem_team_destroy(team);
  if (me() == 0) {
    systole_mailbox_send(box, 1, &item, sizeof item);
    systole_mailbox_send(box, name == "bad_rank" ? 7 : 1, &item, name == "bad_size" ? 4 : 8);
    if (name == "free_undrained") systole_mailbox_free(&box);
    while (name == "never_taken") systole_mailbox_send(box, 1, &item, sizeof item);
  }
  if (name == "finalize_undrained") return;
  if (name == "never_taken" || (name == "absent" && me() == 1)) {
    static long never;
    shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
  }
  systole_mailbox_drain(other);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view first = argv[1];
  int provided = 0;
  shmem_init_thread(first == "threads" ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE, &provided);
  if (first == "threads") {
    threads();
  } else if (first == "bounded") {
    bounded();
  } else if (first == "all_to_all") {
    all_to_all();
  } else if (first == "mistake") {
    mistake(argv[2]);
  } else {
    cascades(atoi(argv[1]), argc > 2 ? atoi(argv[2]) : 12);
    typed();
  }
  systole::Mailbox<int> outlives(SHMEM_TEAM_WORLD, [](int) {});
  shmem_finalize();
  return checks_done();
}
