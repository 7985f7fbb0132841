// systole/channel.h: packets of every size between every kind of memory, and how they are matched.
#define SYSTOLE_NO_GENERICS
#include <systole/channel.h>

#include <thread>
#include <vector>

#include "buffers.hpp"

namespace {

// A packet with memory of its own, for the checks that have many under way.
struct Packet {
  std::vector<Byte> data;
  size_t received = SIZE_MAX;
  systole_request_t request = nullptr;

  void send(shmem_team_t team, int peer, uint64_t tag, size_t bytes, uint64_t seed) {
    data.resize(bytes);
    write_stream(data.data(), bytes, seed);
    request = systole_isend(team, data.data(), bytes, peer, tag);
  }

  void receive(shmem_team_t team, int peer, uint64_t tag, size_t capacity) {
    data.assign(capacity + kGuardBytes, kGuard);
    request = systole_irecv(team, data.data(), capacity, peer, tag, &received);
  }

  bool arrives_as(size_t bytes, uint64_t seed) {
    systole_wait(&request);
    return received == bytes && holds_stream(data.data(), bytes, seed) &&
           holds_only(&data[bytes], data.size() - bytes, kGuard);
  }
};

void wait_for(std::vector<Packet>& packets) {
  for (Packet& packet : packets) systole_wait(&packet.request);
}

// One packet to the right and one from the left. `order` says which end is ready first.
void check_exchange(Buffers& buffers, size_t bytes, size_t spare, Place from, Place to, int order) {
  static uint64_t round = 0;
  Random random(mix(++round, me()));
  const size_t capacity = bytes + spare;
  Byte* source = buffers.take(from, bytes + 1, random.below(16), SHMEM_TEAM_WORLD);
  Byte* area = buffers.take(to, capacity + 2 * kGuardBytes, random.below(16), SHMEM_TEAM_WORLD);
  Byte* dest = area + kGuardBytes;
  write_stream(source, bytes, mix(round, me()));
  memset(area, kGuard, capacity + 2 * kGuardBytes);

  size_t received = SIZE_MAX;
  if (order == 0) {
    systole_request_t request =
        systole_irecv(SHMEM_TEAM_WORLD, dest, capacity, left(), round, &received);
    shmem_sync_all();
    systole_send(SHMEM_TEAM_WORLD, source, bytes, right(), round);
    // The source is the caller's again.
    memset(source, 0, bytes);
    systole_wait(&request);
  } else {
    systole_request_t request = systole_isend(SHMEM_TEAM_WORLD, source, bytes, right(), round);
    if (order == 1) shmem_sync_all();
    received = systole_recv(SHMEM_TEAM_WORLD, dest, capacity, left(), round);
    systole_wait(&request);
    memset(source, 0, bytes);
  }
  CHECK_THAT(received == bytes && holds_stream(dest, bytes, mix(round, left())) &&
                 holds_only(area, kGuardBytes, kGuard) &&
                 holds_only(dest + bytes, spare + kGuardBytes, kGuard),
             "%zu of %zu bytes into %zu, %s to %s, order %d", received, bytes, capacity,
             name_of(from), name_of(to), order);
  buffers.release_all();
}

void check_sizes() {
  constexpr Place kPlaces[] = {Place::private_memory, Place::heap, Place::static_data};
  Buffers buffers;
  Random random(1);
  const auto check = [&](size_t bytes, size_t spare) {
    const Place from = kPlaces[random.below(3)];
    const Place to = kPlaces[random.below(3)];
    check_exchange(buffers, bytes, spare, from, to, random.pick(3));
  };
  for (size_t bytes = 0; bytes <= 300; bytes++) check(bytes, 0);
  for (size_t power = 512; power <= 512 << 10; power *= 2) {
    for (size_t bytes : {power - 1, power, power + 1}) check(bytes, 0);
  }
  for (Place from : kPlaces) {
    for (Place to : kPlaces) {
      for (int order = 0; order < 3; order++) {
        check_exchange(buffers, random.size(14), random.size(10), from, to, order);
        check_exchange(buffers, 20'000 + random.size(19), random.size(10), from, to, order);
      }
      check_exchange(buffers, (1 << 20) + random.below(4 << 20), 0, from, to, random.pick(3));
    }
  }
  // Short packets in large receives.
  for (size_t bytes : {0, 1, 100, 5'000, 70'000}) check(bytes, 1 << 20);
}

// A sender with nothing else to do helps to copy. It must not write once the receive is complete.
void check_one_way() {
  const bool sends = me() % 2 == 0;
  const int partner = sends ? me() + 1 : me() - 1;
  if (partner == shmem_n_pes()) return;
  Random random(2);
  for (uint64_t round = 0; round < 60; round++) {
    const size_t bytes = 30'000 + random.size(20);
    Packet packet;
    if (sends) {
      packet.send(SHMEM_TEAM_WORLD, partner, round, bytes, round);
      // Comes to the receiver's request for help before, while and after it copies.
      std::this_thread::sleep_for(std::chrono::microseconds(round % 3 * round));
      systole_wait(&packet.request);
      systole_send(SHMEM_TEAM_WORLD, nullptr, 0, partner, round);
    } else {
      packet.receive(SHMEM_TEAM_WORLD, partner, round, bytes);
      CHECK_THAT(packet.arrives_as(bytes, round), "%zu bytes", bytes);
      memset(packet.data.data(), kGuard, bytes);
      systole_recv(SHMEM_TEAM_WORLD, nullptr, 0, partner, round);
      CHECK_THAT(holds_only(packet.data.data(), bytes, kGuard), "a late write, %zu bytes", bytes);
    }
  }
}

void check_null_arguments() {
  const int sent = 42;
  int got = 0;
  systole_request_t requests[] = {
      systole_irecv(SHMEM_TEAM_WORLD, &got, sizeof got, left(), 1, nullptr),
      systole_isend(SHMEM_TEAM_WORLD, nullptr, 0, right(), 0),
      systole_isend(SHMEM_TEAM_WORLD, &sent, sizeof sent, right(), 1)};
  CHECK(systole_recv(SHMEM_TEAM_WORLD, nullptr, 0, left(), 0) == 0);
  for (systole_request_t& request : requests) systole_wait(&request);
  CHECK(got == sent);
}

// A short packet must not overtake a long one. Some receives come before the packets, some after.
void check_order_within_a_tag() {
  const auto size = [](size_t i) { return Random(i).size(i % 4 == 0 ? 18 : 8); };
  for (size_t early : {0, 20, 60}) {
    std::vector<Packet> out(60);
    std::vector<Packet> in(60);
    for (size_t i = 0; i < early; i++) in[i].receive(SHMEM_TEAM_WORLD, left(), 7, size(i));
    shmem_sync_all();
    for (size_t i = 0; i < out.size(); i++) out[i].send(SHMEM_TEAM_WORLD, right(), 7, size(i), i);
    shmem_sync_all();
    for (size_t i = early; i < in.size(); i++) in[i].receive(SHMEM_TEAM_WORLD, left(), 7, size(i));
    for (size_t i = in.size(); i-- > 0;) CHECK_THAT(in[i].arrives_as(size(i), i), "packet %zu", i);
    wait_for(out);
  }
}

// Each is received only after all that were sent later.
void check_tags_in_reverse(const std::vector<uint64_t>& tags, int size_bits) {
  const auto size = [&](size_t i) { return Random(i).size(i % 500 == 1 ? 18 : size_bits); };
  std::vector<Packet> out(tags.size());
  for (size_t i = 0; i < tags.size(); i++)
    out[i].send(SHMEM_TEAM_WORLD, right(), tags[i], size(i), i);
  for (size_t i = tags.size(); i-- > 0;) {
    Packet in;
    in.receive(SHMEM_TEAM_WORLD, left(), tags[i], size(i));
    CHECK_THAT(in.arrives_as(size(i), i), "packet %zu of %zu", i, tags.size());
  }
  wait_for(out);
}

void check_every_bit_of_a_tag_counts() {
  std::vector<uint64_t> tags{0, UINT64_MAX};
  for (int bit = 0; bit < 64; bit++) tags.push_back(uint64_t{1} << bit);
  check_tags_in_reverse(tags, 17);
}

void check_thousands_unexpected() {
  std::vector<uint64_t> tags(4000);
  for (size_t i = 0; i < tags.size(); i++) tags[i] = i;
  check_tags_in_reverse(tags, 12);
}

// With one tag, every PE sends to every PE, itself included, on teams that have the same members.
void check_teams_and_senders_are_kept_apart(size_t bytes) {
  const int n = n_pes();
  const shmem_team_t teams[] = {SHMEM_TEAM_WORLD, second_world(), reversed_world(),
                                split(SHMEM_TEAM_WORLD, 0, 1, n)};
  const auto seed = [&](int team, int from, int to) { return (team * n + from) * n + to; };
  std::vector<Packet> out(4 * n);
  for (int i = 0; i < 4 * n; i++) {
    const int rank = shmem_team_my_pe(teams[i / n]);
    out[i].send(teams[i / n], i % n, 1, bytes, seed(i / n, rank, i % n));
  }
  // Collectives may use channels too, and must not take these.
  for (shmem_team_t team : teams) {
    std::vector<Byte> data(bytes);
    if (shmem_team_my_pe(team) == 0) write_stream(data.data(), bytes, 999);
    systole_broadcast(team, data.data(), data.data(), bytes, 0);
    CHECK(holds_stream(data.data(), bytes, 999));
  }
  for (int i = 4 * n; i-- > 0;) {
    Packet in;
    in.receive(teams[i / n], i % n, 1, bytes);
    CHECK_THAT(in.arrives_as(bytes, seed(i / n, i % n, shmem_team_my_pe(teams[i / n]))),
               "team %d, from rank %d", i / n, i % n);
  }
  wait_for(out);
  shmem_team_destroy(teams[2]);
  shmem_team_destroy(teams[3]);
}

void check_test_and_callback() {
  static int called;
  Packet in;
  Packet out;
  in.receive(SHMEM_TEAM_WORLD, left(), 3, 100'000);
  CHECK(!systole_test(&in.request) && in.request != nullptr);
  systole_on_complete(in.request, [](void* count) { ++*static_cast<int*>(count); }, &called);
  in.request = nullptr;
  systole_progress();
  CHECK(called == 0);
  shmem_sync_all();
  out.send(SHMEM_TEAM_WORLD, right(), 3, 90'000, 1);
  shmem_int_wait_until(&called, SHMEM_CMP_NE, 0);
  CHECK(in.arrives_as(90'000, 1));
  systole_wait(&out.request);
  CHECK(called == 1);
}

// The threads share a team and their peers, and differ only in their tags.
void check_threads() {
  const auto body = [](uint64_t tag) {
    Random random(tag);
    for (int round = 0; round < 150; round++) {
      const size_t bytes = random.size(18);
      Packet in;
      Packet out;
      out.send(SHMEM_TEAM_WORLD, right(), tag, bytes, mix(tag, round));
      in.receive(SHMEM_TEAM_WORLD, left(), tag, bytes);
      CHECK_THAT(in.arrives_as(bytes, mix(tag, round)), "round %d, %zu bytes", round, bytes);
      systole_wait(&out.request);
    }
  };
  std::thread threads[] = {std::thread(body, 0), std::thread(body, 1), std::thread(body, 2)};
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

int main() {
  // Threads come second, since a library that is told of none may take other paths.
  shmem_init();
  check_sizes();
  check_one_way();
  check_null_arguments();
  check_order_within_a_tag();
  check_every_bit_of_a_tag_counts();
  check_thousands_unexpected();
  for (size_t bytes : {8, 100'000}) check_teams_and_senders_are_kept_apart(bytes);
  check_test_and_callback();
  shmem_finalize();

  int provided = -1;
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
  CHECK(provided == SHMEM_THREAD_MULTIPLE);
  check_threads();
  shmem_finalize();
  return checks_done();
}
