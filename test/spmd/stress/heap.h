/* Allocations in the symmetric heap. */
#ifndef SYSTOLE_TEST_STRESS_HEAP_H
#define SYSTOLE_TEST_STRESS_HEAP_H

#include "lane.h"

typedef struct {
  uint64_t* words;
  size_t count;
  uint64_t key;
} Block;

static Block blocks[kBlocks];

/* A block holds what the PE on the left put there, until it is replaced. */
static void heap_step(Lane* lane) {
  Block* block = &blocks[below(&lane->common, kBlocks)];
  const size_t count = some_size(&lane->common, kWords), way = below(&lane->common, 3);
  if (way == 0) {
    block->words = shmem_realloc(block->words, 8 * count);
    if (count < block->count) block->count = count;
  }
  verify_words(lane, "a block of the heap", block->words, block->count, block->key);
  if (way != 0) {
    shmem_free(block->words);
    block->words = way == 1 ? shmem_calloc(count, 8) : shmem_align(4096, 8 * count);
  }
  VERIFY(lane, block->words != NULL, "no room for %zu words", count);
  for (size_t i = 0; way == 1 && i < count; i += 61) {
    VERIFY(lane, block->words[i] == 0, "word %zu of a zeroed block", i);
  }
  const uint64_t key = draw(&lane->common);
  const int right = (me + 1) % pes;
  block->count = count;
  block->key = key + (uint64_t)me;
  fill((uint64_t*)lane->landing, count, key + (uint64_t)right);
  shmem_sync_all();
  shmem_putmem(block->words, lane->landing, 8 * count, right);
  shmem_barrier_all();
  ++lane->done[kHeap];
}

#endif
