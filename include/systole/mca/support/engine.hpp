// The network engine: rma, atomic and channel modules over any network that can send a message.
//
// The engine aggregates small operations, carries out puts, gets and atomics on the target's CPU,
// restores order, matches packets, bounds buffers, checks what arrives, and watches for lost hosts.
// A component supplies the three classes Adapter, Worker and Connection, defines open_adapter, and
// links libsystole-engine.a. Their functions may throw, which ends the job with the text.
#pragma once

#include <systole/mca/atomic.h>
#include <systole/mca/boot.h>

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <systole/mca/support/services.hpp>

namespace systole::engine {

// The most that the engine passes to Connection::send, or as the head of send_large.
constexpr size_t kLargestMessage = 62 << 10;
constexpr size_t kLargestEagerPacket = 60 << 10;
constexpr size_t kMostWorkers = 64;
constexpr size_t kUsualKeyGrain = 2 << 20;

using support::Pinned;

inline const systole_boot_module_t& boot() {
  return *static_cast<const systole_boot_module_t*>(support::services->table("boot", 0));
}

// Whether the job's rma module for a PE maps its memory.
inline bool is_mapped(int pe) {
  return systole_rma_maps(
             static_cast<const systole_rma_module_t*>(support::services->table("rma", pe)), pe) !=
         0;
}

// ---- What the engine gives an adapter. Use them only inside a call from the engine. ----

// A transfer that the engine has asked for. Its buffers are the adapter's until `finish`.
class Operation : Pinned {
 public:
  // Once, perhaps inside the call that starts it. `error` is why it failed, if it did.
  virtual void finish(const char* error = nullptr) = 0;

 protected:
  ~Operation() = default;
};

// Where a worker delivers messages, whole and in any order. A message tells who sent it.
class Inbox : Pinned {
 public:
  // For a head, `ticket` is whatever Worker::fetch needs in order to get its body.
  virtual void arrive(std::string_view message, void* ticket = nullptr) = 0;

 protected:
  ~Inbox() = default;
};

// The engine's end of a connection.
class Peer : Pinned {
 public:
  // The connection has failed. One that never got through is replaced; else the job ends. A
  // connection that has been destroyed must not call it.
  virtual void lose(std::string_view why) = 0;

 protected:
  ~Peer() = default;
};

// An atomic operation on a word of 4 or 8 bytes.
struct Amo {
  systole_atomic_op_t op;
  size_t size;
  uint64_t value = 0;
  uint64_t expected = 0;
};

// A peer's registered range, in the form that a connection needs.
class Key : Pinned {
 public:
  virtual ~Key() = default;
};

// Where a native operation goes. With Traits::key_grain, also the key of the registered range that
// holds all of it, and its offset in that range.
struct Target {
  systole_mca_remote_t place;
  const Key* key = nullptr;
  size_t offset = 0;
};

// ---- What an adapter supplies. One thread at a time calls a worker and its connections. ----

class Connection : Pinned {
 public:
  virtual ~Connection() = default;

  // Neither blocks. They finish when the buffers may be reused, and must not read a body after its
  // fetch has finished.
  virtual void send(std::string_view message, Operation& operation) = 0;
  // The head arrives like a message. The body waits for Worker::fetch, and need not be copied.
  virtual void send_large(std::string_view head, std::string_view body, Operation& operation) = 0;

  // The rest is only for an adapter that chooses native operations, which name writable memory.
  // With an operation, each finishes when the source may be reused or the result is there.
  // Without, its buffers stay until a flush that starts after it finishes.

  virtual void put(const Target& /*dest*/, std::string_view /*data*/, Operation*) {}
  virtual void get(std::span<char> /*dest*/, const Target& /*source*/, Operation*) {}
  // `result` is null if it is not wanted. False, with nothing done, has the engine use a loop of
  // compare-and-swap instead; that operation itself must not be refused.
  virtual bool atomic(const Target& /*word*/, const Amo&, void* /*result*/, Operation*) {
    return false;
  }
  // Finishes when all the native operations before it are complete at the target's network card.
  virtual void flush(Operation& operation) { operation.finish(); }
  // The next operation must not overtake those that were flushed, on the way from the card to
  // memory. PCIe's relaxed ordering would let it.
  virtual void fence() {}
  // Takes what the peer's Worker::expose returned. Keys are destroyed before their connection.
  virtual std::unique_ptr<Key> unpack(std::string_view /*packed*/) { return nullptr; }
};

// A network endpoint with its own progress. Its connections are destroyed before it.
class Worker : Pinned {
 public:
  static constexpr int kNoDescriptor = -1;
  static constexpr int kBusy = -2;

  virtual ~Worker() = default;

  // What other workers connect to. Empty, on all PEs, if a PE's number is enough.
  virtual std::string address() const = 0;
  // It does not block. It may be to this very worker, and come inside Inbox::arrive.
  virtual std::unique_ptr<Connection> connect(int pe, std::string_view address, Peer& peer) = 0;
  // Receives a body. Unless Traits::bodies_can_wait, those of one connection are fetched in the
  // order sent: inside Inbox::arrive, if all that was sent before has arrived and been fetched.
  virtual void fetch(int pe, void* ticket, std::span<char> dest, Operation& operation) = 0;
  // In place of fetch, at the end of the job.
  virtual void discard(void* /*ticket*/) {}

  // With Traits::key_grain, and only of the first worker. Registers part of a segment for native
  // operations until the worker goes, and returns at most kLargestEagerPacket bytes for `unpack`.
  virtual std::string expose(std::span<char> /*range*/) { return {}; }

  // Delivers messages and finishes operations, without blocking. Whether anything moved.
  virtual bool poll() = 0;
  // A descriptor that becomes readable when there is more to poll for, or one of the constants.
  virtual int arm() { return kNoDescriptor; }
};

// The first worker serves peers. One for heartbeats has connections to itself, so that no amount
// of data holds them up. Others belong to private contexts.
enum class Purpose { kFirst, kHeartbeats, kContext };

// What a transport runs over, which matters on a host that has a fabric device.
enum class Medium {
  kBest,      // the fabric, or it cannot tell
  kTcp,       // its priority falls by kTcpPenalty; if it wins all the same, the job is warned
  kChosenTcp  // by the user's settings: only the warning
};
constexpr int kTcpPenalty = 15;

struct Traits {
  size_t zero_copy = 128 << 10;              // puts and gets from this size on travel as bodies
  size_t eager_limit = kLargestEagerPacket;  // packets up to this size go ahead of their receive
  size_t window = 1 << 20;                   // while the receiver holds no more than this of them
  size_t workers = 0;                        // for contexts, at most
  // A body that is not fetched costs its receiver nothing, and holds nothing up. That saves large
  // packets a round trip.
  bool bodies_can_wait = false;
  // The network's library registers buffers, and may fail on memory that cannot be written. The
  // engine copies such sources.
  bool registers_buffers = false;

  // Native operations need keys if this is not 0. Memory is registered in multiples of it.
  size_t key_grain = 0;
  size_t largest_native = SIZE_MAX;
  size_t aggregate = 0;  // in a long run, puts up to this size go as messages all the same
  bool flush_blocks = false;
  bool has_native_updates = true;  // Connection::atomic never refuses a set or add without a result

  bool allows_thread = true;  // the progress thread may call the adapter
  bool thread_serves = true;  // and does so for more than heartbeats
  // Between the thread's looks at a PE that is communicating, and its polls without a descriptor.
  std::chrono::microseconds delay{500};
  bool watches_own_host = false;  // a job on one host has heartbeats too
  Medium medium = Medium::kBest;
};

// It lives from the first module's query to the last one's finalize.
class Adapter : Pinned {
 public:
  virtual ~Adapter() = default;

  // Collective, when the first module is enabled. Until then it must open no socket.
  virtual void start() {}
  // The first call may come before `start`; the last, after it, counts.
  virtual Traits traits() const { return {}; }
  // Null, for a context, if there can be no more.
  virtual std::unique_ptr<Worker> make_worker(Inbox& inbox, Purpose purpose) = 0;

  // Collective, as that module is enabled. Whether puts and gets are native.
  virtual bool enable_rma() { return false; }
  // Asked after that, if at all, and perhaps before `start`.
  virtual bool wants_native_atomics() const { return false; }
  // Collective. It must throw unless all PEs gave the same answer.
  virtual void enable_atomics() {}
};

// The component defines this. An exception makes it decline, with that text.
std::unique_ptr<Adapter> open_adapter();

// ---- What the component exports ----

enum class Framework { kRma, kAtomic, kChannel };

// For mca_FRAMEWORK_NAME_component, or with deferred.hpp for mca_impl_FRAMEWORK.
systole_mca_component_t component(Framework framework, const char* help = nullptr, int priority = 0,
                                  const systole_mca_param_t* params = nullptr);

// For the component's other modules, after they have sent data past the engine on a route that it
// shares. The PE then waits for a round trip to `pe` before it counts as gone.
void expect_receipt(int pe);

}  // namespace systole::engine
