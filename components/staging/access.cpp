// rma/cuda and atomic/cuda: the symmetric heap in device memory, and device memory as the caller's
// own buffer.
//
// A PE that can map the target's memory works on it with its own streams. Any other sends the
// owner a command, which the owner's progress calls carry out. Every atomic is a kernel on one or
// the other's stream, so all on a word share one domain.
#include <systole/mca/atomic.h>

#include <algorithm>
#include <deque>
#include <set>

#include "common.hpp"

STAGING_EXPORT STAGING_COMPONENT(rma);

namespace staging {
namespace {

constexpr const char* kAccessing = "a put, get or atomic on device memory";
// What is pinned at a time for a transfer between a device and symmetric host memory.
constexpr size_t kStagedPiece = size_t{4} << 20U;

struct Command {
  enum Kind { kPut, kGet, kAtomic };

  Kind kind;
  systole_mca_remote_t place;
  systole_rma_blocks_t blocks;
  systole_device_atomic_t atomic;  // without its addresses
  uint64_t id;

  Rows dest(void* first) const { return {first, blocks.bytes, blocks.count, blocks.dest_pitch}; }
  Rows source(void* first) const {
    return {first, blocks.bytes, blocks.count, blocks.source_pitch};
  }
};

// Waits, with progress, for something that needs `pe` to act, or no PE in particular.
template <class Done>
void wait_on(int pe, const Done& done) {
  struct Waiting {
    int pe;
    const Done& done;
  } waiting{pe, done};
  const systole_mca_wait_t wait{
      .function = kAccessing,
      .argument = &waiting,
      .poll =
          [](void* it) {
            const bool moved = services->progress() != 0;
            if (static_cast<Waiting*>(it)->done()) return SYSTOLE_MCA_DONE;
            return moved ? SYSTOLE_MCA_MOVED : SYSTOLE_MCA_IDLE;
          },
      .awaits = [](void* it, int other) { return static_cast<Waiting*>(it)->pe == other ? 1 : 0; }};
  services->wait(&wait);
}

class DeviceAccess {
 public:
  // `buffer` is the caller's: the source of a put, the dest of a get, or an atomic's old value.
  void run(Command command, void* buffer) { wait_for(begin(command, buffer)); }
  uint64_t begin(Command command, void* buffer);
  void quiet();
  // Between a device and symmetric host memory, which the modules below reach.
  void stage(systole_mca_ctx_t* ctx, const Command& command, void* buffer);
  bool advance();

 private:
  struct Listener {
    systole_channel_request_t request;
    Command command;
  };

  uint64_t launch(Task task, uint64_t id);
  Task tracked(Task task, uint64_t id);
  void wait_for(uint64_t id);
  Task reach(Command command, void* buffer);
  Task carry_out(Command command, void* target, void* buffer, CopyQueue& queue);
  Task ask_owner(Command command, void* buffer, CopyQueue& queue);
  Task copy_here(int device, void* dest, const void* source, systole_rma_blocks_t blocks);
  void listen(Listener& listener, int pe);
  Task serve(Listener& listener);

  CopyQueues queues_;
  Engine engine_;
  std::atomic<uint64_t> ids_ = 0;
  std::mutex unfinished_mutex_;
  std::set<uint64_t> unfinished_;
  std::atomic<bool> listening_ = false;
  std::deque<Listener> listeners_;
};

DeviceAccess* device_access = nullptr;
int access_users = 0;  // the two modules share the object

// ---- The caller's side ----

uint64_t DeviceAccess::launch(Task task, uint64_t id) {
  {
    const std::scoped_lock lock(unfinished_mutex_);
    unfinished_.insert(id);
  }
  engine_.start(tracked(std::move(task), id));
  return id;
}

Task DeviceAccess::tracked(Task task, uint64_t id) {
  co_await task;
  const std::scoped_lock lock(unfinished_mutex_);
  unfinished_.erase(id);
}

uint64_t DeviceAccess::begin(Command command, void* buffer) {
  command.id = ids_++;
  return launch(reach(command, buffer), command.id);
}

// An owner serves commands until all PEs have finalized, so these waits depend on no PE's leaving.
void DeviceAccess::wait_for(uint64_t id) {
  wait_on(-1, [&] {
    const std::scoped_lock lock(unfinished_mutex_);
    return !unfinished_.contains(id);
  });
}

void DeviceAccess::quiet() {
  // Not for what other threads start meanwhile.
  const auto done = [this, end = ids_.load()] {
    const std::scoped_lock lock(unfinished_mutex_);
    return unfinished_.empty() || *unfinished_.begin() >= end;
  };
  if (!done()) wait_on(-1, done);
}

Task DeviceAccess::reach(Command command, void* buffer) {
  const systole_device_segment_t& segment = *services->device_segment(command.place.segment);
  const int pe = command.place.pe;
  const int location = command.kind == Command::kAtomic ? -1 : devices().locate(buffer);
  const int device = location >= 0 ? location : segment.device;
  void* base = segment.base;
  if (pe != my_pe()) {
    int atomics = 0;
    base = on_this_host(pe) ? devices().map(device, &segment.handles[pe], &atomics) : nullptr;
    if (command.kind == Command::kAtomic && atomics == 0) base = nullptr;
  }
  if (base != nullptr) {
    co_await carry_out(command, advanced(base, command.place.offset), buffer, queues_[device]);
  } else {
    co_await ask_owner(command, buffer, queues_[device]);
  }
}

Task DeviceAccess::carry_out(Command command, void* target, void* buffer, CopyQueue& queue) {
  if (command.kind == Command::kPut) {
    co_await queue.copy(target, buffer, command.blocks);
  } else if (command.kind == Command::kGet) {
    co_await queue.copy(buffer, target, command.blocks);
  } else {
    const Buffer old(kAccessing, SYSTOLE_DEVICE_PINNED, sizeof(uint64_t));
    command.atomic.word = target;
    command.atomic.old = static_cast<uint64_t*>(old.data());
    devices().atomic(queue.stream(), &command.atomic);
    co_await queue.finish();
    *static_cast<uint64_t*>(buffer) = *command.atomic.old;
  }
}

Task DeviceAccess::ask_owner(Command command, void* buffer, CopyQueue& queue) {
  const int pe = command.place.pe;
  const Path back = path_to(kAccessing, pe, kFromOwner, command.id);
  Tasks all;
  if (command.kind == Command::kGet) {
    all.add(transfer(Packet::kReceive, back, command.dest(buffer), queue));
  } else {
    // The old value, or an acknowledgement that the data is there.
    all.add(transfer(Packet::kReceive, back, buffer,
                     command.kind == Command::kAtomic ? sizeof(uint64_t) : 0));
  }
  all.add(transfer(Packet::kSend, path_to(kAccessing, pe, kCommands, 0), &command, sizeof command));
  if (command.kind == Command::kPut) {
    all.add(transfer(Packet::kSend, path_to(kAccessing, pe, kToOwner, command.id),
                     command.source(buffer), queue));
  }
  co_await all;
}

Task DeviceAccess::copy_here(int device, void* dest, const void* source,
                             systole_rma_blocks_t blocks) {
  co_await queues_[device].copy(dest, source, blocks);
}

void DeviceAccess::stage(systole_mca_ctx_t* ctx, const Command& command, void* buffer) {
  const auto& below = *static_cast<const systole_rma_module_t*>(
      services->next(&STAGING_COMPONENT(rma), command.place.pe));
  const int device = devices().locate(buffer);
  const bool puts = command.kind == Command::kPut;
  const systole_rma_blocks_t& blocks = command.blocks;
  const ptrdiff_t near_pitch = puts ? blocks.source_pitch : blocks.dest_pitch;
  const auto far_pitch = static_cast<size_t>(puts ? blocks.dest_pitch : blocks.source_pitch);
  // As many whole rows as fit at a time, or a long row in parts.
  const size_t width = std::min(blocks.bytes, kStagedPiece);
  const size_t height = std::min(blocks.count, kStagedPiece / width);
  const Buffer pinned(kAccessing, SYSTOLE_DEVICE_PINNED, width * height);

  for (size_t row = 0; row < blocks.count; row += height) {
    for (size_t column = 0; column < blocks.bytes; column += width) {
      const size_t rows = std::min(height, blocks.count - row);
      const size_t bytes = std::min(width, blocks.bytes - column);
      const auto dense = static_cast<ptrdiff_t>(bytes);
      char* near = advanced(buffer, row * static_cast<size_t>(near_pitch) + column);
      if (puts)
        wait_for(launch(copy_here(device, pinned.data(), near, {bytes, rows, dense, near_pitch}),
                        ids_++));
      for (size_t i = 0; i < rows; ++i) {
        systole_mca_remote_t far = command.place;
        far.offset += (row + i) * far_pitch + column;
        char* staged = advanced(pinned.data(), i * bytes);
        puts ? below.put(ctx, far, staged, bytes) : below.get(ctx, staged, far, bytes);
      }
      if (!puts)
        wait_for(launch(copy_here(device, near, pinned.data(), {bytes, rows, near_pitch, dense}),
                        ids_++));
    }
  }
}

// ---- The owner's side ----

bool DeviceAccess::advance() {
  // Relaxed: the exchange picks one thread, and serve reads the segments by their own means.
  if (!listening_.load(std::memory_order_relaxed) &&
      __atomic_load_n(&services->job->device_segments, __ATOMIC_RELAXED) != 0 &&
      channel_takes_device_memory() && !listening_.exchange(true)) {
    for (int pe = 0; pe < services->job->n_pes; ++pe) {
      if (pe != my_pe()) listen(listeners_.emplace_back(), pe);
    }
  }
  return engine_.advance();
}

void DeviceAccess::listen(Listener& listener, int pe) {
  listener.request = {.peer = pe,
                      .context = kCommands,
                      .buffer = &listener.command,
                      .bytes = sizeof listener.command,
                      .function = kAccessing,
                      .callback =
                          [](systole_channel_request_t* request) {
                            device_access->engine_.post(
                                device_access->serve(*static_cast<Listener*>(request->user)));
                          },
                      .user = &listener};
  path_to(kAccessing, pe, kCommands, 0).channel->recv(&listener.request);
}

Task DeviceAccess::serve(Listener& listener) {
  const Command command = listener.command;
  const int pe = listener.request.peer;
  listen(listener, pe);
  // It exists: the allocation ended with a barrier.
  const systole_device_segment_t& segment = *services->device_segment(command.place.segment);
  char* target = advanced(segment.base, command.place.offset);
  CopyQueue& queue = queues_[segment.device];
  const Path back = path_to(kAccessing, pe, kFromOwner, command.id);
  if (command.kind == Command::kPut) {
    const Path in = path_to(kAccessing, pe, kToOwner, command.id);
    const Rows rows = command.dest(target);
    co_await transfer(Packet::kReceive, in, rows, queue);
    co_await transfer(Packet::kSend, back, nullptr, 0);
  } else if (command.kind == Command::kGet) {
    const Rows rows = command.source(target);
    co_await transfer(Packet::kSend, back, rows, queue);
  } else {
    uint64_t old = 0;
    co_await carry_out(command, target, &old, queue);
    co_await transfer(Packet::kSend, back, &old, sizeof old);
  }
}

// ---- The modules ----

enum class Returns { kWhenComplete, kAtOnce };

template <Returns kReturns>
void move(systole_mca_ctx_t* ctx, const Command& command, const void* buffer) {
  if (command.place.segment < SYSTOLE_DEVICE_SEGMENTS) {
    device_access->stage(ctx, command, const_cast<void*>(buffer));
  } else if (kReturns == Returns::kAtOnce) {
    device_access->begin(command, const_cast<void*>(buffer));
  } else {
    device_access->run(command, const_cast<void*>(buffer));
  }
}

template <Returns kReturns>
void put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source, size_t bytes) {
  move<kReturns>(ctx, {Command::kPut, dest, {bytes, 1}}, source);
}

template <Returns kReturns>
void get(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes) {
  move<kReturns>(ctx, {Command::kGet, source, {bytes, 1}}, dest);
}

uint64_t update(systole_device_atomic_op_t op, systole_mca_remote_t word, size_t size,
                uint64_t value = 0, uint64_t expected = 0) {
  uint64_t old = 0;
  device_access->run({.kind = Command::kAtomic,
                      .place = word,
                      .atomic = {.op = op, .size = size, .value = value, .expected = expected}},
                     &old);
  return old;
}

template <systole_device_atomic_op_t kOp>
uint64_t fetching(systole_mca_ctx_t* /*ctx*/, systole_mca_remote_t word, uint64_t value,
                  size_t size) {
  return update(kOp, word, size, value);
}

const char* init_access(const systole_mca_services_t* given, int slot) {
  if (access_users++ == 0) device_access = new DeviceAccess;
  return keep_services(given, slot);
}

void finalize_access() {
  if (--access_users == 0) delete std::exchange(device_access, nullptr);
}

int advance_access() { return device_access->advance() ? 1 : 0; }

constexpr systole_rma_module_t kRmaModule = {
    .base = {.version = SYSTOLE_RMA_VERSION,
             .flags = SYSTOLE_MCA_DEVICE | SYSTOLE_MCA_CONCURRENT,
             .progress = advance_access},
    .ordering = {.quiet = [](systole_mca_ctx_t*, int) { device_access->quiet(); }},
    .put = put<Returns::kWhenComplete>,
    .get = get<Returns::kWhenComplete>,
    .put_nbi = put<Returns::kAtOnce>,
    .get_nbi = get<Returns::kAtOnce>,
    .put_blocks =
        [](systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
           const systole_rma_blocks_t* blocks) {
          move<Returns::kWhenComplete>(ctx, {Command::kPut, dest, *blocks}, source);
        },
    .get_blocks =
        [](systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
           const systole_rma_blocks_t* blocks) {
          move<Returns::kWhenComplete>(ctx, {Command::kGet, source, *blocks}, dest);
        }};

constexpr systole_atomic_module_t kAtomicModule = {
    .base = {.version = SYSTOLE_ATOMIC_VERSION,
             .flags = SYSTOLE_MCA_DEVICE | SYSTOLE_MCA_CONCURRENT,
             .progress = advance_access},
    .fetch = [](systole_mca_ctx_t*, systole_mca_remote_t word,
                size_t size) { return update(SYSTOLE_DEVICE_FETCH, word, size); },
    .cswap = [](systole_mca_ctx_t*, systole_mca_remote_t word, uint64_t expected, uint64_t value,
                size_t size) { return update(SYSTOLE_DEVICE_CSWAP, word, size, value, expected); },
    .swap = fetching<SYSTOLE_DEVICE_SWAP>,
    .fadd = fetching<SYSTOLE_DEVICE_ADD>,
    .fetch_and = fetching<SYSTOLE_DEVICE_AND>,
    .fetch_or = fetching<SYSTOLE_DEVICE_OR>,
    .fetch_xor = fetching<SYSTOLE_DEVICE_XOR>};

}  // namespace

STAGING_EXPORT STAGING_COMPONENT(rma) = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "Puts and gets in device memory",
    .priority = kPriority,
    .init = init_access,
    .query = [](int*, const char**) { return &kRmaModule.base; },
    .finalize = finalize_access,
    .flags = SYSTOLE_MCA_DEVICE};

STAGING_EXPORT STAGING_COMPONENT(atomic) = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "Atomic operations in device memory, by kernels",
    .priority = kPriority,
    .init = init_access,
    .query = [](int*, const char**) { return &kAtomicModule.base; },
    .finalize = finalize_access,
    .flags = SYSTOLE_MCA_DEVICE};

}  // namespace staging
