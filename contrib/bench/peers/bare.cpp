// The one-sided benchmarks with no library: memcpy, loads, stores and the CPU's atomics, on memory
// that the PEs of one host share. Systole only starts the job and maps the memory.
#include <sched.h>

#include <cstring>

#include "contrib/bench/harness/sweep.hpp"
#include "contrib/bench/kinds/one_sided.hpp"
#include "contrib/bench/systole/job.hpp"

namespace {

using namespace bench;

class BareAccess {
 public:
  explicit BareAccess(const ThreadShare& share) {
    for (int pe = 0; pe < share.job.pes; ++pe) {
      distances_.push_back(reinterpret_cast<uintptr_t>(shmem_ptr(share.words, pe)) -
                           reinterpret_cast<uintptr_t>(share.words));
    }
  }

  void put(void* dest, const void* source, size_t bytes, int pe) {
    copy(at(dest, pe), source, bytes);
  }
  void get(void* dest, const void* source, size_t bytes, int pe) {
    copy(dest, at(source, pe), bytes);
  }
  void start_put(void* dest, const void* source, size_t bytes, int pe) {
    put(dest, source, bytes, pe);
  }
  void start_get(void* dest, const void* source, size_t bytes, int pe) {
    get(dest, source, bytes, pe);
  }
  static void quiet() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

  void store(uint64_t* word, uint64_t value, int pe) {
    __atomic_store_n(at(word, pe), value, __ATOMIC_RELEASE);
  }
  uint64_t load(uint64_t* word, int pe) { return __atomic_load_n(at(word, pe), __ATOMIC_ACQUIRE); }
  void put_and_store(void* dest, const void* source, size_t bytes, uint64_t* word, uint64_t value,
                     int pe) {
    put(dest, source, bytes, pe);
    store(word, value, pe);
  }
  // It yields now and then, for when the one that it awaits needs this CPU.
  static void wait_for(uint64_t* word, uint64_t value) {
    for (unsigned polls = 1; __atomic_load_n(word, __ATOMIC_ACQUIRE) != value; ++polls) {
      if (polls % 4096 == 0) sched_yield();
    }
  }

  uint64_t fetch_add(uint64_t* word, uint64_t value, int pe) {
    return __atomic_fetch_add(at(word, pe), value, __ATOMIC_SEQ_CST);
  }
  uint64_t compare_swap(uint64_t* word, uint64_t expected, uint64_t value, int pe) {
    __atomic_compare_exchange_n(at(word, pe), &expected, value, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    return expected;
  }
  void add(uint64_t* word, uint64_t value, int pe) { fetch_add(word, value, pe); }
  // A ticket lock, since OpenSHMEM's is first come, first served.
  void lock(uint64_t* word) { wait_for(at(word + 1, 0), fetch_add(word, 1, 0)); }
  void unlock(uint64_t* word) { store(word + 1, load(word + 1, 0) + 1, 0); }

 private:
  template <class T>
  T* at(T* address, int pe) const {
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(address) + distances_[pe]);
  }

  static void copy(void* dest, const void* source, size_t bytes) {
    std::memcpy(dest, source, bytes);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);  // so that the compiler keeps each repetition
  }

  std::vector<uintptr_t> distances_;
};

}  // namespace

int main(int argc, char** argv) {
  const Command command(argc, argv, "usage: oshrun -n PES bare [OPTION]...");
  SystoleJob job(command.choices);
  job.library = "No library";
  if (job.neighbours != job.pes) {
    job.say("the PEs must share their memory");
    return cli::kMisused;
  }
  Benchmarks list;
  add_one_sided<BareAccess>(list);
  return command.run(job, list);
}
