// coll/mpi: MPI's nonblocking collectives, on a communicator for each team.
#include <map>
#include <mutex>
#include <unordered_map>

#include "collective.hpp"
#include "mailbox.hpp"
#include "session.hpp"

namespace mpi {
namespace {

int slot = 0;

struct Team {
  Comm comm;
  uint64_t dispatched = 0;            // the tag of the last request
  std::map<int, uint64_t> last_tags;  // the same of PEs that have left; kUnknown while asking
  std::list<Collective> running;
};

Team& team_of(const systole_coll_team_t* view) { return *static_cast<Team*>(view->state[slot]); }

class Coll {
 public:
  void create(systole_coll_team_t& view) {
    // The tag tells apart the teams that several threads make at once.
    const auto tag = static_cast<int>(view.id % tags_);
    meet(view, tag);
    auto* team = new Team{.comm = communicator_for(view, tag)};
    view.state[slot] = team;
    const std::scoped_lock guard(mutex_);
    teams_[view.id] = team;
  }

  void destroy(const systole_coll_team_t& view) {
    const std::unique_ptr<Team> team(&team_of(&view));
    const std::scoped_lock guard(mutex_);
    teams_.erase(view.id);
    std::erase(busy_, team.get());
  }

  void dispatch(systole_coll_request_t& request) {
    Team& team = team_of(request.team);
    const std::scoped_lock guard(mutex_);
    team.dispatched = request.tag;
    if (team.running.empty()) busy_.push_back(&team);
    team.running.emplace_back(request, team.comm, reductions_);
  }

  // Asked about a PE that has left. MPI does not say whom a collective waits for, so the PE is
  // asked whether it took part.
  bool awaits(const systole_coll_request_t& request, int pe) {
    Team& team = team_of(request.team);
    const std::scoped_lock guard(mutex_);
    const auto [entry, is_new] = team.last_tags.try_emplace(pe, kUnknown);
    if (is_new) questions_.send(pe, {request.team->id});
    return entry->second < request.tag;
  }

  bool is_settled() {
    const std::scoped_lock guard(mutex_);
    return std::ranges::none_of(busy_, [](const Team* team) {
      return std::ranges::any_of(team->running, &Collective::may_be_moving);
    });
  }

  bool advance() {
    const std::unique_lock guard(mutex_, std::try_to_lock);
    if (!guard) return false;
    bool moved = false;
    size_t bytes = 0;
    std::erase_if(busy_, [&](Team* team) {
      moved |= team->running.remove_if([](Collective& it) { return it.finish(); }) != 0;
      for (const Collective& it : team->running) bytes += it.bytes_in_all;
      return team->running.empty();
    });
    if (!moved && !busy_.empty()) keep_polling(bytes, idle_polls_);
    if (++polls_ % kPollsBetweenLooks == 0) read_questions();
    return moved;
  }

 private:
  static constexpr uint64_t kUnknown = UINT64_MAX;
  static constexpr unsigned kPollsBetweenLooks = 64;

  // Making a communicator blocks without serving peers, and a member may need this PE's service
  // before it can come. So they first pass a dissemination barrier, which does serve them.
  void meet(const systole_coll_team_t& view, int tag) {
    for (int64_t distance = 1; distance < view.size; distance *= 2) {
      const auto member = [&](int64_t rank) {
        return systole_coll_team_pe(&view, static_cast<int>(rank % view.size));
      };
      const int to = member(view.rank + distance);
      const int from = member(view.rank - distance + view.size);
      MPI_Request send = MPI_REQUEST_NULL;
      MPI_Request receive = MPI_REQUEST_NULL;
      check(PMPI_Isend(nullptr, 0, MPI_BYTE, to, tag, meetings_, &send), "send to", to);
      check(PMPI_Irecv(nullptr, 0, MPI_BYTE, from, tag, meetings_, &receive), "receive from", from);
      wait_until("making a team",
                 [&] { return test(receive, "receive from", from) && test(send, "send to", to); });
    }
  }

  Comm communicator_for(const systole_coll_team_t& view, int tag) {
    std::vector<int> members;
    members.reserve(static_cast<size_t>(view.size));
    for (int rank = 0; rank < view.size; ++rank)
      members.push_back(systole_coll_team_pe(&view, rank));
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm made = MPI_COMM_NULL;
    check(PMPI_Comm_group(parent_, &all), "list the job's members");
    check(PMPI_Group_incl(all, view.size, members.data(), &group), "list a team's members");
    check(PMPI_Comm_create_group(parent_, group, tag, &made), "make a communicator for a team");
    PMPI_Group_free(&group);
    PMPI_Group_free(&all);
    return Comm(made);
  }

  // A question is a team's id, and an answer that and the last tag.
  void read_questions() {
    while (const auto letter = questions_.receive()) {
      const auto found = teams_.find(letter->words.at(0));
      if (found == teams_.end()) continue;
      if (letter->words.size() > 1) {
        found->second->last_tags[letter->sender] = letter->words[1];
      } else {
        questions_.send(letter->sender, {found->first, found->second->dispatched});
      }
    }
  }

  const std::shared_ptr<const Session> session_ = Session::share();
  Comm parent_ = Comm::duplicate(session_->comm);
  Comm meetings_ = Comm::duplicate(session_->comm);
  std::mutex mutex_;
  Mailbox questions_{session_->comm};
  unsigned polls_ = 0;
  unsigned idle_polls_ = 0;
  const uint64_t tags_ = static_cast<uint64_t>(largest_tag());
  Reductions reductions_;
  std::unordered_map<uint64_t, Team*> teams_;
  std::vector<Team*> busy_;
};

Coll* coll = nullptr;

const char* enable() {
  coll = new Coll;
  return nullptr;
}

constexpr systole_coll_module_t kModule = {
    .base = {.version = SYSTOLE_COLL_VERSION,
             .enable = enable,
             .progress = [] { return coll->advance() ? 1 : 0; }},
    .properties =
        [](const systole_coll_team_t*, systole_coll_properties_t* properties) {
          *properties = {"mpi", (uint64_t{1} << SYSTOLE_COLL_N_OPS) - 1, SIZE_MAX};
        },
    .dispatch = [](systole_coll_request_t* request) { coll->dispatch(*request); },
    .awaits = [](systole_coll_request_t* request,
                 int pe) { return coll->awaits(*request, pe) ? 1 : 0; },
    .team_create = [](systole_coll_team_t* view) { coll->create(*view); },
    .team_destroy = [](systole_coll_team_t* view, int /*last*/) { coll->destroy(*view); }};

const char* init(const systole_mca_services_t* given, int own_slot) {
  slot = own_slot;
  return keep_services(given, own_slot);
}

}  // namespace

MPI_COMPONENT(coll) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                       .init = init,
                       .query = offer<kModule>,
                       .finalize = [] { delete std::exchange(coll, nullptr); },
                       .settled = [] { return coll->is_settled() ? 1 : 0; }};

}  // namespace mpi
