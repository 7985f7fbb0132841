#include "runtime/handles/teams.hpp"

#include <algorithm>

#include "framework/diag/messages.hpp"

int systole_team::rank_of(int pe) const {
  if (view.members == nullptr)
    return systole::Triplet{view.start, view.stride, view.size}.index_of(pe);
  const auto found = std::ranges::find(members, pe);
  return found == members.end() ? -1 : static_cast<int>(found - members.begin());
}

uint64_t systole_team::agree_on(const systole::CollectiveCall& call) const {
  if (check) check->agree(call.function, call.arguments());
  return router->log.add(call);
}

namespace systole {
namespace {

enum Origin : uint64_t { kWorld = 1, kShared, kActiveSet };

// A team's id is a hash of how it came to be, so its members agree on it without a message, even
// while other threads split other teams. The mixer is the finalizer of SplitMix64.
uint64_t derive_id(uint64_t id, std::initializer_list<uint64_t> steps) {
  for (const uint64_t step : steps) {
    id += 0x9e3779b97f4a7c15 * (step + 1);
    id = (id ^ id >> 30U) * 0xbf58476d1ce4e5b9;
    id = (id ^ id >> 27U) * 0x94d049bb133111eb;
    id ^= id >> 31U;
  }
  return id;
}

}  // namespace

bool Triplet::fits_in(int ranks) const {
  const int64_t last = start + (int64_t{size} - 1) * stride;
  return size > 0 && (stride != 0 || size == 1) && start >= 0 && start < ranks && last >= 0 &&
         last < ranks;
}

int Triplet::index_of(int rank) const {
  if (size == 1) return rank == start ? 0 : -1;
  const int index = (rank - start) / stride;
  return index >= 0 && index < size && start + index * stride == rank ? index : -1;
}

Teams::Teams(const Stack& coll, const Progress& progress, const Devices& devices, size_t slots,
             int pe, int n_pes, std::vector<int> shared, Hooks hooks)
    : coll_(coll),
      progress_(progress),
      devices_(devices),
      slots_(slots),
      hooks_(std::move(hooks)),
      world_(&create({.id = derive_id(0, {kWorld}), .size = n_pes, .rank = pe, .stride = 1})) {
  const systole_coll_team_t view{
      .id = derive_id(0, {kShared}),
      .size = static_cast<int>(shared.size()),
      .rank = static_cast<int>(std::ranges::find(shared, pe) - shared.begin()),
      .start = shared.front(),
      .stride = 1};
  if (shared.back() - shared.front() + 1 == view.size) shared.clear();
  shared_ = &create(view, std::move(shared));
  world_->handle = SHMEM_TEAM_WORLD;
  shared_->handle = SHMEM_TEAM_SHARED;
  world_->router->name = "SHMEM_TEAM_WORLD";
  shared_->router->name = "SHMEM_TEAM_SHARED";
}

Teams::~Teams() {
  for (auto team = pool_.all().rbegin(); team != pool_.all().rend(); ++team) {
    if (team->router) team->router->close(true);
  }
}

Team& Teams::create(systole_coll_team_t view, std::vector<int> members) {
  Team& team = pool_.take();
  team.members = std::move(members);
  team.state.assign(slots_, nullptr);
  team.view = view;
  team.view.members = team.members.empty() ? nullptr : team.members.data();
  team.view.state = team.state.data();
  team.handle = &team;
  team.config = {};
  team.splits = 0;
  team.mail = {};
  team.on_streams = {};
  team.router = std::make_unique<Router>(coll_, progress_, devices_, team.view);
  hooks_.created(team);
  return team;
}

Team& Teams::get_other(const char* function, shmem_team_t handle) const {
  if (handle == SHMEM_TEAM_SHARED) return *shared_;
  if (handle == SHMEM_TEAM_INVALID) fail(function, "the team is SHMEM_TEAM_INVALID");
  if (reinterpret_cast<uintptr_t>(handle) < kFirstObjectHandle || handle->handle != handle) {
    fail(function, "team ", handle, " has been destroyed, or was never created");
  }
  return *handle;
}

Team* Teams::split(Team& parent, Triplet ranks) {
  // Members that disagree on the split then never meet, and their waits bring that to light.
  const uint64_t id = derive_id(parent.view.id, {++parent.splits, parent.split_signature});
  const int rank = ranks.index_of(parent.view.rank);
  if (rank < 0) return nullptr;
  std::vector<int> members;
  for (int i = 0; parent.view.members != nullptr && i < ranks.size; ++i) {
    members.push_back(parent.pe_of(ranks.start + i * ranks.stride));
  }
  return &create({.id = id,
                  .size = ranks.size,
                  .rank = rank,
                  .start = parent.pe_of(ranks.start),
                  .stride = ranks.size == 1 ? 1 : parent.view.stride * ranks.stride},
                 std::move(members));
}

void Teams::destroy(Team& team) {
  hooks_.destroying(team);
  team.router->close(false);
  team.router.reset();
  team.handle = SHMEM_TEAM_INVALID;
  pool_.give(team);
}

Team& Teams::active_set(Triplet pes, uint64_t key) {
  std::unique_lock lock(active_mutex_);
  Team*& team = active_[{pes, key}];
  lock.unlock();  // creation blocks, and only this thread may use this key
  if (team == nullptr) {
    const auto number = [](int value) { return static_cast<uint64_t>(value); };
    team = &create({.id = derive_id(0, {kActiveSet, number(pes.start), number(pes.stride),
                                        number(pes.size), key}),
                    .size = pes.size,
                    .rank = pes.index_of(world_->view.rank),
                    .start = pes.start,
                    .stride = pes.stride});
  }
  return *team;
}

}  // namespace systole
