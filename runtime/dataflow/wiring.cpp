#include "runtime/dataflow/wiring.hpp"

#include <map>

#include "framework/diag/messages.hpp"
#include "runtime/dataflow/tuple.hpp"

namespace systole::prt {
namespace {

constexpr const char* kRunFunction = "prt_vsa_run";

// A sending end, from this process or another.
struct Offer {
  Output* output;
  size_t max_size;
  int src_slot;
  int dst_slot;
};

class Wiring {
 public:
  Wiring(RunState& run, const Workers& workers) : run_(run), workers_(workers), array_(run.array) {}

  void check_slots() const;
  // Joins those within this process, and returns the offers for each other one.
  std::vector<std::string> offer_outputs();
  // Returns the answers.
  std::string take_offers(int rank, std::string_view offers);
  void check_inputs() const;

 private:
  void join_here(Output& output);
  void offer(Output& output, int rank, std::string& offers);
  Input& match(const Offer& offer, const int* src_tuple, const int* dst_tuple) const;
  std::string missing_end(const int* tuple, bool is_input, int slot) const;
  // A mapping need not expect tuples that name no VDP, so it is asked only where it has to be.
  int rank_of(int* tuple, const Channel& channel) const {
    return array_.size == 1 ? 0 : array_.place_of(kRunFunction, tuple, &channel).rank;
  }
  Queue* queue(const Vdp& from, const Vdp& to);

  RunState& run_;
  const Workers& workers_;
  const Array& array_;
  std::map<std::pair<int, int>, Queue*> queues_;
};

void Wiring::check_slots() const {
  const auto check = [](const Vdp& vdp, const auto& ports, const char* kind) {
    for (size_t slot = 0; slot < ports.size(); ++slot) {
      if (ports[slot].channel == nullptr) {
        fail(kRunFunction, vdp.text(), " ", kind, " ", slot, " was left empty: it has no channel");
      }
    }
  };
  for (Vdp* vdp : array_.vdps.all()) {
    check(*vdp, vdp->inputs(), "input");
    check(*vdp, vdp->outputs(), "output");
  }
}

// Why a tuple and slot that are mapped to this process are not the other end of some channel.
std::string Wiring::missing_end(const int* tuple, bool is_input, int slot) const {
  Vdp* vdp = array_.vdps.find(tuple);
  if (vdp == nullptr) {
    return cat("no VDP ", tuple_text(tuple), " was inserted",
               array_.size > 1 ? cat(" on PE ", run_.pe, ", to which it is mapped") : "");
  }
  const char* kind = is_input ? "input" : "output";
  const auto index = static_cast<size_t>(slot);
  const size_t count = is_input ? vdp->n_inputs : vdp->n_outputs;
  if (index >= count) {
    return cat("slot ", slot, " is out of range, as ", vdp->text(), " has ", counted(count, kind));
  }
  const Channel* other = is_input ? vdp->inputs()[index].channel : vdp->outputs()[index].channel;
  return cat(vdp->text(), " ", kind, " ", slot, " has ", other->text(), " instead");
}

Input& Wiring::match(const Offer& offer, const int* src_tuple, const int* dst_tuple) const {
  Vdp* vdp = array_.vdps.find(dst_tuple);
  const auto slot = static_cast<size_t>(offer.dst_slot);
  Input* input = vdp != nullptr && slot < vdp->n_inputs ? &vdp->inputs()[slot] : nullptr;
  if (input == nullptr || input->channel->src_slot != offer.src_slot ||
      !same_tuple(input->channel->src_tuple, src_tuple)) {
    fail(kRunFunction, channel_text(src_tuple, offer.src_slot, dst_tuple, offer.dst_slot),
         " has only one end, the sending one: ", missing_end(dst_tuple, true, offer.dst_slot));
  }
  Channel& channel = *input->channel;
  if (channel.max_size != offer.max_size) {
    fail(kRunFunction, "the ends of ", channel.text(), " disagree on max_size: ", offer.max_size,
         " at the output and ", channel.max_size, " at the input");
  }
  if (channel.far_port != nullptr) fail(kRunFunction, channel.text(), " has two sending ends");
  channel.far_port = offer.output;
  return *input;
}

Queue* Wiring::queue(const Vdp& from, const Vdp& to) {
  Queue*& queue = queues_[{from.place, to.place}];
  if (queue == nullptr) queue = &workers_[static_cast<size_t>(to.place)]->add_queue();
  return queue;
}

void Wiring::join_here(Output& output) {
  Channel& channel = *output.channel;
  Input& input = match({&output, channel.max_size, channel.src_slot, channel.dst_slot},
                       channel.src_tuple, channel.dst_tuple);
  channel.far_port = &input;
  channel.carries_end = input.vdp->is_uncounted();
  if (array_.is_balanced()) return;
  if (channel.vdp->place != input.vdp->place) {
    channel.queue = queue(*channel.vdp, *input.vdp);
    input.channel->queue = queue(*input.vdp, *channel.vdp);
  } else if (channel.vdp->location == PRT_LOCATION_HOST && !channel.next &&
             !(input.vdp->rules && input.vdp->rules->fires_on_any)) {
    output.near = &input;
  }
}

void Wiring::offer(Output& output, int rank, std::string& offers) {
  Channel& channel = *output.channel;
  if (channel.stays_local) {
    fail(kRunFunction, channel.text(), " leads from PE ", run_.pe, " to PE ",
         run_.group.pe_of(rank),
         ", but its messages hold a pointer, a view or a type without serialize; send the data "
         "itself, or map both VDPs to one process");
  }
  channel.far_rank = rank;
  run_.transport->connect(rank);
  pack(offers, Offer{&output, channel.max_size, channel.src_slot, channel.dst_slot});
  pack_tuple(offers, channel.src_tuple);
  pack_tuple(offers, channel.dst_tuple);
}

std::vector<std::string> Wiring::offer_outputs() {
  std::vector<std::string> offers(static_cast<size_t>(array_.size));
  for (Vdp* vdp : array_.vdps.all()) {
    for (Output& first : vdp->outputs()) {
      std::map<int, Channel*> last_to;
      each_branch(first, [&](Output& output) {
        Channel& channel = *output.channel;
        output.max_size = channel.max_size;
        const int rank = rank_of(channel.dst_tuple, channel);
        if (rank == array_.rank) return join_here(output);
        if (Channel* before = std::exchange(last_to[rank], &channel)) before->shares_copy = true;
        offer(output, rank, offers[static_cast<size_t>(rank)]);
      });
    }
  }
  return offers;
}

std::string Wiring::take_offers(int rank, std::string_view offers) {
  std::string answers;
  std::vector<int> src_tuple;
  std::vector<int> dst_tuple;
  for (Unpacker bytes(offers); !bytes.done();) {
    const auto offer = bytes.next<Offer>();
    bytes.tuple(src_tuple);
    bytes.tuple(dst_tuple);
    Input& input = match(offer, src_tuple.data(), dst_tuple.data());
    input.channel->far_rank = rank;
    run_.transport->connect(rank);
    pack(answers, offer.output);
    pack(answers, &input);
    pack(answers, input.vdp->is_uncounted());
  }
  return answers;
}

void Wiring::check_inputs() const {
  for (Vdp* vdp : array_.vdps.all()) {
    for (const Input& input : vdp->inputs()) {
      const Channel& channel = *input.channel;
      if (channel.far_port != nullptr) continue;
      const int rank = rank_of(channel.src_tuple, channel);
      fail(kRunFunction, channel.text(), " has only one end, the receiving one: ",
           rank == array_.rank ? missing_end(channel.src_tuple, false, channel.src_slot)
                               : cat("PE ", run_.group.pe_of(rank), ", to which VDP ",
                                     tuple_text(channel.src_tuple),
                                     " is mapped, has no such VDP or no such output"));
    }
  }
}

}  // namespace

void wire(RunState& run, const Workers& workers) {
  Wiring wiring(run, workers);
  wiring.check_slots();
  std::vector<std::string> parts = run.group.exchange(wiring.offer_outputs());
  for (size_t rank = 0; rank < parts.size(); ++rank) {
    parts[rank] = wiring.take_offers(static_cast<int>(rank), parts[rank]);
  }
  wiring.check_inputs();
  for (const std::string& answers : run.group.exchange(parts)) {
    for (Unpacker bytes(answers); !bytes.done();) {
      const auto* output = bytes.next<Output*>();
      output->channel->far_port = bytes.next<Input*>();
      output->channel->carries_end = bytes.next<bool>();
    }
  }
}

}  // namespace systole::prt
