// One call that communicates in stream order: what its stream can reach, and the work it is given.
#pragma once

#include "runtime/device/window.hpp"
#include "runtime/shmem/access.hpp"

namespace systole {

class StreamCall {
 public:
  StreamCall(const char* function, systole_stream_t stream, shmem_team_t team = SHMEM_TEAM_WORLD)
      : function_(function),
        runtime_(running(function)),
        devices_(runtime_.devices()),
        stream_(stream),
        team_(runtime_.teams().get(function, team)) {
    devices_.progress();  // a program that waits only in CUDA makes no other call that would
    if (const int device = devices_.device_of(function, stream); device != devices_.selected())
      fail(function, "the stream belongs to device ", device, ", not the PE's ",
           devices_.selected());
  }

  int rank() const { return team_.view.rank; }
  int size() const { return team_.view.size; }

  // Where the stream reaches a member's symmetric range; null if it does not.
  char* reach(const char* what, const void* address, size_t bytes, int rank, Use use) {
    const int pe = check_pe(function_, team_, rank);
    systole_mca_remote_t place = check_symmetric(function_, what, address, bytes, use, Heaps::kAll);
    place.pe = pe;
    return is_on_device(place) ? runtime_.memory().device_heap().map(place, has_atomics_) : nullptr;
  }
  uint64_t* reach_signal(const uint64_t* signal, int rank, bool adds) {
    check_word(function_, "sig_addr", signal, sizeof *signal, Use::kWrite, Heaps::kAll);
    char* word = reach("sig_addr", signal, sizeof *signal, rank, Use::kWrite);
    const bool works = devices_.module().synchronize != nullptr && (has_atomics_ || !adds);
    return works ? reinterpret_cast<uint64_t*>(word) : nullptr;
  }

  void copy(void* dest, const void* source, size_t bytes) {
    if (dest == source) return;
    // CUDA may read pageable memory at once, and blocks the caller while it writes there.
    if (is_pageable(dest) || is_pageable(source)) wait_for_stream();
    devices_.copy(function_, stream_, dest, source, bytes);
  }
  void synchronize(systole_device_sync_op_t op, uint64_t* word, uint64_t value, int cmp = 0) {
    devices_.synchronize(function_, stream_,
                         {op, word, value, cmp, {.guard = guard_of(function_, runtime_)}});
  }

  // False if the CPU has to wait instead. A signal from a PE that cannot map this one arrives by
  // transfers that may allocate, and CUDA may hold an allocation back until a waiting kernel ends.
  bool wait_for_signal(const uint64_t* signal, int cmp, uint64_t value) {
    bool all_can_add = true;
    for (int from = 0; from < size(); ++from) {
      if (reach_signal(signal, from, false) == nullptr) return false;
      all_can_add &= has_atomics_;
    }
    synchronize(SYSTOLE_DEVICE_WAIT, reach_signal(signal, rank(), false), value, cmp);
    if (!all_can_add) serve_atomics_in_background(runtime_);
    return true;
  }

  // Before the CPU does the work.
  void wait_for_stream() {
    if (devices_.is_capturing(function_, stream_)) {
      fail(function_,
           "a graph can capture it only on the device heap, without pageable buffers, between PEs "
           "that map each other's devices");
    }
    devices_.wait(function_, stream_);
  }

  // Collective. Whether the team's streams can do it by themselves; if so, after a barrier. All
  // that maps or allocates comes first, as CUDA may hold it back while the barrier's kernel waits.
  bool begin(const void* source = nullptr, size_t bytes = 0, void* reduced = nullptr) {
    if (team_.on_streams.size == 0)
      team_.on_streams = make_window(function_, runtime_, team_, nullptr, 0);
    const bool reduces = reduced != nullptr && bytes != 0;
    if (team_.on_streams.members == nullptr ||
        (bytes != 0 && reach("source", source, bytes, rank(), Use::kRead) == nullptr) ||
        (reduces && reach("dest", reduced, bytes, rank(), Use::kWrite) == nullptr))
      return wait_for_stream(), false;
    for (int member = 0; member < size() && bytes != 0; ++member) {
      part("source", source, bytes, member);
      if (reduces) part("dest", reduced, bytes, member, Use::kWrite);
    }
    if (reduces && team_.scratch == nullptr)
      team_.scratch =
          static_cast<char*>(devices_.allocate(function_, devices_.selected(), 2 * kPiece));
    barrier();
    return true;
  }
  void barrier() {
    devices_.synchronize(function_, stream_,
                         {.op = SYSTOLE_DEVICE_BARRIER, .window = team_.on_streams});
  }
  // After `begin` has returned true.
  char* part(const char* what, const void* address, size_t bytes, int rank, Use use = Use::kRead) {
    char* mapped = reach(what, address, bytes, rank, use);
    if (mapped == nullptr)
      fail(function_, what, " of member ", rank, " is not in mapped device memory");
    return mapped;
  }

  // Part r of dest is `bytes` of member r's source, from `offset` on.
  void gather(void* dest, const void* source, size_t offset, size_t bytes) {
    for (int i = 0; i < size() && bytes != 0; ++i) {
      const int from = (rank() + i) % size();
      copy(static_cast<char*>(dest) + from * bytes,
           part("source", source, offset + bytes, from) + offset, bytes);
    }
    barrier();
  }

  // Each member combines one slice in rank order, and writes it to all.
  void reduce(void* dest, const void* source, size_t count, systole_type_t type,
              systole_reduction_t reduction) {
    const size_t element = systole_type_size(type);
    const size_t total = count * element;
    const size_t slice = (count + size() - 1) / size() * element;
    const size_t end = std::min(total, slice * (rank() + 1));
    for (size_t at = slice * rank(); at < end; at += kPiece) {
      const size_t bytes = std::min(kPiece, end - at);
      char* sum = team_.scratch;
      for (int from = 0; from < size(); ++from) {
        copy(from == 0 ? sum : sum + kPiece, part("source", source, total, from) + at, bytes);
        if (from != 0)
          devices_.reduce(function_, stream_,
                          {sum, sum, sum + kPiece, bytes / element, type, reduction});
      }
      for (int to = 0; to < size(); ++to)
        copy(part("dest", dest, total, to, Use::kWrite) + at, sum, bytes);
    }
    barrier();
  }

 private:
  static constexpr size_t kPiece = size_t{4} << 20U;  // of a reduction

  bool is_pageable(const void* address) const {
    return devices_.locate(address) == SYSTOLE_DEVICE_PAGEABLE;
  }

  const char* function_;
  Runtime& runtime_;
  Devices& devices_;
  systole_stream_t stream_;
  Team& team_;
  bool has_atomics_ = false;  // with the member that was reached last
};

}  // namespace systole
