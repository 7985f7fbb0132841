// rma/basic: maps the segments of every PE on this host, so that a put is a copy.
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <systole/mca/support/mapping.hpp>
#include <vector>

#include "common.hpp"

namespace basic {
namespace {

class Mappings;
Mappings* mappings = nullptr;

class Mappings : Pinned {
 public:
  Mappings() {
    for (int i = 0; services->segment(i) != nullptr; ++i)
      segments_.push_back(*services->segment(i));
    views_ = std::vector<std::atomic<char*>>(static_cast<size_t>(services->job->n_pes) *
                                             segments_.size());
    for (size_t i = 0; i < segments_.size(); ++i)
      slot(services->job->pe, i) = static_cast<char*>(segments_[i].base);
  }
  ~Mappings() {
    for (size_t i = 0; i < views_.size(); ++i) {
      if (views_[i] != nullptr && i / segments_.size() != static_cast<size_t>(services->job->pe))
        munmap(views_[i], mapped_bytes(segments_[i % segments_.size()].size));
    }
  }

  static const char* open(int pe) {
    return services->open_segments(pe, [](int owner, int segment, int fd, uint64_t offset) {
      mappings->map(owner, static_cast<size_t>(segment), fd, offset);
    });
  }

  char* view(int pe, size_t segment) {
    // Relaxed: it only goes from null to a mapping that the kernel has made.
    char* base = slot(pe, segment).load(std::memory_order_relaxed);
    return base != nullptr ? base : open_late(pe, segment);
  }

 private:
  std::atomic<char*>& slot(int pe, size_t segment) {
    return views_[static_cast<size_t>(pe) * segments_.size() + segment];
  }

  void map(int pe, size_t index, int fd, uint64_t offset) {
    const systole_mca_segment_t& segment = segments_[index];
    char* base =
        map_aligned(fd, offset, segment.size, PROT_READ | (segment.writable != 0 ? PROT_WRITE : 0),
                    segment.size >= kLargePage ? kLargePage : static_cast<size_t>(getpagesize()));
    if (base == nullptr) {
      fatal("cannot map ", segment.size, " bytes of PE ", pe, "'s memory: ", std::strerror(errno),
            ". Each PE maps the heap of every PE on its host: lower SHMEM_SYMMETRIC_SIZE, or "
            "raise ulimit -v");
    }
    slot(pe, index) = base;
  }

  [[gnu::noinline]] char* open_late(int pe, size_t segment) {
    if (services->can_map(pe) == 0) return nullptr;
    const std::scoped_lock guard(opening_);
    if (const char* reason = slot(pe, segment) == nullptr ? open(pe) : nullptr) fatal(reason);
    return slot(pe, segment);
  }

  std::vector<systole_mca_segment_t> segments_;
  std::vector<std::atomic<char*>> views_;
  std::mutex opening_;
};

char* at(systole_mca_remote_t place) {
  return mappings->view(place.pe, static_cast<size_t>(place.segment)) + place.offset;
}

const char* enable() {
  mappings = new Mappings;
  return Mappings::open(SYSTOLE_MCA_AT_START);
}

void put(systole_mca_ctx_t* /*ctx*/, systole_mca_remote_t dest, const void* source, size_t bytes) {
  copy_bytes(at(dest), source, bytes);
}

void get(systole_mca_ctx_t* /*ctx*/, void* dest, systole_mca_remote_t source, size_t bytes) {
  copy_bytes(dest, at(source), bytes);
}

void put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source, size_t bytes,
                const systole_rma_signal_t* signal) {
  if (bytes != 0) put(ctx, dest, source, bytes);
  const std::atomic_ref word(*reinterpret_cast<uint64_t*>(at(signal->word)));
  // Release: whoever sees the signal sees the data.
  if (signal->add != 0) {
    word.fetch_add(signal->value, std::memory_order_release);
  } else {
    word.store(signal->value, std::memory_order_release);
  }
  if (any_asleep()) services->wake(signal->word.pe);
}

constexpr systole_rma_module_t kModule = {
    .base = {.version = SYSTOLE_RMA_VERSION,
             .flags = SYSTOLE_MCA_DIRECT | SYSTOLE_MCA_COMPLETE | SYSTOLE_MCA_CONCURRENT,
             .reaches = [](int pe) { return services->can_map(pe); },
             .enable = enable},
    // Fence orders stores. Quiet also keeps later loads behind them, which takes the full fence.
    .ordering = {.fence =
                     [](systole_mca_ctx_t*) {
                       std::atomic_thread_fence(std::memory_order_release);
                     },
                 .quiet = [](systole_mca_ctx_t*,
                             int) { std::atomic_thread_fence(std::memory_order_seq_cst); }},
    .put = put,
    .get = get,
    .map = [](int pe, int segment) -> void* {
      return mappings->view(pe, static_cast<size_t>(segment));
    },
    .put_nbi = put,
    .get_nbi = get,
    .put_blocks =
        [](systole_mca_ctx_t*, systole_mca_remote_t dest, const void* source,
           const systole_rma_blocks_t* blocks) { copy_blocks(at(dest), source, *blocks); },
    .get_blocks =
        [](systole_mca_ctx_t*, void* dest, systole_mca_remote_t source,
           const systole_rma_blocks_t* blocks) { copy_blocks(dest, at(source), *blocks); },
    .put_signal = put_signal,
    .maps = [](int pe) { return services->can_map(pe); }};

void finalize() {
  delete mappings;
  mappings = nullptr;
}

}  // namespace

BASIC_COMPONENT(rma) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                        .help = "Loads and stores on the mapped memory of this host's PEs",
                        .priority = kPriority,
                        .init = keep_services,
                        .query = [](int*, const char**) { return &kModule.base; },
                        .finalize = finalize};

}  // namespace basic
