/* Packets and schedules. They borrow the buffers of the collectives. */
#ifndef SYSTOLE_TEST_STRESS_TRANSFERS_H
#define SYSTOLE_TEST_STRESS_TRANSFERS_H

#include <systole/channel.h>
#include <systole/schedule.h>

#include "collectives.h"

/* Packets with two tags go round the team. The receives are posted tag by tag. */
static void packet_step(Lane* lane, const Team* team) {
  const Slot* slot = free_slot(lane);
  const int n = (int)some_size(&lane->common, kItems);
  const int shift = (int)below(&lane->common, (size_t)team->size);
  const int to = (team->rank + shift) % team->size;
  const int from = (team->rank + team->size - shift) % team->size;
  const size_t room = kWords / (size_t)n;
  const uint64_t tags = draw(&lane->common), key = draw(&lane->common);
  uint64_t* source = slot->buffers[below(&lane->own, 2)][0];
  uint64_t* dest = slot->buffers[below(&lane->own, 2)][1];
  systole_request_t sends[kItems], receives[kItems];
  size_t counts[kItems], bytes[kItems];
  for (int i = 0; i < n; ++i) {
    counts[i] = some_size(&lane->common, room) - 1;
    fill(source + i * room, counts[i], mix(key + (uint64_t)team->rank, (uint64_t)i));
    sends[i] = systole_isend(team->handle, source + i * room, 8 * counts[i], to, tags >> i & 1);
  }
  for (uint64_t tag = 0; tag < 2; ++tag) {
    for (int i = 0; i < n; ++i) {
      if ((tags >> i & 1) != tag) continue;
      receives[i] = systole_irecv(team->handle, dest + i * room, 8 * room, from, tag, &bytes[i]);
    }
  }
  for (int i = n - 1; i >= 0; --i) {
    systole_wait(&receives[i]);
    systole_wait(&sends[i]);
    VERIFY(lane, bytes[i] == 8 * counts[i], "packet %d has %zu bytes", i, bytes[i]);
    verify_words(lane, "a packet", dest + i * room, counts[i],
                 mix(key + (uint64_t)from, (uint64_t)i));
  }
  lane->done[kPackets] += n;
}

/* One end of a transfer. The sender's words lie `pitch` apart. */
typedef struct {
  const Lane* lane;
  uint64_t* words;
  size_t count, pitch;
  uint64_t key;
  size_t runs;
} Item;

static void before_send(void* argument) {
  Item* item = argument;
  const uint64_t key = mix(item->key, item->runs++);
  for (size_t i = 0; i < item->count; ++i) item->words[i * item->pitch] = word(key, i);
}

static void after_receive(void* argument) {
  Item* item = argument;
  verify_words(item->lane, "a schedule", item->words, item->count, mix(item->key, item->runs++));
}

/* All members draw one list of transfers and take their own in its order, which cannot deadlock. */
static void schedule_step(Lane* lane, const Team* team) {
  const Slot* slot = free_slot(lane);
  systole_schedule_t schedule = systole_schedule_create(
      team->handle, below(&lane->own, 2) ? SYSTOLE_SCHEDULE_AS_COMPLETED : 0);
  const size_t n = some_size(&lane->common, kItems), room = kWords / n;
  Item items[2 * kItems], *end = items;
  for (size_t i = 0; i < n; ++i) {
    const int from = (int)below(&lane->common, (size_t)team->size);
    const int to = (int)below(&lane->common, (size_t)team->size);
    Item item = {.lane = lane, .pitch = 1 + below(&lane->common, 2)};
    item.count = some_size(&lane->common, room / item.pitch);
    item.key = draw(&lane->common);
    if (from == team->rank) {
      item.words = slot->buffers[below(&lane->own, 2)][0] + i * room;
      *end = item;
      systole_schedule_append(schedule, SYSTOLE_SCHEDULE_SEND, to, item.words,
                              systole_layout_strided(item.count, 8, 8 * (ptrdiff_t)item.pitch),
                              before_send, end++, NULL, NULL);
    }
    if (to == team->rank) {
      item.words = slot->buffers[below(&lane->own, 2)][1] + i * room;
      *end = item;
      systole_schedule_append(schedule, SYSTOLE_SCHEDULE_RECV, from, item.words,
                              systole_layout_contiguous(8 * item.count), NULL, NULL, after_receive,
                              end++);
    }
  }
  systole_schedule_commit(schedule);
  const size_t runs = 1 + below(&lane->common, 3);
  for (size_t run = 0; run < runs; ++run) {
    if (below(&lane->own, 2) == 0) {
      systole_schedule_execute(schedule, 1 + (int)below(&lane->own, 4));
    } else {
      systole_schedule_start(schedule);
      if (!systole_schedule_progress(schedule)) systole_schedule_wait(schedule);
    }
  }
  systole_schedule_free(&schedule);
  for (const Item* item = items; item < end; ++item) {
    VERIFY(lane, item->runs == runs, "a hook ran %zu times in %zu runs", item->runs, runs);
  }
  lane->done[kSchedules] += (long)runs;
}

#endif
