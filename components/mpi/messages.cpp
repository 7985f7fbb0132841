#include "messages.hpp"

#include <cstring>

namespace mpi {
namespace {

// What a blocking call waits for.
class Answer {
 public:
  // Release and acquire: the progress thread may have written the result.
  static void give(void* answer) {
    static_cast<Answer*>(answer)->given_.store(true, std::memory_order_release);
  }
  bool is_given() const { return given_.load(std::memory_order_acquire); }

  uint64_t value = 0;

 private:
  std::atomic<bool> given_ = false;
};

// A target answers even from shmem_finalize, so unlike others this wait can always end.
template <class Done>
void wait_for_target(Engine& engine, Done done) {
  struct State {
    Engine& engine;
    Done& done;
    unsigned polls = 0;
    Clock::time_point next_sign_of_life{};
  } state{engine, done};
  const systole_mca_wait_t wait{
      .function = "a remote access over MPI", .argument = &state, .poll = [](void* argument) {
        State& it = *static_cast<State*>(argument);
        bool moved = it.engine.poll();
        if (it.done()) return SYSTOLE_MCA_DONE;
        if (++it.polls % 16 == 0 && Clock::now() > it.next_sign_of_life) {
          it.next_sign_of_life = Clock::now() + kSignOfLife;
          moved = true;
        }
        return moved ? SYSTOLE_MCA_MOVED : SYSTOLE_MCA_IDLE;
      }};
  services->wait(&wait);
}

Record record_for(uint8_t kind, systole_mca_remote_t place) {
  return {
      .service = Service::kAccess, .kind = kind, .segment = place.segment, .place = place.offset};
}

// The payload of a get, or of an atomic.
struct Order {
  uint64_t dest;      // the origin's address for the result, or 0 for none
  uint64_t argument;  // a get's size, or what a compare-and-swap expects
};

Record record_for(uint8_t kind, systole_mca_remote_t word, const Amo& amo) {
  Record record = record_for(kind, word);
  record.operation = amo.operation;
  record.width = static_cast<uint8_t>(amo.size);
  record.value = amo.value;
  return record;
}

}  // namespace

Messages::Messages() : lock_(wire_->engine->lock) {
  {
    const std::scoped_lock guard(lock_);
    wire_->listen(Service::kAccess, this);
  }
  engine().session->barrier();
}

Messages::~Messages() {
  const std::scoped_lock guard(lock_);
  wire_->listen(Service::kAccess, nullptr);
}

// ---- The origin ----

// An operation that quiet has to complete.
void Messages::issue(int pe, const Record& record, const void* payload, Completion sent) {
  std::unique_lock guard(lock_);
  wire_->post(pe, record, payload, sent);
  unconfirmed_[pe].last = ++issued_;
  any_unconfirmed_.store(true, std::memory_order_relaxed);  // it only sends quiet to the lock
  // Without the thread nothing would send it if the program made no further call.
  if (!engine().has_thread()) wire_->flush(pe);
  if (!wire_->is_congested(pe)) return;
  guard.unlock();
  wait_for_target(engine(), [&] {
    const std::scoped_lock inside(lock_);
    return !wire_->is_congested(pe);
  });
}

// An operation whose caller waits for the reply.
void Messages::request(int pe, const Record& record, const void* payload) {
  const std::scoped_lock guard(lock_);
  wire_->post(pe, record, payload);
  wire_->flush(pe);
}

void Messages::put(systole_mca_remote_t dest, const void* source, size_t bytes, bool blocking) {
  Record record = record_for(kPut, dest);
  record.bytes = bytes;
  if (!blocking || !Wire::is_large(bytes)) {
    issue(dest.pe, record, source);
    return;
  }
  Answer sent;
  issue(dest.pe, record, source, {Answer::give, &sent});
  wait_for_target(engine(), [&] { return sent.is_given(); });
}

void Messages::get(void* dest, systole_mca_remote_t source, size_t bytes, bool blocking) {
  const Order order{to_token(dest), bytes};
  Record record = record_for(kGet, source);
  record.bytes = sizeof order;
  if (!blocking) {
    issue(source.pe, record, &order);
    return;
  }
  Answer answer;
  record.token = to_token(&answer);
  request(source.pe, record, &order);
  wait_for_target(engine(), [&] { return answer.is_given(); });
}

void Messages::update(systole_mca_remote_t word, const Amo& amo) {
  issue(word.pe, record_for(kAtomic, word, amo), nullptr);
}

uint64_t Messages::fetch(systole_mca_remote_t word, const Amo& amo) {
  Answer answer;
  const Order order{to_token(&answer.value), amo.expected};
  Record record = record_for(kAtomic, word, amo);
  record.bytes = sizeof order;
  record.token = to_token(&answer);
  request(word.pe, record, &order);
  wait_for_target(engine(), [&] { return answer.is_given(); });
  return answer.value;
}

Messages::Goal Messages::ask(int pe) {
  Account& account = unconfirmed_.at(pe);
  if (account.asked != account.last) {
    account.asked = account.last;
    wire_->post(pe, {.service = Service::kAccess, .kind = kAsk, .value = account.last});
    wire_->flush(pe);
  }
  return {pe, account.last};
}

void Messages::await(std::vector<Goal>& goals) {
  if (goals.empty()) return;
  wait_for_target(engine(), [&] {
    const std::scoped_lock guard(lock_);
    // An account that was opened after the goal was set has yet to be asked about anything older.
    const auto is_met = [&](const Goal& goal) {
      const auto found = unconfirmed_.find(goal.pe);
      return found == unconfirmed_.end() || found->second.asked < goal.number ||
             found->second.confirmed >= goal.number;
    };
    while (!goals.empty() && is_met(goals.back())) goals.pop_back();
    return goals.empty();
  });
}

// ---- The target ----

void Messages::handle(const Wire::Arrival& arrival) {
  const Record& record = arrival.record;
  const auto target = [&] { return local_address({arrival.pe, record.segment, record.place}); };
  const auto order = [&] {
    Order found{};
    if (record.bytes != 0) std::memcpy(&found, arrival.payload, sizeof found);
    return found;
  };
  const auto reply = [&](const void* data, size_t bytes) {
    wire_->post(arrival.pe,
                {.service = Service::kAccess,
                 .kind = kReply,
                 .bytes = bytes,
                 .place = order().dest,
                 .token = record.token},
                data);
  };
  switch (record.kind) {
    case kPut: wire_->land(arrival, target()); break;
    case kGet: reply(target(), order().argument); break;
    case kAtomic: {
      const Amo amo{static_cast<Amo::Operation>(record.operation), record.width, record.value,
                    order().argument};
      const uint64_t old = amo.apply(target());
      if (record.token != 0) reply(&old, sizeof old);
      break;
    }
    case kReply:
      wire_->land(arrival, from_token(record.place),
                  {record.token != 0 ? Answer::give : nullptr, from_token(record.token)});
      break;
    case kAsk:
      // Whatever the origin does next must find the updates, by any path.
      std::atomic_thread_fence(std::memory_order_seq_cst);
      wire_->post(arrival.pe,
                  {.service = Service::kAccess, .kind = kConfirm, .value = record.value});
      break;
    default: {
      Account& account = unconfirmed_.at(arrival.pe);
      account.confirmed = record.value;
      if (account.confirmed == account.last) unconfirmed_.erase(arrival.pe);
      // Release: a quiet that finds nothing to wait for then sees the data of finished gets.
      any_unconfirmed_.store(!unconfirmed_.empty(), std::memory_order_release);
    }
  }
}

}  // namespace mpi
