// systole/channel.h, over the channel module that serves each peer.
#include <systole/channel.h>

#include "runtime/core/arguments.hpp"

using namespace systole;

namespace {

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
          {.peer = check_pe(function, team, peer),
           .context = ~team.view.id,  // the id itself is the collectives'
           .tag = tag,
           .buffer = const_cast<void*>(buffer),
           .bytes = bytes,
           .function = function}};
}

void wait(const systole_channel_module_t& module, Call& call) {
  auto& [runtime, packet] = call;
  const TraceSpan span(runtime.trace(), packet.function, packet.peer);
  using Packet = systole_channel_request_t;
  Waiter waiter(runtime.progress(),
                {packet.function, &packet,
                 [](void* it, int pe) { return awaits_just(&static_cast<Packet*>(it)->peer, pe); },
                 [](void* it) -> Description { return packet_text(*static_cast<Packet*>(it)); }});
  while (!is_done(packet)) {
    waiter.after_poll(module.poll != nullptr ? module.poll(packet.peer) != 0
                                             : runtime.progress().run());
  }
}

[[gnu::always_inline]] inline size_t run(Operation operation, Call&& call) {
  const systole_channel_module_t& module = call.runtime.modules().channel(call.packet.peer);
  (module.*operation)(&call.packet);
  if (!is_done(call.packet)) wait(module, call);
  return call.packet.bytes;
}

systole_request_t start(Operation operation, const Call& call, size_t* received) {
  Request& request = call.runtime.requests().create(call.packet.function, 1);
  request.received = received;
  request.packet = call.packet;
  request.packet.user = &request;
  request.packet.callback = [](systole_channel_request_t* done) {
    Requests::finish_part(*static_cast<Request*>(done->user));
  };
  (call.runtime.modules().channel(call.packet.peer).*operation)(&request.packet);
  call.runtime.progress().thread.take_over();
  return &request;
}

}  // namespace

void systole_send(shmem_team_t team, const void* source, size_t bytes, int peer, uint64_t tag) {
  run(kSend, describe(__func__, team, source, bytes, peer, tag));
}

systole_request_t systole_isend(shmem_team_t team, const void* source, size_t bytes, int peer,
                                uint64_t tag) {
  return start(kSend, describe(__func__, team, source, bytes, peer, tag), nullptr);
}

size_t systole_recv(shmem_team_t team, void* dest, size_t capacity, int peer, uint64_t tag) {
  return run(kRecv, describe(__func__, team, dest, capacity, peer, tag));
}

systole_request_t systole_irecv(shmem_team_t team, void* dest, size_t capacity, int peer,
                                uint64_t tag, size_t* bytes) {
  return start(kRecv, describe(__func__, team, dest, capacity, peer, tag), bytes);
}
