// rma/basic: maps the segments of every PE on this host, so that a put is a copy.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <thread>
#include <vector>

#include "common.hpp"

namespace basic {
namespace {

constexpr const char* kKey = "rma.basic";

// How a peer opens a segment: as /proc/PID/fd/FD, which only the same user may.
struct SegmentHandle {
  int pid;
  int fd;
  uint64_t inode;
};

// The peer may just have been killed. Its launcher knows the signal, and should speak first.
void await_launcher() {
  using namespace std::chrono_literals;
  for (auto waited = 0ms; waited < 2s; waited += 10ms) {
    if (int status = 0; boot().ending != nullptr && boot().ending(&status) != 0)
      services->exit_with_job(status);
    std::this_thread::sleep_for(10ms);
  }
}

class Mappings {
 public:
  Mappings() {
    for (int i = 0; services->segment(i) != nullptr; ++i)
      segments_.push_back(*services->segment(i));
    views_.resize(static_cast<size_t>(services->job->n_pes) * segments_.size());
  }
  ~Mappings() {
    for (size_t i = 0; i < views_.size(); ++i) {
      const systole_mca_segment_t& segment = segments_[i % segments_.size()];
      if (views_[i] != nullptr && !is_own(i)) munmap(views_[i], segment.size);
    }
  }
  Mappings(const Mappings&) = delete;
  Mappings& operator=(const Mappings&) = delete;

  // Collective. Returns what went wrong, if anything.
  std::string connect() {
    std::vector<SegmentHandle> handles;
    for (const systole_mca_segment_t& segment : segments_) {
      struct stat file{};
      fstat(segment.fd, &file);
      handles.push_back({getpid(), segment.fd, file.st_ino});
    }
    const size_t bytes = handles.size() * sizeof(SegmentHandle);
    boot().put(kKey, handles.data(), bytes);
    boot().fence();
    for (int pe = 0; pe < services->job->n_pes; ++pe) {
      if (boot().is_local(pe) == 0) continue;
      boot().get(pe, kKey, handles.data(), bytes);
      for (size_t i = 0; i < segments_.size(); ++i) {
        if (std::string problem = map(pe, i, handles[i]); !problem.empty()) return problem;
      }
    }
    return {};
  }

  char*& view(int pe, size_t segment) {
    return views_[static_cast<size_t>(pe) * segments_.size() + segment];
  }

 private:
  bool is_own(size_t index) const {
    return index / segments_.size() == static_cast<size_t>(services->job->pe);
  }

  std::string map(int pe, size_t index, const SegmentHandle& handle) {
    const systole_mca_segment_t& segment = segments_[index];
    if (pe == services->job->pe) {
      view(pe, index) = static_cast<char*>(segment.base);
      return {};
    }
    const std::string path = cat("/proc/", handle.pid, "/fd/", handle.fd);
    const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (struct stat file{}; fd < 0 || fstat(fd, &file) != 0 || file.st_ino != handle.inode) {
      const bool is_full = fd < 0 && errno == EMFILE;
      const std::string cause = fd < 0 ? std::strerror(errno) : "it is another file";
      if (fd >= 0) close(fd);
      if (!is_full) await_launcher();
      return cat(
          "cannot open PE ", pe, "'s memory, ", path, ": ", cause,
          is_full ? "; raise ulimit -n"
                  : ". PEs must be one user's, in one PID namespace with /proc mounted, and run a "
                    "readable program that is not set-uid");
    }
    void* memory = mmap(nullptr, segment.size, PROT_READ | (segment.writable != 0 ? PROT_WRITE : 0),
                        MAP_SHARED, fd, static_cast<off_t>(segment.fd_offset));
    const int cause = errno;
    close(fd);
    if (memory == MAP_FAILED) {
      return cat("cannot map ", segment.size, " bytes of PE ", pe,
                 "'s memory: ", std::strerror(cause),
                 ". Each PE maps the heap of every PE on its host: lower SHMEM_SYMMETRIC_SIZE, or "
                 "raise ulimit -v");
    }
    madvise(memory, segment.size, MADV_DONTDUMP);
    view(pe, index) = static_cast<char*>(memory);
    return {};
  }

  std::vector<systole_mca_segment_t> segments_;
  std::vector<char*> views_;
};

Mappings* mappings = nullptr;

char* at(systole_mca_remote_t place) {
  return mappings->view(place.pe, static_cast<size_t>(place.segment)) + place.offset;
}

const char* enable() {
  mappings = new Mappings;
  const std::string problem = mappings->connect();
  return problem.empty() ? nullptr : lasting(problem);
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
}

constexpr systole_rma_module_t kModule = {
    .base = {.version = SYSTOLE_RMA_VERSION,
             .flags = SYSTOLE_MCA_DIRECT | SYSTOLE_MCA_COMPLETE | SYSTOLE_MCA_CONCURRENT,
             .reaches = [](int pe) { return boot().is_local(pe); },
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
    .put_signal = put_signal};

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
