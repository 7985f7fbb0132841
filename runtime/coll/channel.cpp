// systole/channel.h, over the channel module that serves each peer.
#include <systole/channel.h>

#include "runtime/coll/channel.hpp"
#include "runtime/core/arguments.hpp"

using namespace systole;

namespace {

using Packet = systole_channel_request_t;
using Operation = void (*systole_channel_module_t::*)(systole_channel_request_t*);
constexpr Operation kSend = &systole_channel_module_t::send;
constexpr Operation kRecv = &systole_channel_module_t::recv;

[[gnu::noinline]] void check_memory_kind(Runtime& runtime, const char* function,
                                         const void* buffer) {
  if (runtime.modules().stack("channel")->for_devices() == nullptr &&
      runtime.devices().holds(buffer)) {
    fail(function, "no channel component in use serves device memory; see the parameter channel");
  }
}

// One call, with its arguments checked.
struct Call {
  Runtime& runtime;
  const Team& team;
  systole_channel_request_t packet;
};

[[gnu::always_inline]] inline Call describe(const char* function, shmem_team_t handle,
                                            const void* buffer, size_t bytes, int peer,
                                            uint64_t tag) {
  Runtime& runtime = running(function);
  const Team& team = runtime.teams().get(function, handle);
  if (bytes != 0) check_not_null(function, "the buffer", buffer);
  if (runtime.devices().in_use()) [[unlikely]]
    check_memory_kind(runtime, function, buffer);
  return {runtime,
          team,
          {.peer = check_pe(function, team, peer),
           .context = ~team.view.id,  // the id itself is the collectives'
           .tag = tag,
           .buffer = const_cast<void*>(buffer),
           .bytes = bytes,
           .function = function}};
}

// The same for a packet from any member.
Call describe_any(const char* function, shmem_team_t team, const void* buffer, size_t bytes,
                  uint64_t tag) {
  Call call = describe(function, team, buffer, bytes, 0, tag);
  call.packet.peer = SYSTOLE_ANY_PEER;
  call.runtime.wildcards().require(function, call.packet.peer);
  return call;
}

Call describe_probe(const char* function, shmem_team_t team, int peer, uint64_t tag) {
  if (peer == SYSTOLE_ANY_PEER) return describe_any(function, team, nullptr, 0, tag);
  Call call = describe(function, team, nullptr, 0, peer, tag);
  call.runtime.wildcards().require(function, call.packet.peer);
  return call;
}

[[gnu::always_inline]] inline void begin(Operation operation, Runtime& runtime, Packet& packet) {
  if (operation == kRecv && (packet.peer < 0 || runtime.wildcards().any_pending())) [[unlikely]]
    return runtime.wildcards().receive(packet);
  (runtime.modules().channel(packet.peer).*operation)(&packet);
}

// `packet` has to stay as it is.
Awaited awaited(Packet& packet) {
  return {packet.function, &packet,
          [](void* it, int pe) { return awaits_just(&static_cast<Packet*>(it)->peer, pe); },
          [](void* it) -> Description { return packet_text(*static_cast<Packet*>(it)); }};
}

[[gnu::always_inline]] inline size_t run(Operation operation, Call&& call) {
  begin(operation, call.runtime, call.packet);
  if (!is_done(call.packet)) wait_for_packet(call.runtime, call.packet);
  return call.packet.bytes;
}

void tell_sender(const Call& call, int* sender) {
  if (sender != nullptr) *sender = call.team.rank_of(call.packet.peer);
}

systole_request_t start(Operation operation, const Call& call, size_t* received = nullptr,
                        int* sender = nullptr) {
  Request& request = call.runtime.requests().create(call.packet.function, Layer::kPackets, 1);
  request.is_receive = operation == kRecv;
  request.received = received;
  request.sender = sender;
  request.senders = &call.team;
  request.packet = call.packet;
  request.packet.user = &request;
  request.packet.callback = [](Packet* done) {
    Requests::finish_part(*static_cast<Request*>(done->user));
  };
  begin(operation, call.runtime, request.packet);
  call.runtime.progress().thread.take_over();
  return &request;
}

}  // namespace

void systole::wait_for_packet(Runtime& runtime, Packet& packet) {
  // Relaxed: another thread's progress may have found the sender.
  Packet shown{.peer = __atomic_load_n(&packet.peer, __ATOMIC_RELAXED), .tag = packet.tag};
  shown.function = packet.function;
  const auto poll = shown.peer >= 0 && !runtime.wildcards().any_pending()
                        ? runtime.modules().channel(shown.peer).poll
                        : nullptr;
  const TraceSpan span(runtime.trace(Layer::kPackets), packet.function, std::max(shown.peer, -1));
  Waiter waiter(runtime.progress(), awaited(shown));
  while (!is_done(packet))
    waiter.after_poll(poll != nullptr ? poll(shown.peer) != 0 : runtime.progress().run());
}

void systole_send(shmem_team_t team, const void* source, size_t bytes, int peer, uint64_t tag) {
  run(kSend, describe(__func__, team, source, bytes, peer, tag));
}

systole_request_t systole_isend(shmem_team_t team, const void* source, size_t bytes, int peer,
                                uint64_t tag) {
  return start(kSend, describe(__func__, team, source, bytes, peer, tag));
}

size_t systole_recv(shmem_team_t team, void* dest, size_t capacity, int peer, uint64_t tag) {
  return run(kRecv, describe(__func__, team, dest, capacity, peer, tag));
}

systole_request_t systole_irecv(shmem_team_t team, void* dest, size_t capacity, int peer,
                                uint64_t tag, size_t* bytes) {
  return start(kRecv, describe(__func__, team, dest, capacity, peer, tag), bytes);
}

size_t systole_recv_any(shmem_team_t team, void* dest, size_t capacity, int* sender, uint64_t tag) {
  Call call = describe_any(__func__, team, dest, capacity, tag);
  begin(kRecv, call.runtime, call.packet);
  if (!is_done(call.packet)) wait_for_packet(call.runtime, call.packet);
  tell_sender(call, sender);
  return call.packet.bytes;
}

systole_request_t systole_irecv_any(shmem_team_t team, void* dest, size_t capacity, int* sender,
                                    uint64_t tag, size_t* bytes) {
  return start(kRecv, describe_any(__func__, team, dest, capacity, tag), bytes, sender);
}

size_t systole_probe(shmem_team_t team, int peer, uint64_t tag, int* sender) {
  Call call = describe_probe(__func__, team, peer, tag);
  const TraceSpan span(call.runtime.trace(Layer::kPackets), __func__);
  Waiter waiter(call.runtime.progress(), awaited(call.packet));
  while (!call.runtime.wildcards().probe(call.packet))
    waiter.after_poll(call.runtime.progress().run());
  tell_sender(call, sender);
  return call.packet.bytes;
}

int systole_iprobe(shmem_team_t team, int peer, uint64_t tag, int* sender, size_t* bytes) {
  Call call = describe_probe(__func__, team, peer, tag);
  call.runtime.progress().poll();
  if (!call.runtime.wildcards().probe(call.packet)) return 0;
  tell_sender(call, sender);
  if (bytes != nullptr) *bytes = call.packet.bytes;
  return 1;
}

int systole_cancel(systole_request_t* request) {
  Runtime& runtime = running(__func__);
  check_not_null(__func__, "the pointer to the request", request);
  if (*request == nullptr) return 0;
  Request& it = Requests::get(__func__, *request);
  if (!it.is_receive) fail(__func__, "the request is from ", it.function, ", and not a receive");
  runtime.wildcards().require(__func__, __atomic_load_n(&it.packet.peer, __ATOMIC_RELAXED));
  if (!runtime.wildcards().cancel(it.packet)) return 0;
  runtime.requests().withdraw(it);
  *request = nullptr;
  return 1;
}
