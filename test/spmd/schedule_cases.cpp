// Native schedules, case by case: schedule_cases CASE... needs 2 PEs or more.
#define SYSTOLE_NO_GENERICS
#include <pthread.h>
#include <sched.h>

#include <array>
#include <chrono>
#include <cstring>
#include <stdexcept>
#include <systole/schedule.hpp>

#include "check.h"

extern "C" void* __libc_malloc(size_t bytes);  // NOLINT(*-reserved-*identifier)

namespace {

using systole::Schedule;
using Item = Schedule::Item;

template <class R>
concept Receivable = requires(R&& range) { Item::recv(0, std::forward<R>(range)); };
static_assert(Receivable<std::vector<int>&> && !Receivable<std::vector<int>> &&
              !Receivable<const std::vector<int>&> && !Receivable<std::vector<std::string>&>);

thread_local long allocations = 0;
int me, next, previous;
const systole_layout_t kWord = {0, sizeof(long), {1, 1, 1}, {}};

void reruns_allocate_nothing() {
  static long symmetric[2][64][600];
  std::vector<long> heap(sizeof symmetric / sizeof(long));
  long hooks = 0;
  Schedule s(SHMEM_TEAM_WORLD);
  for (long* from : {symmetric[0][0], heap.data()}) {
    for (long* to : {symmetric[1][0], heap.data() + heap.size() / 2}) {
      for (const size_t length : {1, 500}) {
        const systole_layout_t layout = systole::strided<long>(64, length, 600);
        s.append(Item::recv(previous, to, layout).after([&] { ++hooks; }));
        s.append(Item::send(next, from, layout).before([&] { ++hooks; }));
      }
    }
  }
  s.commit();
  s.execute(1);  // a channel connects at its first use
  CHECK(allocations > 0);
  for (int round = 0; round < 20; ++round) {
    const long before = allocations;
    const auto start = std::chrono::steady_clock::now();
    s.execute(1);
    // A wait of 30 ms looks for a mismatch between the PEs, and that allocates.
    if (std::chrono::steady_clock::now() - start < std::chrono::milliseconds(30))
      CHECK_THAT(allocations == before, "%ld allocations", allocations - before);
  }
  CHECK(hooks == 21 * 16);
}

// Anything quadratic would run into the test's time limit.
void a_long_list_works() {
  constexpr size_t kPairs = 50000;
  auto* symmetric = static_cast<long*>(shmem_malloc(2 * kPairs * sizeof(long)));
  std::vector<long> heap(2 * kPairs);
  for (long* out : {symmetric, heap.data()}) {
    long* in = out + kPairs;
    size_t hooks = 0;
    Schedule s(SHMEM_TEAM_WORLD,
               out == symmetric ? Schedule::Order::kList : Schedule::Order::kAsCompleted);
    for (size_t i = kPairs; i-- > 0;) {
      s.prepend(Item::send(next, &out[i], kWord));
      s.prepend(Item::recv(previous, &in[i], kWord).after([&] { ++hooks; }));
    }
    CHECK(!s.check(1));
    s.commit();
    for (size_t run = 1; run <= 2; ++run) {
      for (size_t i = 0; i < kPairs; ++i) out[i] = static_cast<long>(i * run) + me;
      run == 1 ? s.execute(1000) : (s.start(), s.wait());
      size_t wrong = 0;
      for (size_t i = 0; i < kPairs; ++i) wrong += in[i] != static_cast<long>(i * run) + previous;
      CHECK(wrong == 0 && hooks == run * kPairs);
    }
  }
  shmem_free(symmetric);
}

// The two faces across the last dimension share cache lines, and may be copied in one pass.
void faces_arrive_together_or_apart() {
  static int grid[40][50][12];
  for (const size_t width : {1, 2, 3, 4}) {
    const auto face = [&](size_t k) {
      return systole::subblock<int>({40, 50, 12}, {38, 49, width}, {1, 1, k});
    };
    const auto value = [](int pe, size_t cell) { return static_cast<int>(cell) * 100 + pe; };
    for (const int peer : {me, next}) {
      const int source = peer == me ? me : previous;
      Schedule s(SHMEM_TEAM_WORLD);
      s.append(Item::send(peer, grid, face(4)));
      s.append(Item::recv(source, grid, face(0)));
      s.append(Item::send(peer, grid, face(8 - width)));
      s.append(Item::recv(source, grid, face(8)));
      s.commit();
      for (const int depth : {1, 3}) {
        const auto at = [](size_t cell) -> int& {
          return grid[cell / 600][cell / 12 % 50][cell % 12];
        };
        for (size_t cell = 0; cell < 24000; ++cell) at(cell) = value(me, cell);
        s.execute(depth);
        size_t wrong = 0;
        for (size_t cell = 0; cell < 24000; ++cell) {
          const size_t k = cell % 12;
          const bool got = cell / 600 % 39 != 0 && cell / 12 % 50 != 0 && k % 8 < width;
          wrong +=
              at(cell) != (got ? value(source, k < 8 ? cell + 4 : cell - width) : value(me, cell));
        }
        CHECK_THAT(wrong == 0, "%zu wrong cells at width %zu", wrong, width);
      }
    }
  }
}

// One end stays in a hook, calling nothing, until the other has finished the transfer before it.
void either_end_copies_alone() {
  static long data[300][100];
  static long finished;
  for (const int sleeper : {0, 1}) {
    for (const size_t rows : {1, 300}) {
      Schedule s(SHMEM_TEAM_WORLD);
      const auto add = [&](size_t count, auto pre, auto post) {
        const systole_layout_t layout = systole::subblock<long>({300, 100}, {count, 90}, {0, 5});
        if (me == 0) s.append(Item::send(1, data, layout).before(pre).after(post));
        if (me == 1) s.append(Item::recv(0, data, layout).before(pre).after(post));
      };
      const long stamp = 1000 * sleeper + static_cast<long>(rows);
      add(
          rows, [&] { data[rows - 1][94] = me == 0 ? stamp : 0; },
          [&] { shmem_long_atomic_set(&finished, stamp, !me); });
      add(
          0,
          [&] {
            while (me == sleeper && __atomic_load_n(&finished, __ATOMIC_ACQUIRE) != stamp)
              sched_yield();
          },
          [] {});
      s.commit();
      s.execute(1);
      CHECK(me > 1 || data[rows - 1][94] == stamp);
    }
  }
}

// PE 1 sends only after the hook of PE 0's later items has told it to.
void hooks_run_as_transfers_complete() {
  static long go;
  long words[3] = {};
  std::string order;
  Schedule s(SHMEM_TEAM_WORLD, Schedule::Order::kAsCompleted);
  if (me == 0) {
    s.append(Item::recv(1, &words[0], kWord).after([&] { order += "remote"; }));
    s.append(Item::send(0, &words[1], kWord));
    s.append(Item::recv(0, &words[2], kWord).after([&] {
      order += "own,";
      shmem_long_p(&go, 1, 1);
    }));
  } else if (me == 1) {
    s.append(
        Item::send(0, words, kWord).before([] { shmem_long_wait_until(&go, SHMEM_CMP_EQ, 1); }));
  }
  s.commit();
  s.execute(2);
  CHECK(me != 0 || order == "own,remote");
}

// Only PE 0 can unpack or copy, and it is in a barrier that PE 1 enters after its wait.
void transfers_advance_in_other_waits() {
  static long symmetric[100000];
  std::vector<long> heap(100000);
  Schedule s(SHMEM_TEAM_WORLD);
  if (me == 0) s.append(Item::recv(1, heap));
  if (me == 1) s.append(Item::send(0, symmetric).before([] { symmetric[99999] = 7; }));
  s.commit();
  s.start();
  if (me == 1) s.wait();
  shmem_barrier_all();
  s.wait();
  CHECK(me != 0 || heap.back() == 7);
}

bool holds(const std::optional<std::string>& text, const std::string& part) {
  return text && text->find(part) != std::string::npos;
}

void the_check_names_the_item() {
  long words[4] = {};
  Schedule s(SHMEM_TEAM_WORLD);
  if (me < 2) s.append(Item::send(!me, &words[0], kWord));
  if (me < 2) s.append(Item::send(!me, &words[1], kWord));
  if (me < 2) s.append(Item::recv(!me, &words[2], kWord));
  if (me == 0) s.append(Item::recv(1, &words[3], kWord));
  CHECK(holds(s.check(9), "item 1 of PE 0 (a send of 8 bytes to PE 1) has no match"));
  if (me == 1) s.append(Item::recv(0, &words[3], kWord));
  CHECK(
      holds(s.check(1), "PE 0 waits for its item 0 (a send to PE 1), whose match is item 2 there"));
  CHECK(holds(s.check(1), "works on all PEs is 2"));
  CHECK(!s.check(2) && !s.check(me == 0 ? 0 : 3));
  s.commit();
  s.execute(2);

  // It may grow after a run.
  if (me == 0) s.prepend(Item::send(1, words));
  if (me == 1) s.prepend(Item::recv(0, words, kWord));
  CHECK(holds(s.check(9), "matches item 0 of PE 1, which has 8 bytes"));
}

void it_grows_moves_and_throws() {
  long out[2] = {me, me + 100};
  long in[2] = {-1, -1};
  Schedule first(SHMEM_TEAM_WORLD);
  first.commit();
  first.execute(0);
  CHECK(first.progress());
  first.append(Item::send(next, &out[0], kWord).before([] { throw std::runtime_error("hook"); }));
  first.append(Item::recv(previous, &in[0], kWord));
  first.commit();
  Schedule s = std::move(first);
  s.append(Item::send(next, &out[1], kWord));
  s.append(Item::recv(previous, &in[1], kWord).after([owned = std::make_unique<long>(1), &in] {
    in[1] += *owned;
  }));
  s.commit();
  std::string caught;
  try {
    s.execute(1);
  } catch (const std::runtime_error& error) {
    caught = error.what();
  }
  CHECK(caught == "hook" && in[0] == previous && in[1] == previous + 101);
}

// More than the smallest base_scratch_size would hold at once.
void freed_schedules_leave_nothing() {
  static long words[2];
  for (long round = 0; round < 2500; ++round) {
    Schedule s(SHMEM_TEAM_WORLD);
    s.append(Item::send(next, &words[0], kWord));
    s.append(Item::recv(previous, &words[1], kWord));
    s.commit();
    words[0] = round;
    s.execute(1);
    CHECK(words[1] == round);
  }
}

void it_outlives_its_team_and_the_library() {
  long words[2] = {me, -1};
  shmem_team_t team = SHMEM_TEAM_INVALID;
  shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), nullptr, 0, &team);
  Schedule s(team);
  s.append(Item::send(next, &words[0], kWord));
  s.append(Item::recv(previous, &words[1], kWord));
  s.commit();
  shmem_team_destroy(team);
  s.execute(1);
  CHECK(words[1] == previous);
  shmem_finalize();
  shmem_init();
}

// Each thread runs a schedule of its own, and its waits move the others' on.
void threads_run_their_own() {
  constexpr size_t kLength = 20000;
  struct Job {
    static void* run(void* argument) {
      Job& job = *static_cast<Job*>(argument);
      for (long round = 0; round < 200; ++round) {
        for (long* row : {job.symmetric, job.heap}) row[kLength - 2] = round * 100 + me;
        job.schedule.execute(3);
        for (const long* row : {job.symmetric, job.heap})
          CHECK(row[kLength - 1] == round * 100 + previous);
      }
      return nullptr;
    }
    Schedule schedule{SHMEM_TEAM_WORLD};
    long* symmetric = static_cast<long*>(shmem_calloc(kLength, sizeof(long)));
    long heap[kLength] = {};
    pthread_t thread{};
  };
  shmem_finalize();
  int level = 0;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level);
  std::vector<Job> jobs(3);
  for (Job& job : jobs) {
    for (long* row : {job.symmetric, job.heap}) {
      job.schedule.append(Item::send(next, row, systole::strided<long>(kLength / 2, 1, 2)));
      job.schedule.append(Item::recv(previous, row + 1, systole::strided<long>(kLength / 2, 1, 2)));
    }
    job.schedule.commit();
  }
  for (Job& job : jobs) pthread_create(&job.thread, nullptr, Job::run, &job);
  for (const Job& job : jobs) pthread_join(job.thread, nullptr);
}

// ---- Mistakes, each of which ends the job ----

long scrap[8];

void make_mistake(const std::string& name) {
  static systole_schedule_t s;
  s = systole_schedule_create(SHMEM_TEAM_WORLD, name == "options" ? 6 : 0);
  const auto add = [](int direction, int peer, const systole_layout_t& layout, void* buffer = scrap,
                      systole_schedule_hook_t hook = nullptr) {
    systole_schedule_append(s, static_cast<systole_schedule_direction_t>(direction), peer, buffer,
                            layout, hook, nullptr, nullptr, nullptr);
  };
  if (name == "peer") add(1, 99, kWord);
  if (name == "direction") add(3, 0, kWord);
  if (name == "buffer") add(1, 0, kWord, nullptr);
  if (name == "overflow") add(1, 0, systole_layout_strided(SIZE_MAX / 2, 8, 8));
  if (name == "overlap") add(2, 0, systole_layout_strided(2, 16, 8));
  if (name == "subblock") systole::subblock<long>({4, 5}, {2, 3}, {0, 3});
  if (name == "dimensions") systole_layout_subblock(5, nullptr, nullptr, nullptr, 1);
  if (name == "null") systole_schedule_start(nullptr);
  if (name == "other" && me == 1) s = systole_schedule_create(SHMEM_TEAM_WORLD, 0);

  const int peer = name == "self" ? me : next;
  add(1, peer, kWord, scrap,
      name == "in_hook" ? +[](void*) { systole_schedule_wait(s); } : nullptr);
  add(2, name == "self" ? me : previous,
      systole_layout_contiguous(name == "sizes" && me == 1 ? 16 : 8), &scrap[1]);
  if (name == "unmatched" && me == 1) add(2, 0, kWord);
  if (name != "uncommitted") systole_schedule_commit(s);
  if (name == "depth") systole_schedule_execute(s, -3);
  if (name == "self" || name == "stuck") systole_schedule_execute(s, 0);
  if (name == "stale") {
    shmem_finalize();
    shmem_init();
  }
  if (name == "left" && me == 1) return;
  systole_schedule_start(s);
  if (name == "free") systole_schedule_free(&s);
  if (name == "restart") systole_schedule_execute(s, 1);
  if (name == "append") add(1, 0, kWord);
  if (name != "finalize") systole_schedule_wait(s);
}

}  // namespace

#ifndef SANITIZED  // a sanitizer has a malloc of its own
extern "C" void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}
#endif

int main(int argc, char** argv) {
  const std::pair<std::string, void (*)()> cases[] = {
      {"threads", threads_run_their_own},
      {"faces", faces_arrive_together_or_apart},
      {"steady", reruns_allocate_nothing},
      {"long", a_long_list_works},
      {"alone", either_end_copies_alone},
      {"completed", hooks_run_as_transfers_complete},
      {"waits", transfers_advance_in_other_waits},
      {"check", the_check_names_the_item},
      {"cxx", it_grows_moves_and_throws},
      {"many", freed_schedules_leave_nothing},
      {"outlives", it_outlives_its_team_and_the_library}};
  shmem_init();
  me = shmem_my_pe();
  next = (me + 1) % shmem_n_pes();
  previous = (me + shmem_n_pes() - 1) % shmem_n_pes();
  for (int i = 1; i < argc; ++i) {
    if (std::strncmp(argv[i], "--", 2) == 0) {
      make_mistake(argv[i] + 2);
      continue;
    }
    const long before = checks_made;
    for (const auto& [name, run] : cases) {
      if (name == argv[i]) run();
    }
    CHECK_THAT(checks_made > before, "there is no case '%s'", argv[i]);
  }
  shmem_finalize();
  return checks_done();
}
