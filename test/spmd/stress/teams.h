/* Team splits. */
#ifndef SYSTOLE_TEST_STRESS_TEAMS_H
#define SYSTOLE_TEST_STRESS_TEAMS_H

#include "collectives.h"

static void drop_team(Team* team) {
  if (team->size != 0) shmem_team_destroy(team->handle);
  team->size = 0;
}

static Team checked_team(const Lane* lane, shmem_team_t handle, const Team* parent, int first,
                         int stride, int size) {
  Team team = {.handle = handle, .rank = -1};
  for (int rank = 0; rank < size; ++rank) {
    team.members[rank] = parent->members[first + rank * stride];
    if (team.members[rank] == me) team.rank = rank;
  }
  VERIFY(lane, shmem_team_my_pe(handle) == team.rank, "my rank is not %d", team.rank);
  if (team.rank >= 0) team.size = size;
  for (int rank = 0; rank < team.size; ++rank) {
    VERIFY(lane, shmem_team_translate_pe(handle, rank, SHMEM_TEAM_WORLD) == team.members[rank],
           "member %d is not PE %d", rank, team.members[rank]);
  }
  return team;
}

static Team split(Lane* lane, const Team* parent) {
  const int n = parent->size;
  shmem_team_t handle, other;
  ++lane->done[kSplits];
  if (below(&lane->common, 2) == 0) {
    const int stride = 1 + (int)below(&lane->common, 2);
    const int first = (int)some_size(&lane->common, (size_t)n) - 1, most = (n - 1 - first) / stride;
    const int size = most + 2 - (int)some_size(&lane->common, (size_t)most + 1);
    const int status =
        shmem_team_split_strided(parent->handle, first, stride, size, NULL, 0, &handle);
    VERIFY(lane, status == 0, "the split %d, %d, %d failed", first, stride, size);
    return checked_team(lane, handle, parent, first, stride, size);
  }
  const int width = 1 + (int)below(&lane->common, (size_t)n), column = parent->rank % width;
  const int status = shmem_team_split_2d(parent->handle, width, NULL, 0, &other, NULL, 0, &handle);
  VERIFY(lane, status == 0, "the split into rows of %d failed", width);
  shmem_team_destroy(other);
  return checked_team(lane, handle, parent, column, width, (n - 1 - column) / width + 1);
}

/* A new team takes an old one's place, which may be its parent's. */
static void split_step(Lane* lane, const Team* parent) {
  Team* place = &lane->teams[1 + below(&lane->common, kTeams - 1)];
  const Team team = parent->size != 0 ? split(lane, parent) : (Team){0};
  if (place->size != 0) complete_all(lane);
  drop_team(place);
  *place = team;
}

#endif
