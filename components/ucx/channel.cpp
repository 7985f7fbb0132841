// channel/ucx: packets in the same streams as puts and gets.
#include "module.hpp"

namespace ucx {
namespace {

Member& member = *new Member;

void send(systole_channel_request_t* request) {
  Port& port = network->first_port();
  const std::scoped_lock guard(port);
  if (request->peer == my_pe()) {
    network->mailbox.send_to_self(*request);
  } else {
    Mailbox::send(port.link(request->peer), *request);
  }
}

void receive(systole_channel_request_t* request) {
  const std::scoped_lock guard(network->first_port());
  network->mailbox.receive(*request);
}

// A worker hears all peers at once. The other ports are polled too: a put that was gathered before
// a collective should not wait for the end of it.
int poll_peer(int /*peer*/) { return network->poll() ? 1 : 0; }
int progress() { return member.progress(); }

const char* enable() {
  member.join();
  return nullptr;
}

constexpr systole_channel_module_t kModule = {.base = {.version = SYSTOLE_CHANNEL_VERSION,
                                                       .flags = SYSTOLE_MCA_COMPLETE,
                                                       .enable = guarded<enable>,
                                                       .progress = guarded<progress>},
                                              .send = guarded<send>,
                                              .recv = guarded<receive>,
                                              .poll = guarded<poll_peer>};

const systole_mca_module_t* query(int* /*priority*/, const char** reason) {
  return member.offer(reason) ? &kModule.base : nullptr;
}

void finalize() {
  if (member.has_joined()) {
    const std::scoped_lock guard(network->first_port());
    network->mailbox.clear();
  }
  member.finalize();
}

}  // namespace

UCX_COMPONENT(channel) = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .init = [](const systole_mca_services_t* given, int slot) { return member.init(given, slot); },
    .query = guarded<query>,
    .finalize = guarded<finalize>,
    .settled = guarded<settled>};

}  // namespace ucx
