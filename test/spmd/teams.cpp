// Making, describing and destroying teams. A team's model is the list of its members' PEs.
#define SYSTOLE_NO_GENERICS
#include <climits>
#include <vector>

#include "fixture.hpp"

namespace {

struct Team {
  shmem_team_t handle = SHMEM_TEAM_INVALID;
  std::vector<int> pes;

  int size() const { return static_cast<int>(pes.size()); }
  int rank_of(int pe) const {
    for (int rank = 0; rank < size(); rank++) {
      if (pes[rank] == pe) return rank;
    }
    return -1;
  }
};

Team world() {
  Team team{SHMEM_TEAM_WORLD, {}};
  for (int pe = 0; pe < n_pes(); pe++) team.pes.push_back(pe);
  return team;
}

void check_translation(const Team& from, const Team& to) {
  for (int rank = -1; rank <= from.size(); rank++) {
    const int wanted = rank >= 0 && rank < from.size() ? to.rank_of(from.pes[rank]) : -1;
    CHECK_THAT(shmem_team_translate_pe(from.handle, rank, to.handle) == wanted, "rank %d", rank);
  }
}

void check_team(const Team& team, const Team& parent) {
  static int my_number, gathered[64];
  const int rank = team.rank_of(me());
  CHECK((team.handle == SHMEM_TEAM_INVALID) == (rank < 0));
  CHECK(shmem_team_my_pe(team.handle) == rank);
  CHECK(shmem_team_n_pes(team.handle) == (rank < 0 ? -1 : team.size()));
  if (rank < 0) return;
  for (const Team& other : {parent, world()}) {
    check_translation(team, other);
    check_translation(other, team);
  }

  my_number = me();
  CHECK(shmem_team_sync(team.handle) == 0);
  CHECK(shmem_int_fcollect(team.handle, gathered, &my_number, 1) == 0);
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  shmem_team_t owner = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_create_ctx(team.handle, 0, &ctx) == 0);
  CHECK(shmem_ctx_get_team(ctx, &owner) == 0 && owner == team.handle);
  for (int i = 0; i < team.size(); i++) {
    CHECK(gathered[i] == team.pes[i]);
    CHECK(shmem_ctx_int_g(ctx, &my_number, i) == team.pes[i]);
  }
  shmem_ctx_destroy(ctx);
}

Team strided(const Team& parent, int start, int stride, int size) {
  Team team{split(parent.handle, start, stride, size), {}};
  for (int i = 0; i < size; i++) team.pes.push_back(parent.pes[start + i * stride]);
  check_team(team, parent);
  return team;
}

void check_refused(shmem_team_t parent, int start, int stride, int size) {
  shmem_team_t team = SHMEM_TEAM_WORLD;
  const int status = shmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team);
  CHECK_THAT(status != 0 && team == SHMEM_TEAM_INVALID, "triplet %d, %d, %d", start, stride, size);
}

void check_every_triplet(const Team& parent) {
  const int n = parent.size();
  const auto inside = [&](int rank) { return rank >= 0 && rank < n; };
  for (int start = -1; start <= n; start++) {
    for (int stride = -n; stride <= n; stride++) {
      for (int size = -1; size <= n + 1; size++) {
        if (size > 0 && inside(start) && inside(start + (size - 1) * stride) &&
            (stride != 0 || size == 1)) {
          shmem_team_destroy(strided(parent, start, stride, size).handle);
        } else {
          check_refused(parent.handle, start, stride, size);
        }
      }
    }
  }
  // In 32 bits, the last member of these would be PE 0.
  check_refused(parent.handle, 0, INT_MIN, 3);
  check_refused(parent.handle, 0, 1 << 16, (1 << 16) + 1);
  shmem_team_destroy(strided(parent, n - 1, INT_MAX, 1).handle);
}

int contexts_of(shmem_team_t team) {
  shmem_team_config_t config{.num_contexts = -1};
  CHECK(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config) == 0);
  return config.num_contexts;
}

void check_2d(const Team& parent) {
  const int n = parent.size();
  const int rank = parent.rank_of(me());
  for (int xrange : {1, 2, 3, n, n + 1, INT_MAX}) {
    Team row;
    Team column;
    for (int i = 0; i < n; i++) {
      if (i / xrange == rank / xrange) row.pes.push_back(parent.pes[i]);
      if (i % xrange == rank % xrange) column.pes.push_back(parent.pes[i]);
    }
    // Each column may have a configuration of its own.
    const shmem_team_config_t x{.num_contexts = 1};
    const shmem_team_config_t y{.num_contexts = 2 + rank % xrange};
    CHECK(shmem_team_split_2d(parent.handle, xrange, &x, SHMEM_TEAM_NUM_CONTEXTS, &row.handle, &y,
                              SHMEM_TEAM_NUM_CONTEXTS, &column.handle) == 0);
    check_team(row, parent);
    check_team(column, parent);
    check_translation(row, column);
    CHECK(contexts_of(row.handle) == x.num_contexts &&
          contexts_of(column.handle) == y.num_contexts);
    shmem_team_destroy(row.handle);
    shmem_team_destroy(column.handle);
  }
}

// Reversed and thinned in turn. A team outlives its parent.
void check_nested(const Team& parent, bool reverse) {
  const int n = parent.size();
  const Team child = reverse ? strided(parent, n - 1, -1, n) : strided(parent, 0, 2, (n + 1) / 2);
  if (parent.handle != SHMEM_TEAM_WORLD) shmem_team_destroy(parent.handle);
  if (child.handle == SHMEM_TEAM_INVALID) return;
  check_2d(child);
  if (child.size() > 1) {
    check_nested(child, !reverse);
  } else {
    shmem_team_destroy(child.handle);
  }
}

void check_configuration() {
  const shmem_team_config_t asked{.num_contexts = 5};
  for (long mask : {0L, SHMEM_TEAM_NUM_CONTEXTS}) {
    shmem_team_t team = SHMEM_TEAM_INVALID;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes(), &asked, mask, &team) == 0);
    CHECK(contexts_of(team) == (mask ? 5 : 0));
    shmem_team_config_t untouched{.num_contexts = 77};
    CHECK(shmem_team_get_config(team, 0, &untouched) == 0 && untouched.num_contexts == 77);
    CHECK(shmem_team_get_config(team, 0, nullptr) == 0);
    shmem_team_destroy(team);
  }
}

void check_invalid_handles() {
  shmem_team_t x = SHMEM_TEAM_WORLD;
  shmem_team_t y = SHMEM_TEAM_WORLD;
  shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
  shmem_team_config_t config{};
  check_refused(SHMEM_TEAM_INVALID, 0, 1, 1);
  CHECK(shmem_team_split_2d(SHMEM_TEAM_INVALID, 1, nullptr, 0, &x, nullptr, 0, &y) != 0);
  CHECK(x == SHMEM_TEAM_INVALID && y == SHMEM_TEAM_INVALID);
  CHECK(shmem_team_get_config(SHMEM_TEAM_INVALID, SHMEM_TEAM_NUM_CONTEXTS, &config) != 0);
  CHECK(shmem_team_translate_pe(SHMEM_TEAM_INVALID, 0, SHMEM_TEAM_WORLD) == -1);
  CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, SHMEM_TEAM_INVALID) == -1);
  CHECK(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &ctx) != 0 && ctx == SHMEM_CTX_INVALID);
  CHECK(shmem_ctx_get_team(SHMEM_CTX_DEFAULT, &x) == 0 && x == SHMEM_TEAM_WORLD);
  CHECK(shmem_ctx_get_team(SHMEM_CTX_INVALID, &x) != 0 && x == SHMEM_TEAM_INVALID);
  CHECK(shmem_ctx_create(0, &ctx) == 0 && shmem_ctx_get_team(ctx, &y) == 0 &&
        y == SHMEM_TEAM_WORLD);
  shmem_ctx_destroy(ctx);
}

// Every step makes a team of a random range of PEs, so the PEs hold different numbers of teams.
class RandomTeams {
 public:
  Team make() {
    const int start = random_.pick(n_pes());
    const int size = 1 + random_.pick(n_pes() - start);
    Team team{split(SHMEM_TEAM_WORLD, start, 1, size), {}};
    for (int i = 0; i < size; i++) team.pes.push_back(start + i);
    return team;
  }

  void use(const Team& team) {
    static long sum;
    stamp_++;
    if (team.handle == SHMEM_TEAM_INVALID) return;
    long wanted = 0;
    for (int pe : team.pes) wanted += stamp_ * (pe + 1);
    sum = stamp_ * (me() + 1);
    shmem_team_sync(team.handle);
    shmem_long_sum_reduce(team.handle, &sum, &sum, 1);
    CHECK_THAT(sum == wanted, "step %ld", stamp_);
  }

  Team& any_of(std::vector<Team>& teams) { return teams[random_.below(teams.size())]; }

 private:
  Random random_{1};
  long stamp_ = 0;
};

void check_many_at_once() {
  RandomTeams teams;
  std::vector<Team> live(2000, world());
  for (Team& team : live) team.handle = split(SHMEM_TEAM_WORLD, 0, 1, n_pes());
  for (const Team& team : live) teams.use(team);
  for (const Team& team : live) shmem_team_destroy(team.handle);
}

// A new team must not see what a destroyed one left behind.
void check_churn() {
  RandomTeams teams;
  std::vector<Team> live(8);
  for (int round = 0; round < 1500; round++) {
    Team& team = teams.any_of(live);
    shmem_team_destroy(team.handle);
    team = teams.make();
    teams.use(team);
    teams.use(teams.any_of(live));
  }
  // The rest are left to shmem_finalize.
}

}  // namespace

int main() {
  shmem_init();
  static int somewhere;
  Team shared{SHMEM_TEAM_SHARED, world().pes};
  std::erase_if(shared.pes, [](int pe) { return shmem_ptr(&somewhere, pe) == nullptr; });
  check_team(world(), world());
  check_team(shared, world());
  check_every_triplet(world());
  check_every_triplet(strided(shared, shared.size() - 1, -1, shared.size()));
  check_2d(world());
  check_nested(world(), true);
  check_configuration();
  check_invalid_handles();
  check_many_at_once();
  check_churn();
  shmem_finalize();
  return checks_done();
}
