// Receives from any sender, probes and cancels; the program's own operators; index lists.
// irregular [device]: with the argument, packets and items are in device memory too.
#include <systole/channel.h>
#include <systole/device.h>

#include <cmath>
#include <numeric>
#include <systole/coll.hpp>
#include <systole/schedule.hpp>
#include <thread>
#include <vector>

#include "fixture.hpp"

namespace {

// NOLINTNEXTLINE(misc-misplaced-const)
const shmem_team_t kWorld = SHMEM_TEAM_WORLD;

// ---- Packets ----

// 8191 bytes is what the channel for device memory takes a look at.
constexpr std::array<size_t, 6> kSizes = {0, 8, 5000, 8191, 70'000, 600'000};

void any_sender_and_probe(shmem_team_t team) {
  const int rank = shmem_team_my_pe(team);
  std::vector<std::vector<Byte>> out;
  std::vector<systole::Request> sends;
  for (const size_t bytes : kSizes) {
    write_stream(out.emplace_back(bytes + 1).data(), bytes, mix(rank, bytes));
    sends.emplace_back(systole_isend(team, out.back().data(), bytes, 0, 5));
  }
  std::vector<size_t> next(n_pes());
  std::vector<Byte> in(kSizes.back());
  for (size_t i = 0; rank == 0 && i < kSizes.size() * n_pes(); ++i) {
    int sender = -1;
    size_t bytes = 0;
    if (i % 3 == 0) {
      bytes = systole_recv_any(team, in.data(), in.size(), &sender, 5);
    } else if (i % 3 == 1) {
      systole::Request(systole_irecv_any(team, in.data(), in.size(), &sender, 5, &bytes)).wait();
    } else {
      bytes = systole_probe(team, SYSTOLE_ANY_PEER, 5, &sender);
      size_t again = 0;
      CHECK(systole_iprobe(team, sender, 5, nullptr, &again) && again == bytes);
      CHECK(systole_recv(team, in.data(), bytes, sender, 5) == bytes);
    }
    CHECK(bytes == kSizes.at(next.at(sender)++) &&
          holds_stream(in.data(), bytes, mix(sender, bytes)));
  }
  CHECK(!systole_iprobe(team, SYSTOLE_ANY_PEER, 5, nullptr, nullptr));
  sends.clear();
  systole_barrier(team);
}

void oldest_receive_wins() {
  std::array<int, 4> in{};
  std::array<systole_request_t, 4> requests{};
  for (size_t i = 0; i < 4; ++i) {
    requests[i] = i % 2 == 0 ? systole_irecv(kWorld, &in[i], sizeof(int), left(), 6, nullptr)
                             : systole_irecv_any(kWorld, &in[i], sizeof(int), nullptr, 6, nullptr);
  }
  shmem_sync_all();
  for (int i = 1; i <= 4; ++i) systole_send(kWorld, &i, sizeof i, right(), 6);
  for (systole_request_t& request : requests) systole_wait(&request);
  CHECK((in == std::array{1, 2, 3, 4}));
}

void no_sender_starves() {
  for (int i = 0; i < 20; ++i) systole_send(kWorld, nullptr, 0, 0, 7);
  systole_send(kWorld, nullptr, 0, 0, 8);
  for (int pe = 0; me() == 0 && pe < n_pes(); ++pe) systole_recv(kWorld, nullptr, 0, pe, 8);
  std::vector<int> seen(n_pes());
  for (int i = 0; me() == 0 && i < 20 * n_pes(); ++i) {
    int sender = -1;
    systole_recv_any(kWorld, nullptr, 0, &sender, 7);
    ++seen.at(sender);
    if (i == 3 * n_pes()) CHECK(std::ranges::count(seen, 0) == 0);
  }
}

// Two tags take turns, and each receive follows a probe.
void receives_follow_probes() {
  for (int i = 0; i < 40; ++i) systole_send(kWorld, nullptr, 0, 0, 20 + i % 2);
  systole_send(kWorld, nullptr, 0, 0, 8);
  for (int pe = 0; me() == 0 && pe < n_pes(); ++pe) systole_recv(kWorld, nullptr, 0, pe, 8);
  std::vector<int> seen(n_pes());
  for (int i = 0; me() == 0 && i < 40 * n_pes(); ++i) {
    int probed = -1;
    int sender = -1;
    systole_probe(kWorld, SYSTOLE_ANY_PEER, 20 + i % 2, &probed);
    systole_recv_any(kWorld, nullptr, 0, &sender, 20 + i % 2);
    CHECK(sender == probed);
    if (i % 2 == 0) ++seen.at(sender);
    if (i == 20 * n_pes()) CHECK(std::ranges::min(seen) > 0);
  }
  shmem_sync_all();
}

void cancel(void* buffer, size_t capacity) {
  systole_request_t first = systole_irecv(kWorld, buffer, capacity, left(), 9, nullptr);
  systole_request_t any = systole_irecv_any(kWorld, buffer, capacity, nullptr, 9, nullptr);
  size_t bytes = 0;
  systole_request_t kept = systole_irecv(kWorld, buffer, capacity, left(), 9, &bytes);
  CHECK(systole_cancel(&first) && systole_cancel(&any) && first == nullptr && any == nullptr);
  shmem_sync_all();
  systole_send(kWorld, "abc", 3, right(), 9);
  systole_send(kWorld, nullptr, 0, right(), 10);
  systole_recv(kWorld, nullptr, 0, left(), 10);
  // Packets of two tags need not keep their order, but in these modules they do.
  CHECK(!systole_cancel(&kept) && kept != nullptr);
  systole_wait(&kept);
  CHECK(bytes == 3);
  shmem_sync_all();
}

void threads_share_a_tag() {
  constexpr int kEach = 300;
  std::atomic<int> sum = 0;
  const auto take = [&](bool any) {
    for (int i = 0, value = 0; i < kEach; ++i, sum += value) {
      any ? systole_recv_any(kWorld, &value, sizeof value, nullptr, 11)
          : systole_recv(kWorld, &value, sizeof value, left(), 11);
    }
  };
  std::thread threads[] = {std::thread(take, true), std::thread(take, false)};
  for (int i = 0; i < 2 * kEach; ++i) systole_send(kWorld, &i, sizeof i, right(), 11);
  for (std::thread& thread : threads) thread.join();
  CHECK(sum == kEach * (2 * kEach - 1));
}

void probe_of_device_memory(void* device) {
  for (const size_t bytes : kSizes) {
    const systole::Request send(systole_isend(kWorld, device, bytes, right(), 12));
    CHECK(systole_probe(kWorld, left(), 12, nullptr) == bytes);
    CHECK(systole_recv(kWorld, static_cast<char*>(device) + (1 << 20), bytes, left(), 12) == bytes);
  }
}

// ---- Operators ----

// x -> scale x + shift. Composing these is not commutative.
struct Affine {
  bool operator==(const Affine&) const = default;
  uint64_t scale, shift, count;
};

Affine compose(const Affine& f, const Affine& g) {
  return {f.scale * g.scale, f.shift * g.scale + g.shift, f.count + g.count};
}

void operators(shmem_team_t team, size_t count) {
  const int rank = shmem_team_my_pe(team);
  const auto folded = [&](int first, int end) {
    std::vector<Affine> all(count, {1, 0, 0});
    for (size_t i = 0; i < count; ++i) {
      for (int r = first; r < end; ++r) all[i] = compose(all[i], {mix(r, i) | 1, mix(i, r), 1});
    }
    return all;
  };
  const std::vector<Affine> mine = folded(rank, rank + 1);
  std::vector<Affine> result = mine;
  systole::allreduce(team, result, result, compose);
  CHECK(result == folded(0, n_pes()));
  systole::inscan(team, result, mine, compose);
  CHECK(result == folded(0, rank + 1));
  result = mine;
  systole::exscan(team, result, result, compose);
  CHECK(result == (rank == 0 ? mine : folded(0, rank)));
  for (const int root : {0, n_pes() - 1}) {
    result.assign(rank == root ? count : 0, {});
    systole::reduce(team, result, mine, compose, root);
    CHECK(rank != root || result == folded(0, n_pes()));
  }

  // Sums of these round differently in each order.
  std::vector<double> sums(count, std::ldexp(1.0 + 1.0 / (rank + 3), rank * 7 % 40));
  systole::allreduce(team, sums, sums, std::plus());
  for (const double theirs : systole::allgather(team, count != 0 ? sums.back() : 0))
    CHECK(count == 0 || theirs == sums.back());
}

void values() {
  const int last = n_pes() - 1;
  CHECK(systole::allreduce(kWorld, me() + 1, systole::sum) == n_pes() * (n_pes() + 1) / 2);
  CHECK(systole::inscan(kWorld, 2L, systole::sum) == 2L * (me() + 1));
  CHECK(systole::exscan(kWorld, 2.0, systole::prod) == std::ldexp(1, me()));
  CHECK(systole::exscan(kWorld, 3, [](int a, int b) { return a + b; }) == 3 * me());
  CHECK(systole::reduce(kWorld, me() + 1, systole::min, last) == (me() == last ? 1 : me() + 1));
  CHECK(systole::broadcast(kWorld, me(), last) == last);

  const auto tie = systole::allreduce(kWorld, systole::Located{1.5, 100 - me()}, systole::minloc);
  CHECK(tie.value == 1.5 && tie.location == 100 - last);
  const auto top = systole::allreduce(kWorld, systole::Located{me(), me() * 10}, systole::maxloc);
  CHECK(top.value == last && top.location == last * 10L);
  SYSTOLE_LOCATED(float) pair = {me() == last ? 4.0F : NAN, me()};
  systole_allreduce_with(kWorld, &pair, &pair, 1, systole_minloc(SYSTOLE_FLOAT));
  CHECK(pair.value == 4 && pair.location == last);
}

// ---- Index lists ----

constexpr size_t kPlaces = 40'000;
constexpr size_t kLargestElement = 24;

// Scattered, in runs of four, evenly spaced downwards, or all in a row.
template <class Index>
std::vector<Index> indices_of(int shape, size_t count, uint64_t seed) {
  std::vector<Index> all(count);
  const size_t start = mix(seed) % 1000;
  for (size_t i = 0; i < count; ++i) {
    const std::array<size_t, 4> choices = {(start + i * 7919) % kPlaces,
                                           (start + i / 4 * 7919) % (kPlaces / 4) * 4 + i % 4,
                                           kPlaces - 1 - 2 * i, start + i};
    all[i] = choices.at(shape);
  }
  return all;
}

// Each array is private, symmetric or on a device.
void index_lists(uint64_t seed, const std::vector<Byte*>& kinds) {
  Random random(seed);
  const size_t element = std::array<size_t, 5>{1, 4, 8, 16, kLargestElement}.at(random.below(5));
  const size_t count = 4 * random.size(kinds.size() > 2 ? 6 : 12);
  const size_t bytes = kPlaces * element;
  const int from_shape = random.pick(4);
  const int to_shape = random.pick(4);
  Byte* source = kinds[random.below(kinds.size())];
  Byte* dest = kinds[random.below(kinds.size())] + kPlaces * kLargestElement;
  const auto copy = [](void* to, const void* from, size_t size) {
    const systole::Request send(systole_isend(kWorld, from, size, me(), 13));
    systole_recv(kWorld, to, size, me(), 13);
  };

  systole::Schedule schedule(kWorld);
  const auto to = indices_of<int64_t>(to_shape, count, mix(seed, me()));
  schedule.append(systole::Schedule::Item::recv(
      left(), dest, systole_layout_indexed(count, to.data(), sizeof to[0], element)));
  // The list is gone before the commit.
  schedule.append(systole::Schedule::Item::send(
      right(), source,
      systole_layout_indexed(count, indices_of<int>(from_shape, count, me()).data(), 4, element)));
  schedule.commit();
  const auto from = indices_of<size_t>(from_shape, count, left());
  std::vector<Byte> data(bytes);
  std::vector<Byte> wanted(bytes, kGuard);
  copy(dest, wanted.data(), bytes);
  for (int run = 0; run < 2; ++run) {
    write_stream(data.data(), bytes, mix(run, me()));
    copy(source, data.data(), bytes);
    schedule.execute(1);
    for (size_t i = 0; i < count; ++i)
      write_stream(&wanted[to[i] * element], element, mix(run, left()), from[i] * element);
    copy(data.data(), dest, bytes);
    CHECK_THAT(data == wanted, "seed %lu, shapes %d and %d", seed, from_shape, to_shape);
  }
}

void mistake(std::string_view name) {
  long word = 0;
  systole_request_t send = systole_isend(kWorld, &word, sizeof word, me(), 1);
  if (name == "cancel_of_send") systole_cancel(&send);
  systole_wait(&send);
  if (name == "nobody_sends") systole_recv_any(kWorld, &word, sizeof word, nullptr, 2);
  if (name == "no_order") systole_minloc(SYSTOLE_COMPLEX_FLOAT);
  std::vector<long> words(me() == 0 ? 1 : 5000);
  if (name == "counts_differ") systole::allreduce(kWorld, words, words, std::plus());
  const std::vector indices{3, 0, name == "negative_index" ? -1 : 3};
  systole::Schedule(kWorld).append(
      systole::Schedule::Item::recv(0, &word, systole::indexed<long>(indices)));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  shmem_init();
  if (first == "mistake") mistake(argv[2]);
  std::vector<Byte> own(2 << 20);
  std::vector<Byte*> kinds{own.data(), static_cast<Byte*>(shmem_malloc(own.size()))};
  if (first == "device") {
    kinds.push_back(static_cast<Byte*>(systole_device_alloc(0, own.size())));
    probe_of_device_memory(kinds.back());
  }
  for (shmem_team_t team : {kWorld, reversed_world()}) {
    any_sender_and_probe(team);
    for (const size_t count : {0, 1, 30, 200, 25'000}) operators(team, count);
  }
  oldest_receive_wins();
  no_sender_starves();
  receives_follow_probes();
  for (Byte* buffer : kinds) {
    for (const size_t capacity : {8, 100'000}) cancel(buffer, capacity);
  }
  values();
  for (uint64_t seed = 0; seed < affordable(100); ++seed) index_lists(seed, kinds);
  shmem_finalize();

  int provided = 0;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
  threads_share_a_tag();
  shmem_finalize();
  return checks_done();
}
