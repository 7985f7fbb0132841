/* Random numbers, and data that a key stands for. */
#ifndef SYSTOLE_TEST_STRESS_RANDOM_H
#define SYSTOLE_TEST_STRESS_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* SplitMix64's finalizer. */
static uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t x = a + 0x9e3779b97f4a7c15U * (b + 1);
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

static uint64_t draw(uint64_t* state) { return *state = mix(*state, 0); }
static size_t below(uint64_t* state, size_t bound) { return draw(state) % bound; }

/* From 1 to `most`: as often between 2 and 4 as between 2000 and 4000. */
static size_t some_size(uint64_t* state, size_t most) {
  const size_t bound = most >> below(state, 64 - (size_t)__builtin_clzl(most));
  return 1 + below(state, bound);
}

/* Word i of the data that `key` names. */
static uint64_t word(uint64_t key, size_t i) { return key + i * (key >> 32 | 1); }

static void fill(uint64_t* words, size_t count, uint64_t key) {
  for (size_t i = 0; i < count; ++i) words[i] = word(key, i);
}

#endif
