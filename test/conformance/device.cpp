// The rules of the device framework. They call the module itself, not the pool in front of it.
#include <systole/mca/boot.h>
#include <systole/mca/device.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <thread>

#include "test/conformance/arithmetic.hpp"

namespace systole::check {
namespace {
namespace device {

using Module = systole_device_module_t;
using Handle = std::unique_ptr<void, std::function<void(void*)>>;

uint8_t* bytes_of(const Handle& memory) { return static_cast<uint8_t*>(memory.get()); }

// Keeps a stream busy, as a long kernel would, and then does the deed. A real callback must not
// take its time like this, but no other work of a known length is open to every device.
struct Delay {
  Action deed = [] {};
  std::atomic<bool> is_over = false;
};

// One device, with a stream.
class Bench {
 public:
  Bench(Trial& trial, int device) : trial(trial), device(device), stream(new_stream()) {}

  Handle new_stream() const {
    return {trial.call(&Module::stream_create, device), trial.entry(&Module::stream_destroy)};
  }
  Handle new_event() const {
    return {trial.call(&Module::event_create, device), trial.entry(&Module::event_destroy)};
  }
  Handle alloc(size_t bytes, bool pinned = false) const {
    const int where = pinned ? SYSTOLE_DEVICE_PINNED : device;
    void* memory = trial.call(&Module::alloc, where, bytes);
    trial.require(memory != nullptr, "alloc has no ", bytes, " bytes");
    return {memory, [free = trial.entry(&Module::free), where](void* it) { free(where, it); }};
  }

  void copy(void* dest, const void* source, size_t bytes, void* on = nullptr) const {
    const systole_rma_blocks_t one{bytes, 1};
    trial.call(&Module::copy, on != nullptr ? on : stream.get(), dest, source, &one);
  }
  void finish(void* on = nullptr) const {
    trial.wait(
        [&] { return trial.call(&Module::stream_query, on != nullptr ? on : stream.get()) != 0; });
  }
  void delay(Delay& delay, void* on = nullptr) const {
    trial.call(
        &Module::callback, on != nullptr ? on : stream.get(),
        +[](void* argument) {
          std::this_thread::sleep_for(std::chrono::milliseconds(30));
          static_cast<Delay*>(argument)->deed();
          static_cast<Delay*>(argument)->is_over = true;
        },
        &delay);
  }

  Handle upload(const Bytes& data) const {
    Handle memory = alloc(data.size());
    copy(memory.get(), data.data(), data.size());
    finish();
    return memory;
  }
  Bytes download(const void* memory, size_t bytes) const {
    Bytes data(bytes);
    copy(data.data(), memory, bytes);
    finish();
    return data;
  }
  uint64_t atomic(systole_device_atomic_t request, const Handle& old) const {
    request.old = static_cast<uint64_t*>(old.get());
    trial.call(&Module::atomic, stream.get(), &request);
    finish();
    return *request.old;
  }

  Trial& trial;
  const int device;
  const Handle stream;
};

int count_of(Trial& trial) { return trial.call(&Module::count); }

// The PEs spread over the devices.
template <void (*kRule)(Bench&, Trial&)>
void on_a_device(Trial& trial) {
  Bench bench(trial, trial.me % count_of(trial));
  kRule(bench, trial);
}

void properties(Trial& trial) {
  trial.require(count_of(trial) >= 1, "count is ", count_of(trial));
  for (int device = 0; device < count_of(trial); ++device) {
    systole_device_properties_t found{};
    trial.call(&Module::properties, device, &found);
    const size_t length = strnlen(found.name, sizeof found.name);
    trial.require(length != 0 && length < sizeof found.name, "device ", device, " has no name");
    trial.require(found.memory != 0 && found.memory_free <= found.memory, "device ", device,
                  " has ", found.memory_free, " of ", found.memory, " bytes free");
  }
}

void memory(Bench& bench, Trial& trial) {
  for (const bool pinned : {false, true}) {
    const int where = pinned ? SYSTOLE_DEVICE_PINNED : bench.device;
    for (const size_t bytes : {1, 257, 3'000'001}) {
      const Handle block = bench.alloc(bytes, pinned);
      trial.require(reinterpret_cast<uintptr_t>(block.get()) % SYSTOLE_DEVICE_ALIGNMENT == 0,
                    "alloc returns ", block.get(), ", which is not aligned");
      for (const size_t offset : {size_t{0}, bytes - 1}) {
        const int found = trial.call(&Module::locate, bytes_of(block) + offset);
        trial.require(found == where, "locate gives ", found, " for memory of ", where);
      }
    }
    trial.require(trial.call(&Module::alloc, where, size_t{1} << 60U) == nullptr,
                  "alloc claims to have 2^60 bytes");
  }
  trial.require(trial.call(&Module::locate, &bench) == SYSTOLE_DEVICE_PAGEABLE,
                "locate does not take the stack for pageable memory");
}

void copies(Bench& bench, Trial& trial) {
  const Bench other(trial, (bench.device + 1) % count_of(trial));
  for (const size_t bytes : {1, 7, 4097, 1048579}) {
    const Bytes data = pattern(bytes, bytes);
    const Bytes blank(bytes + 8);
    const Handle pinned = bench.alloc(bytes, true);
    const Handle first = bench.alloc(bytes + 1);
    const Handle second = other.upload(blank);
    bench.copy(pinned.get(), data.data(), bytes);
    bench.copy(bytes_of(first) + 1, pinned.get(), bytes);
    bench.copy(bytes_of(second) + 3, bytes_of(first) + 1, bytes);
    Bytes wanted = blank;
    std::ranges::copy(data, &wanted[3]);
    trial.require_bytes(bench.download(second.get(), wanted.size()).data(), wanted,
                        "from pageable to pinned memory, to two devices and back");
  }
}

void blocks(Bench& bench, Trial& trial) {
  const systole_rma_blocks_t in{7, 100, 16, 9};
  const systole_rma_blocks_t out{7, 100, 11, 16};
  const Bytes data = pattern(2000, 0);
  const Handle block = bench.upload(Bytes(2000));
  Bytes found(2000);
  Bytes wanted(2000);
  trial.call(&Module::copy, bench.stream.get(), block.get(), data.data(), &in);
  trial.call(&Module::copy, bench.stream.get(), found.data(), block.get(), &out);
  bench.finish();
  for (size_t i = 0; i < in.count; ++i) std::memcpy(&wanted[11 * i], &data[9 * i], in.bytes);
  trial.require_bytes(found.data(), wanted, "strided copies to the device and back");
}

void completion(Bench& bench, Trial& trial) {
  Delay delay;
  bench.delay(delay);
  bench.finish();
  trial.require(delay.is_over, "early completion: stream_query is true while a callback runs");

  Delay last;
  bench.delay(last, bench.new_stream().get());
  trial.wait([&] { return last.is_over.load(); });
}

// Gives the stream a delay that ends by writing 64 pinned bytes. `then` gives a stream, whose copy
// of them must be late enough.
void after_delay(Bench& bench, const char* what, const std::function<void*()>& then) {
  const Bytes data = pattern(64, 1);
  const Handle pinned = bench.alloc(64, true);
  const Handle block = bench.upload(Bytes(64));
  std::memset(pinned.get(), 0, 64);
  Delay delay{[&] { std::memcpy(pinned.get(), data.data(), 64); }};
  bench.delay(delay);
  void* stream = then();
  bench.copy(block.get(), pinned.get(), 64, stream);
  bench.finish(stream);
  bench.trial.wait([&] { return delay.is_over.load(); });
  bench.trial.require_bytes(bench.download(block.get(), 64).data(), data, what);
}

void stream_order(Bench& bench, Trial& /*trial*/) {
  after_delay(bench, "a copy has overtaken the callback before it",
              [&] { return bench.stream.get(); });
}

void events(Bench& bench, Trial& trial) {
  const Handle event = bench.new_event();
  const auto is_complete = [&] { return trial.call(&Module::event_query, event.get()) != 0; };
  trial.require(is_complete(), "an event that was never recorded is not complete");
  for (int round = 0; round < 2; ++round) {
    Delay delay;
    bench.delay(delay);
    trial.call(&Module::event_record, event.get(), bench.stream.get());
    trial.wait(is_complete);
    trial.require(delay.is_over, "early completion: an event is complete before its work");
  }
}

void stream_wait(Bench& bench, Trial& trial) {
  const Bench other(trial, (bench.device + 1) % count_of(trial));
  const Handle idle = bench.new_stream();
  after_delay(bench, "a copy has overtaken the event that its stream waits for", [&] {
    const Handle event = bench.new_event();
    trial.call(&Module::event_record, event.get(), bench.stream.get());
    trial.call(&Module::stream_wait, other.stream.get(), event.get());
    // Neither this nor the event's end changes the wait.
    trial.call(&Module::event_record, event.get(), idle.get());
    return other.stream.get();
  });
}

void reductions(Bench& bench, Trial& trial) {
  constexpr size_t kCount = 1031;
  for (const Arithmetic& arithmetic : Arithmetic::all()) {
    const Bytes left = arithmetic.operands(kCount, 0);
    const Bytes right = arithmetic.operands(kCount, 1);
    const std::array<Handle, 3> data = {bench.upload(left), bench.upload(right),
                                        bench.upload(left)};
    const auto reduce = [&](void* dest, const void* a, const void* b) {
      const systole_device_reduction_t request{
          dest, a, b, kCount, arithmetic.type, arithmetic.reduction};
      return trial.call(&Module::reduce, bench.stream.get(), &request) != 0;
    };
    if (!reduce(data[2].get(), nullptr, nullptr)) {
      trial.require(arithmetic.type == SYSTOLE_LONG_DOUBLE, "it refuses a ", arithmetic.name());
      continue;
    }
    arithmetic.require_identity(trial, bench.download(data[2].get(), left.size()).data(), kCount,
                                "reduce without operands");
    for (void* dest : {data[2].get(), data[arithmetic.reduction % 2].get()}) {
      reduce(dest, data[0].get(), data[1].get());
      arithmetic.require(trial, bench.download(dest, left.size()).data(),
                         arithmetic.combine(left, right), "reduce");
    }
  }
}

void atomics(Bench& bench, Trial& trial) {
  struct Step {
    systole_device_atomic_op_t op;
    uint64_t value, expected, result;
  };
  constexpr uint64_t kOnes = UINT64_MAX;
  constexpr std::array<Step, 8> kSteps = {{{SYSTOLE_DEVICE_SWAP, kOnes, 0, kOnes},
                                           {SYSTOLE_DEVICE_ADD, 7, 0, 6},
                                           {SYSTOLE_DEVICE_OR, 3, 0, 7},
                                           {SYSTOLE_DEVICE_AND, 13, 0, 5},
                                           {SYSTOLE_DEVICE_XOR, kOnes, 0, ~uint64_t{5}},
                                           {SYSTOLE_DEVICE_CSWAP, 9, 5, ~uint64_t{5}},
                                           {SYSTOLE_DEVICE_CSWAP, 0, ~uint64_t{5}, 0},
                                           {SYSTOLE_DEVICE_FETCH, 1, 0, 0}}};
  const Handle old = bench.alloc(8, true);
  for (const size_t size : {4, 8}) {
    const uint64_t mask = size == 4 ? UINT32_MAX : kOnes;
    const Handle block = bench.upload(Bytes(24));
    uint64_t model = 0;
    for (const Step& step : kSteps) {
      const uint64_t found = bench.atomic(
          {step.op, bytes_of(block) + 8, size, step.value & mask, step.expected & mask}, old);
      trial.require(found == model, "step ", &step - kSteps.data(), " on ", size, " bytes finds ",
                    found, ", not ", model);
      model = step.result & mask;
    }
    trial.require_bytes(bench.download(block.get(), 24).data(), Bytes(24), "around the word");
  }
}

constexpr uint64_t kAdds = 300;

void add_many(const Bench& bench, void* word) {
  Trial& trial = bench.trial;
  const Handle old = bench.alloc(8, true);
  const systole_device_atomic_t add{
      SYSTOLE_DEVICE_ADD, word, 8, 1, 0, static_cast<uint64_t*>(old.get())};
  for (uint64_t i = 0; i < kAdds; ++i) trial.call(&Module::atomic, bench.stream.get(), &add);
  bench.finish();
}

void require_count(const Bench& bench, void* word, uint64_t wanted) {
  const uint64_t found = bench.atomic({SYSTOLE_DEVICE_FETCH, word, 8}, bench.alloc(8, true));
  bench.trial.require(found == wanted, "lost update: ", wanted, " adds left ", found);
}

void threads(Bench& bench, Trial& trial) {
  const Handle word = bench.upload(Bytes(8));
  trial.in_threads([&](int) {
    add_many(bench, word.get());
    add_many(Bench(trial, bench.device), word.get());
  });
  require_count(bench, word.get(), 2 * Trial::kThreads * kAdds);
}

// All PEs of its host map PE 0's memory: its first word counts their adds, and the rest is data.
void sharing(Bench& bench, Trial& trial) {
  const Module& own = trial.own<Module>();
  trial.require((own.share == nullptr) == (own.map == nullptr) &&
                    (own.map == nullptr) == (own.unmap == nullptr),
                "it has only some of share, map and unmap");
  trial.forget_served();
  if (own.share == nullptr) return;
  Bytes data = pattern(4096, 0);
  std::memset(data.data(), 0, 8);
  const Handle block = bench.upload(data);
  systole_device_handle_t handle{};
  if (trial.sum(trial.me == 0 && own.share(block.get(), &handle) != 0 ? 1 : 0) == 0) return;
  for (size_t at = 0; at < sizeof handle.module; at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, handle.module + at, 8);
    word = trial.sum(word);
    std::memcpy(handle.module + at, &word, 8);
  }

  const auto* boot = static_cast<const systole_boot_module_t*>(trial.services->table("boot", 0));
  int atomics = trial.me == 0 ? 1 : 0;
  void* there = trial.me == 0            ? block.get()
                : boot->is_local(0) != 0 ? own.map(bench.device, &handle, &atomics)
                                         : nullptr;
  if (there != nullptr)
    trial.require_bytes(bench.download(there, data.size()).data(), data, "PE 0's memory");
  const bool adds = there != nullptr && atomics != 0;
  const uint64_t adders = trial.sum(adds ? 1 : 0);
  if (adds) add_many(bench, there);
  if (there != nullptr && trial.me != 0) own.unmap(bench.device, there);
  trial.sync();
  if (trial.me == 0) require_count(bench, there, adders * kAdds);
}

void kernels(Bench& bench, Trial& trial) {
  const Module& own = trial.own<Module>();
  trial.require((own.launch == nullptr) == (own.access == nullptr),
                "it has only one of launch and access");
  trial.forget_served();
  if (own.launch == nullptr) return;
  struct Arguments {
    void* (*access)(const void*);
    void* memory;
    int value;
  };
  const Handle block = bench.upload(Bytes(64));
  Arguments arguments{own.access, block.get(), 7};
  Delay delay;
  bench.delay(delay);
  own.launch(
      bench.stream.get(),
      [](void* copy) {
        const Arguments& it = *static_cast<Arguments*>(copy);
        std::memset(it.access(it.memory), it.value, 64);
      },
      &arguments, sizeof arguments);
  arguments.value = 9;
  trial.require_bytes(bench.download(block.get(), 64).data(), Bytes(64, 7), "a kernel's result");
}

constexpr Rule kRules[] = {
    {"copies", "a copy moves just its bytes, between any two kinds of memory", on_a_device<copies>},
    {"properties", "each device has a name and a size", properties},
    {"memory", "alloc aligns or returns NULL, and locate tells each kind", on_a_device<memory>},
    {"blocks", "strided copies move their blocks and leave the gaps", on_a_device<blocks>},
    {"completion", "a stream is complete only when its work is, which outlives its destruction",
     on_a_device<completion>},
    {"stream_order", "work starts after the stream's earlier work", on_a_device<stream_order>},
    {"events", "an event is complete just when the work before it is", on_a_device<events>},
    {"stream_wait", "work after a wait starts after the event's work", on_a_device<stream_wait>},
    {"reductions", "reduce is right for every type and operator", on_a_device<reductions>},
    {"atomics", "atomics return the old value, and change only their word", on_a_device<atomics>},
    {"sharing", "other processes reach shared memory, and lose no update", on_a_device<sharing>},
    {"kernels", "a kernel gets a copy of its arguments, and reaches memory", on_a_device<kernels>},
    {"threads", "threads may share a stream, and streams lose no update", on_a_device<threads>,
     true}};

}  // namespace device
}  // namespace

constexpr std::span<const Rule> kDeviceRules = device::kRules;

}  // namespace systole::check
