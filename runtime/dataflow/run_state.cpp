#include "runtime/dataflow/run_state.hpp"

#include "framework/util/text.hpp"

namespace systole::prt {

RunState::RunState(Array& array, Team& team, const Progress& progress, const Trace& trace,
                   Devices& devices)
    : array(array),
      group("prt_vsa_run", team),
      pe(progress.boot->pe()),
      watching{array.traced, &trace, Trace::now()},
      devices(devices),
      progress_(progress),
      has_pump_(array.size > 1 || array.devices > 0),
      activity_(kAwake * array.workers()) {}

PacketCache RunState::new_cache() {
  systole_device_info_t device{};
  if (array.devices > 0) systole_device_get_info(systole_device_selected(), &device);
  return {depot, array.high_water, device.memory};
}

void RunState::cancel(const Vdp& vdp, const char* reason) {
  const std::scoped_lock lock(pump_mutex_);
  if (!array.cancelled) array.cancelled = cat(vdp.text(), " on PE ", pe, ": ", reason);
  stop();
}

bool RunState::pump_locked(bool flush_now) {
  if (transport && flush_now) transport->flush();
  if (transport && !flush_now) transport->flush_if_due();
  const bool moved = progress_.run();
  if (!transport) return moved;
  const Transport::Found found = transport->poll();
  if (found.posted != 0) activity_.fetch_add(found.posted);
  if (found.stop) stop();
  return moved || found.moved;
}

void RunState::pump() {
  const std::scoped_lock lock(pump_mutex_);
  pump_locked(true);
}

void RunState::try_pump() {
  if (const std::unique_lock lock(pump_mutex_, std::try_to_lock); lock) pump_locked(false);
}

bool RunState::flush_if_due() {
  const std::unique_lock lock(pump_mutex_, std::try_to_lock);
  return lock && transport->flush_if_due();
}

void RunState::send_packet(const Channel& channel, Packet* packet) {
  const std::scoped_lock lock(pump_mutex_);
  transport->send_packet(channel, packet);
}

void RunState::send_packet(Output& first, Packet* packet) {
  const std::scoped_lock lock(pump_mutex_);
  each_branch(first, [&](const Output& output) {
    const Channel& channel = *output.channel;
    if (channel.far_rank == Channel::kHere) return;
    channel.shares_copy ? transport->share_next(channel) : transport->send_packet(channel, packet);
  });
}

void RunState::send_credit(const Channel& channel, int32_t amount) {
  const std::scoped_lock lock(pump_mutex_);
  transport->send_credit(channel, amount);
}

void RunState::worker_rests(int64_t balance) {
  // Sequentially consistent, as all uses are: who reads zero sees all that the workers did.
  const int64_t change = balance - kAwake;
  if (activity_.fetch_add(change) + change == 0 || has_pump_) bell_.ring_surely();
}

}  // namespace systole::prt
