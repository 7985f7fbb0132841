#include "native.hpp"

#include "network.hpp"

namespace ucx::native {
namespace {

// About the size of a request of UCX's.
constexpr size_t kCost = 512;

// Starts `call(endpoint, address, key, parameters)` on a place, whose key it gets first.
template <class Call>
void access(Port& port, systole_mca_remote_t place, Flagged* operation, const Call& call) {
  const Key& key =
      port.link(place.pe).key({static_cast<uint8_t>(place.segment), place.offset / Region::kBytes});
  port.wait("a first remote access", [&] { return key.handle != nullptr; });

  Link& link = port.link_for_access(place.pe);
  const bool* done = operation->done;
  link.start(operation, [&](ucp_ep_h endpoint, ucp_request_param_t& params) {
    return call(endpoint, key.address + place.offset % Region::kBytes, key.handle, params);
  });
  link.owe_native();
  if (done != nullptr) port.wait("a remote access", [&] { return *done; });
  port.pace(link, kCost);
}

// `call` is ucp_put_nbx or ucp_get_nbx.
template <class Byte, class Call>
void transfer(Port& port, systole_mca_remote_t place, Byte* local, size_t bytes, bool wait,
              const Call& call) {
  for (size_t piece = 0; bytes != 0; local += piece, place.offset += piece, bytes -= piece) {
    piece = std::min(bytes, Region::kBytes - place.offset % Region::kBytes);
    bool done = false;
    access(port, place, new Flagged(wait ? &done : nullptr),
           [&](ucp_ep_h endpoint, uint64_t address, ucp_rkey_h key, ucp_request_param_t& params) {
             return call(endpoint, local, piece, address, key, &params);
           });
  }
}

ucp_atomic_op_t opcode(Amo amo) {
  switch (amo) {
    case Amo::kCompareSwap: return UCP_ATOMIC_OP_CSWAP;
    case Amo::kSwap: return UCP_ATOMIC_OP_SWAP;
    case Amo::kAnd: return UCP_ATOMIC_OP_AND;
    case Amo::kOr: return UCP_ATOMIC_OP_OR;
    case Amo::kXor: return UCP_ATOMIC_OP_XOR;
    default: return UCP_ATOMIC_OP_ADD;  // a fetch adds zero
  }
}

template <class Word>
Word atomic_on(Port& port, Amo amo, systole_mca_remote_t word, uint64_t value, uint64_t expected,
               bool fetching) {
  // It holds the operands, because an update outlives the call.
  struct Update : Flagged {
    using Flagged::Flagged;

    Word operand = 0;
    Word unwanted = 0;
  };

  auto result = static_cast<Word>(value);
  if (!port.network.memory.is_writable(static_cast<size_t>(word.segment))) {
    get(port, &result, word, sizeof result, true);
    return result;
  }
  bool done = false;
  auto* update = new Update(fetching ? &done : nullptr);
  // A compare-and-swap takes the new value in the place of the result.
  update->operand = static_cast<Word>(amo == Amo::kCompareSwap ? expected : value);
  access(port, word, update,
         [&](ucp_ep_h endpoint, uint64_t address, ucp_rkey_h key, ucp_request_param_t& params) {
           params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
           params.datatype = ucp_dt_make_contig(sizeof(Word));
           if (fetching || amo == Amo::kSwap) {
             params.op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
             params.reply_buffer = fetching ? &result : &update->unwanted;
           }
           return ucp_atomic_op_nbx(endpoint, opcode(amo), &update->operand, 1, address, key,
                                    &params);
         });
  return result;
}

// In Debian 12's build of UCX 1.13, the transports within a host ignore the operand of a fetching
// and, or and xor. Their compare-and-swap is sound.
uint64_t bitwise_by_swapping(Port& port, Amo amo, systole_mca_remote_t word, size_t size,
                             uint64_t value) {
  for (uint64_t guess = 0;;) {
    uint64_t wanted = guess;
    apply(amo, &wanted, sizeof wanted, value, 0);
    const uint64_t seen = atomic(port, Amo::kCompareSwap, word, size, wanted, guess, true);
    if (seen == guess) return seen;
    guess = seen;
  }
}

}  // namespace

void put(Port& port, systole_mca_remote_t dest, const void* source, size_t bytes, bool wait) {
  transfer(port, dest, static_cast<const char*>(source), bytes, wait, ucp_put_nbx);
}

void get(Port& port, void* dest, systole_mca_remote_t source, size_t bytes, bool wait) {
  transfer(port, source, static_cast<char*>(dest), bytes, wait, ucp_get_nbx);
}

uint64_t atomic(Port& port, Amo amo, systole_mca_remote_t word, size_t size, uint64_t value,
                uint64_t expected, bool fetching) {
  const bool bitwise = amo == Amo::kAnd || amo == Amo::kOr || amo == Amo::kXor;
  if (fetching && bitwise && boot().is_local(word.pe) != 0) {
    return bitwise_by_swapping(port, amo, word, size, value);
  }
  return size == 4 ? atomic_on<uint32_t>(port, amo, word, value, expected, fetching)
                   : atomic_on<uint64_t>(port, amo, word, value, expected, fetching);
}

}  // namespace ucx::native
