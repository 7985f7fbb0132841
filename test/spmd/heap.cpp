// The symmetric heap. Run with SHMEM_SYMMETRIC_SIZE=32M, so that memory has to be reused.
#define SYSTOLE_NO_GENERICS
#include <cstddef>
#include <vector>

#include "fixture.hpp"

namespace {

constexpr size_t kHeap = 32 << 20;

bool aligned(const void* block, size_t alignment) {
  return block != nullptr && reinterpret_cast<uintptr_t>(block) % alignment == 0;
}

struct Block {
  void* address = nullptr;
  size_t bytes = 0;
  uint64_t seed = 0;

  // The neighbour fills it, which shows that it is symmetric and usable as soon as it is returned.
  void fill(uint64_t new_seed) {
    seed = new_seed;
    std::vector<Byte> data(bytes);
    write_stream(data.data(), bytes, mix(seed, right()));
    shmem_putmem(address, data.data(), bytes, right());
    shmem_barrier_all();
  }
  bool intact(size_t prefix) const { return holds_stream(address, prefix, mix(seed, me())); }
};

void allocate(Block& block, size_t bytes, Random& random) {
  constexpr long kHints[] = {0, SHMEM_MALLOC_ATOMICS_REMOTE, SHMEM_MALLOC_SIGNAL_REMOTE,
                             SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE};
  size_t alignment = alignof(std::max_align_t);
  block.bytes = bytes;
  switch (random.pick(5)) {
    case 0: block.address = shmem_malloc(bytes); break;
    case 1: block.address = shmem_malloc_with_hints(bytes, kHints[random.below(4)]); break;
    case 2: block.address = shmem_realloc(nullptr, bytes); break;
    case 3:
      alignment = sizeof(void*) << random.below(15);
      block.address = shmem_align(alignment, bytes);
      break;
    default:
      block.bytes = 3 * bytes;
      block.address = shmem_calloc(3, bytes);
      CHECK_THAT(block.address && holds_only(block.address, block.bytes, 0), "%zu", block.bytes);
      shmem_sync_all();
  }
  CHECK_THAT(aligned(block.address, alignment), "%zu bytes aligned to %zu", bytes, alignment);
}

// Blocks that overlapped, or moved without their contents, would not stay intact.
void check_churn() {
  Random random(1);
  Block blocks[40];
  for (int round = 0; round < 1200; round++) {
    Block& block = blocks[random.below(std::size(blocks))];
    const size_t bytes = 1 + random.size(17);
    CHECK_THAT(block.intact(block.bytes), "round %d", round);
    if (!block.address) {
      allocate(block, bytes, random);
    } else if (random.one_in(2)) {
      block.address = shmem_realloc(block.address, bytes);
      CHECK(aligned(block.address, alignof(std::max_align_t)));
      CHECK_THAT(block.intact(bytes < block.bytes ? bytes : block.bytes), "round %d", round);
      block.bytes = bytes;
      shmem_sync_all();
    } else {
      if (random.one_in(2)) {
        shmem_free(block.address);
      } else {
        CHECK(shmem_realloc(block.address, 0) == nullptr);
      }
      block = {};
    }
    block.fill(round);
  }
  for (const Block& block : blocks) {
    CHECK(block.intact(block.bytes));
    shmem_free(block.address);
  }
}

// The whole heap is only there again if freed neighbours are joined.
void check_whole_heap_returns() {
  for (int round = 0; round < 3; round++) {
    auto* all = static_cast<Byte*>(shmem_malloc(kHeap));
    CHECK_THAT(all != nullptr, "round %d", round);
    shmem_uchar_p(&all[kHeap - 1], 1 + round, right());
    shmem_barrier_all();
    CHECK(all[kHeap - 1] == 1 + round);
    shmem_free(all);
  }
}

void check_calloc_clears_reused_memory() {
  for (size_t bytes : {100, 5'000, 3'000'001}) {
    void* before = shmem_malloc(100);
    void* dirty = shmem_malloc(bytes);
    void* after = shmem_malloc(100);
    memset(before, kGuard, 100);
    memset(dirty, 0xff, bytes);
    memset(after, kGuard, 100);
    shmem_free(dirty);
    auto* clean = static_cast<Byte*>(shmem_calloc(bytes, 1));
    CHECK(shmem_uchar_g(&clean[bytes - 1], right()) == 0 && holds_only(clean, bytes, 0));
    CHECK(holds_only(before, 100, kGuard) && holds_only(after, 100, kGuard));
    for (void* block : {before, static_cast<void*>(clean), after}) shmem_free(block);
  }
}

void check_large_alignment() {
  void* small = shmem_malloc(1);
  Block block{shmem_align(4 << 20, 1000), 1000};
  CHECK(aligned(block.address, 4 << 20));
  block.fill(1);
  CHECK(block.intact(1000));
  shmem_free(block.address);
  shmem_free(small);
}

// A put that is on its way when the owner calls shmem_realloc must be in the moved block.
void check_realloc_waits_for_puts() {
  auto* block = static_cast<long*>(shmem_calloc(1, sizeof(long)));
  void* obstacle = shmem_malloc(1);
  if (me() == 0) be_late();
  shmem_long_p(block, 5, right());
  block = static_cast<long*>(shmem_realloc(block, 100'000));
  CHECK(*block == 5);
  shmem_free(block);
  shmem_free(obstacle);
}

void check_impossible_sizes() {
  Block block{shmem_malloc(1000), 1000};
  block.fill(2);
  CHECK(shmem_malloc(SIZE_MAX) == nullptr);
  CHECK(shmem_align(4096, SIZE_MAX - 100) == nullptr);
  // The product wraps round to 16.
  CHECK(shmem_calloc(SIZE_MAX / 16 + 2, 16) == nullptr);
  CHECK(shmem_realloc(block.address, SIZE_MAX - 1) == nullptr);
  Block next{shmem_malloc(1000), 1000};
  next.fill(3);
  CHECK(block.intact(1000));
  shmem_free(block.address);
  shmem_free(next.address);
}

void check_odd_arguments() {
  CHECK(shmem_align(0, 8) == nullptr && shmem_align(3, 100) == nullptr);
  for (const long hints : {-1L, ~long{SHMEM_MALLOC_ATOMICS_REMOTE}, 1L << 40}) {
    Block block{shmem_malloc_with_hints(100, hints), 100};
    block.fill(4);
    CHECK(block.intact(100));
    shmem_free(block.address);
  }
}

// Only one PE calls these, so a barrier in them would put the job out of step.
void check_nothing_is_not_collective() {
  if (me() != 0) return;
  CHECK(shmem_malloc(0) == nullptr);
  CHECK(shmem_malloc_with_hints(0, SHMEM_MALLOC_ATOMICS_REMOTE) == nullptr);
  CHECK(shmem_align(64, 0) == nullptr);
  CHECK(shmem_calloc(0, 8) == nullptr && shmem_calloc(8, 0) == nullptr);
  shmem_free(nullptr);
}

}  // namespace

int main() {
  shmem_init();
  check_nothing_is_not_collective();
  check_churn();
  check_calloc_clears_reused_memory();
  check_large_alignment();
  check_realloc_waits_for_puts();
  check_impossible_sizes();
  check_odd_arguments();
  check_whole_heap_returns();
  shmem_finalize();
  return checks_done();
}
