// Carries packets and credit between the processes of an array, over the channel framework.
//
// Each pair of neighbours has one ordered stream of batches in each direction, whatever the number
// of channels between them. A batch holds records. A small packet is inside its record; a large one
// follows as a message of its own, straight from packet to packet.
#pragma once

#include <systole/mca/channel.h>

#include <deque>
#include <memory>
#include <vector>

#include "framework/base/stack.hpp"
#include "runtime/dataflow/group.hpp"
#include "runtime/dataflow/queue.hpp"
#include "runtime/dataflow/recorder.hpp"

namespace systole::prt {

// One thread at a time may use it.
class Transport {
 public:
  Transport(const Group& group, const Stack& channels, const PacketCache& packets,
            Watching watching);

  // Before the run, and at both ends. `queues` lead to the workers, by number.
  void connect(int rank);
  void open(std::vector<Queue*> queues);

  // These take effect at the next flush, except that a large packet leaves at once.
  void send_packet(const Channel& channel, Packet* packet);
  // The next packet for that process is for this channel too.
  void share_next(const Channel& channel);
  void send_credit(const Channel& channel, int32_t amount);
  // It spreads to all the processes.
  void send_stop();

  void flush();
  // Flushes unless that would make flushing more than a small share of the time. Whether it did.
  bool flush_if_due();

  struct Found {
    bool moved = false;
    bool stop = false;
    int64_t posted = 0;  // messages to workers
  };
  Found poll();

  // When nothing is in flight: says goodbye, which takes up each neighbour's last receive.
  void close();
  bool is_closed() const;

  // Of records, for the termination detector.
  int64_t sent = 0;
  int64_t received = 0;
  Recorder recorder;

 private:
  static constexpr size_t kBatchBytes = size_t{16} << 10U;
  static constexpr size_t kLargestInline = size_t{2} << 10U;

  enum class Kind : int32_t { kPacket, kShare, kCredit, kStop, kGoodbye };

  struct Record {
    void* port;
    uint64_t size;
    int32_t cost;
    Kind kind;
  };

  struct Transfer {
    systole_channel_request_t request;
    Packet* packet;  // a batch too is held in one
    Input* input;
    int64_t start;
  };

  struct Neighbour {
    int pe;
    const systole_channel_module_t* module;
    Packet* batch = nullptr;  // being filled
    size_t filled = 0;
    bool listed = false;  // in unflushed_
    std::deque<Transfer> sends;
    Transfer inbox{};
    std::deque<Transfer> arrivals;  // packets, in order, behind one whose data is on its way
    std::vector<Input*> sharers;    // of its next packet
    bool said_goodbye = false;
  };

  Neighbour& neighbour(int rank) { return *by_rank_[static_cast<size_t>(rank)]; }
  std::vector<int> tree_neighbours() const;
  Packet* allocate(size_t size);
  Transfer describe(const Neighbour& peer, uint64_t tag, Packet* packet, size_t bytes) const;
  void append(Neighbour& peer, const Record& record, const void* data = nullptr);
  void start_send(Neighbour& peer, uint64_t tag, Packet* packet, size_t bytes);
  bool reap_sends(Neighbour& peer);
  void draw(Activity activity, const Transfer& transfer);
  void flush(Neighbour& peer);
  void listen(Neighbour& peer);
  void read_batch(Neighbour& peer, Found& found);
  void read_packet(Neighbour& peer, const Record& record, Unpacker& batch, Found& found);
  void hand_to_worker(const Vdp& vdp, const Message& message, Found& found);
  void poll(Neighbour& peer, Found& found);

  const Group& group_;
  const Stack& channels_;
  PacketCache packets_;
  std::vector<std::unique_ptr<Neighbour>> by_rank_;
  std::vector<Neighbour*> neighbours_;
  std::vector<Neighbour*> unflushed_;
  std::vector<Queue*> queues_;
  int64_t next_flush_ = 0;
  bool stop_sent_ = false;
};

}  // namespace systole::prt
