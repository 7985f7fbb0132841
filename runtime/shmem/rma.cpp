// Every put and get, and signals.
#include "runtime/shmem/define.hpp"

#include <systole/mca/copy.h>

#include <cstring>

#include "runtime/shmem/access.hpp"
#include "runtime/shmem/transfer.hpp"

namespace systole::api {
namespace {

// The checked twins of p and g take the user's arguments first and stay out of line, so that the
// direct path needs no stack frame and moves no register.
template <class T>
[[gnu::noinline]] void checked_p(T* dest, T value, int pe, shmem_ctx_t ctx, const char* function) {
  checked_put(dest, &value, sizeof value, pe, ctx, function, Blocking::kYes);
}

template <class T>
[[gnu::noinline]] T checked_g(const T* source, int pe, shmem_ctx_t ctx, const char* function) {
  T value;
  checked_get(&value, source, sizeof value, pe, ctx, function, Blocking::kYes);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void p(const char* function, shmem_ctx_t ctx, T* dest, T value,
                                     int pe) {
  if (char* target = find_direct(process.rma, ctx, dest, sizeof(T), pe)) [[likely]] {
    std::memcpy(target, &value, sizeof value);
  } else {
    checked_p(dest, value, pe, ctx, function);
  }
}

template <class T>
[[gnu::always_inline]] inline T g(const char* function, shmem_ctx_t ctx, const T* source, int pe) {
  if (const char* origin = find_direct(process.rma, ctx, source, sizeof(T), pe)) [[likely]] {
    T value;
    std::memcpy(&value, origin, sizeof value);
    return value;
  }
  return checked_g(source, pe, ctx, function);
}

template <class T, Blocking kBlocking = Blocking::kYes>
[[gnu::always_inline]] inline void put(const char* function, shmem_ctx_t ctx, void* dest,
                                       const void* source, size_t nelems, int pe) {
  const size_t bytes = saturated(nelems, sizeof(T));
  char* target = find_direct(process.rma, ctx, dest, bytes, pe);
  if (target != nullptr && process.rma.is_host(source)) [[likely]] {
    systole_mca_copy(target, source, bytes);
  } else {
    checked_put(dest, source, bytes, pe, ctx, function, kBlocking);
  }
}

template <class T, Blocking kBlocking = Blocking::kYes>
[[gnu::always_inline]] inline void get(const char* function, shmem_ctx_t ctx, void* dest,
                                       const void* source, size_t nelems, int pe) {
  const size_t bytes = saturated(nelems, sizeof(T));
  const char* origin = find_direct(process.rma, ctx, source, bytes, pe);
  if (origin != nullptr && process.rma.is_host(dest)) [[likely]] {
    systole_mca_copy(dest, origin, bytes);
  } else {
    checked_get(dest, source, bytes, pe, ctx, function, kBlocking);
  }
}

template <class T>
[[gnu::always_inline]] inline void put_nbi(auto... arguments) {
  put<T, Blocking::kNo>(arguments...);
}

template <class T>
[[gnu::always_inline]] inline void get_nbi(auto... arguments) {
  get<T, Blocking::kNo>(arguments...);
}

void put_bytes_and_signal(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                          size_t bytes, const Signal& signal, int pe) {
  const Direct& domain = signal.op == SHMEM_SIGNAL_ADD ? process.atomic : process.rma;
  auto* word = reinterpret_cast<uint64_t*>(find_direct(domain, ctx, signal.address, 8, pe));
  char* target = bytes != 0 ? find_direct(process.rma, ctx, dest, bytes, pe) : nullptr;
  if (word == nullptr || reinterpret_cast<uintptr_t>(word) % 8 != 0 ||
      (bytes != 0 && (target == nullptr || !process.rma.is_host(source))) ||
      (signal.op != SHMEM_SIGNAL_SET && signal.op != SHMEM_SIGNAL_ADD)) [[unlikely]] {
    checked_put_signal(function, ctx, dest, source, bytes, signal, pe);
    return;
  }
  if (bytes != 0) systole_mca_copy(target, source, bytes);
  // Release: whoever sees the signal sees the data.
  if (signal.op == SHMEM_SIGNAL_ADD) {
    __atomic_fetch_add(word, signal.value, __ATOMIC_RELEASE);
  } else {
    __atomic_store_n(word, signal.value, __ATOMIC_RELEASE);
  }
  if (process.runtime->progress().doorbell.any_asleep()) [[unlikely]]
    process.runtime->wake(Access(function, ctx, pe).pe);
}

template <class T, Blocking kBlocking = Blocking::kYes>
void put_signal(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                size_t nelems, uint64_t* sig_addr, uint64_t signal, int sig_op, int pe) {
  put_bytes_and_signal(function, ctx, dest, source, saturated(nelems, sizeof(T)),
                       {sig_addr, signal, sig_op, kBlocking}, pe);
}

template <class T>
void put_signal_nbi(auto... arguments) {
  put_signal<T, Blocking::kNo>(arguments...);
}

template <int kOp>
void signal(const char* function, shmem_ctx_t ctx, uint64_t* sig_addr, uint64_t value, int pe) {
  put_bytes_and_signal(function, ctx, nullptr, nullptr, 0, {sig_addr, value, kOp}, pe);
}

template <class T>
void ibput(const char* function, shmem_ctx_t ctx, void* dest, const void* source, ptrdiff_t dst,
           ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
  checked_put_blocks(function, ctx, dest, source, {dst, sst, bsize, nblocks, sizeof(T)}, pe);
}

template <class T>
void ibget(const char* function, shmem_ctx_t ctx, void* dest, const void* source, ptrdiff_t dst,
           ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
  checked_get_blocks(function, ctx, dest, source, {dst, sst, bsize, nblocks, sizeof(T)}, pe);
}

// With so few elements, the checks of the general path would take longer than the copy.
template <size_t kSize, bool kPuts>
[[gnu::always_inline]] inline bool copy_few(shmem_ctx_t ctx, void* dest, const void* source,
                                            ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe) {
  constexpr size_t kMostElements = 64;
  constexpr size_t kWidestStride = size_t{1} << 32U;
  const auto to_step = static_cast<size_t>(dst);
  const auto from_step = static_cast<size_t>(sst);
  if (nelems - 1 >= kMostElements || ((to_step - 1) | (from_step - 1)) >= kWidestStride)
    return false;
  char* remote = find_direct(process.rma, ctx, kPuts ? dest : source,
                             ((nelems - 1) * (kPuts ? to_step : from_step) + 1) * kSize, pe);
  if (remote == nullptr || !process.rma.is_host(kPuts ? source : dest)) return false;
  char* to = kPuts ? remote : static_cast<char*>(dest);
  const char* from = kPuts ? static_cast<const char*>(source) : remote;
  for (size_t i = 0; i < nelems; ++i)
    std::memmove(to + i * to_step * kSize, from + i * from_step * kSize, kSize);
  return true;
}

template <size_t kSize, bool kPuts>
[[gnu::noinline]] void strided(void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst,
                               size_t nelems, int pe, shmem_ctx_t ctx, const char* function) {
  if (copy_few<kSize, kPuts>(ctx, dest, source, dst, sst, nelems, pe)) return;
  (kPuts ? checked_put_blocks : checked_get_blocks)(function, ctx, dest, source,
                                                    {dst, sst, 1, nelems, kSize}, pe);
}

template <class T>
void iput(const char* function, shmem_ctx_t ctx, void* dest, const void* source, ptrdiff_t dst,
          ptrdiff_t sst, size_t nelems, int pe) {
  strided<sizeof(T), true>(dest, source, dst, sst, nelems, pe, ctx, function);
}

template <class T>
void iget(const char* function, shmem_ctx_t ctx, void* dest, const void* source, ptrdiff_t dst,
          ptrdiff_t sst, size_t nelems, int pe) {
  strided<sizeof(T), false>(dest, source, dst, sst, nelems, pe, ctx, function);
}

}  // namespace
}  // namespace systole::api

// clang-format off
SYSTOLE_ALL_RMA(SYSTOLE_DEFINE_WITH_CTX)
SYSTOLE_DEFINE_WITH_CTX(void, signal_add, signal, SHMEM_SIGNAL_ADD,
                        (uint64_t* sig_addr, uint64_t signal, int pe), (sig_addr, signal, pe))
SYSTOLE_DEFINE_WITH_CTX(void, signal_set, signal, SHMEM_SIGNAL_SET,
                        (uint64_t* sig_addr, uint64_t signal, int pe), (sig_addr, signal, pe))
// clang-format on
