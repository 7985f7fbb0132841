#include "memory.hpp"

#include <stdexcept>

namespace ucx {
namespace {

template <class Word>
Word apply_to(Amo amo, void* address, uint64_t operand, uint64_t expected) {
  // Acquire and release, as programs build their own locks and flags from these.
  constexpr auto kOrder = std::memory_order_acq_rel;
  const std::atomic_ref word(*static_cast<Word*>(address));
  const auto value = static_cast<Word>(operand);
  auto old = static_cast<Word>(expected);
  switch (amo) {
    case Amo::kFetch: return word.load(std::memory_order_acquire);
    case Amo::kCompareSwap: word.compare_exchange_strong(old, value, kOrder); return old;
    case Amo::kSwap: return word.exchange(value, kOrder);
    case Amo::kAdd: return word.fetch_add(value, kOrder);
    case Amo::kAnd: return word.fetch_and(value, kOrder);
    case Amo::kOr: return word.fetch_or(value, kOrder);
    case Amo::kXor: return word.fetch_xor(value, kOrder);
  }
  throw Error("a peer asked for an unknown atomic operation");
}

}  // namespace

uint64_t apply(Amo amo, void* word, size_t size, uint64_t value, uint64_t expected) {
  return size == 4 ? apply_to<uint32_t>(amo, word, value, expected)
                   : apply_to<uint64_t>(amo, word, value, expected);
}

Memory::Memory(const Library& library) : library_(library) {
  // UCX also registers the buffers of a rendezvous, and remembers them.
  if (library.has_rdma() || library.is_native(settings().rma_path)) services->keep_pages();
  for (int i = 0; services->segment(i) != nullptr; ++i) segments_.push_back(*services->segment(i));
  if (segments_.size() > kMaxSegments) {
    throw Error(cat("the program has more than ", kMaxSegments, " segments"));
  }
}

Memory::~Memory() {
  for (const auto& [region, registration] : registered_) {
    if (registration.handle != nullptr) ucp_mem_unmap(library_.get(), registration.handle);
  }
}

void Memory::refuse(int from, size_t segment, size_t offset, size_t bytes) {
  fatal("PE ", from, " named ", bytes, " bytes at offset ", offset, " of segment ", segment,
        ", which this PE lacks or cannot write");
}

const std::string& Memory::key(int from, Region region) {
  Registration& registration = registered_[region];
  if (registration.handle != nullptr) return registration.key;

  const size_t offset = region.number * Region::kBytes;
  const char* start = readable(from, region.segment, offset, 1);
  constexpr unsigned kRead = UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_REMOTE_READ;
  constexpr unsigned kWrite = UCP_MEM_MAP_PROT_LOCAL_WRITE | UCP_MEM_MAP_PROT_REMOTE_WRITE;
  const ucp_mem_map_params_t params{
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                    UCP_MEM_MAP_PARAM_FIELD_PROT,
      .address = const_cast<char*>(start),
      .length = std::min(Region::kBytes, segments_[region.segment].size - offset),
      .prot = is_writable(region.segment) ? kRead | kWrite : kRead};
  if (const ucs_status_t status = ucp_mem_map(library_.get(), &params, &registration.handle);
      status != UCS_OK) {
    fatal("cannot register ", params.length, " bytes for PE ", from, ": ",
          ucs_status_string(status), "; raise ulimit -l");
  }
  void* packed = nullptr;
  size_t bytes = 0;
  check(ucp_rkey_pack(library_.get(), registration.handle, &packed, &bytes), "ucp_rkey_pack");
  const auto address = reinterpret_cast<uint64_t>(start);
  registration.key.assign(reinterpret_cast<const char*>(&address), sizeof address);
  registration.key.append(static_cast<const char*>(packed), bytes);
  ucp_rkey_buffer_release(packed);
  return registration.key;
}

}  // namespace ucx
