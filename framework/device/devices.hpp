// The process's devices: the device module, chosen on first use, behind pools, checks and the
// progress engine. Any thread may call any member. systole/device.h has the contracts; `function`
// is the user's call, for messages.
#pragma once

#include <systole/device.h>
#include <systole/mca/device.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "framework/base/progress.hpp"

namespace systole {

class Stack;
class Trace;

class Devices {
 public:
  // Selects and enables the module, or throws.
  using Opener = std::function<std::unique_ptr<Stack>()>;
  using Function = systole_device_function_t;

  Devices(systole_mca_job_t& job, const Progress& progress, const Trace& trace, Opener opener);
  ~Devices();
  Devices(const Devices&) = delete;
  Devices& operator=(const Devices&) = delete;

  // Whether the module has been chosen. Every member chooses it, but this and the next six.
  bool in_use() const { return __atomic_load_n(&job_.devices_in_use, __ATOMIC_ACQUIRE) != 0; }
  // A device's number, SYSTOLE_DEVICE_PINNED or SYSTOLE_DEVICE_PAGEABLE.
  int locate(const void* address) const {
    return in_use() ? ask_location(address) : SYSTOLE_DEVICE_PAGEABLE;
  }
  bool holds(const void* address) const { return locate(address) >= 0; }
  // Runs the callbacks that are due, and says whether there were any. The progress engine calls
  // it; so may a thread that must not enter the other modules.
  bool progress() { return in_use() && !NoCallbacks::here() && advance(); }
  // Whether any stream has work or a callback left, and a wait until none has.
  bool at_work() const;
  void drain(const char* function);
  // Releases everything, and finalizes the module.
  void close();

  const Stack& stack();
  const systole_device_module_t& module();
  const std::string& component();
  bool is_gpu();
  int count();
  systole_device_properties_t properties(const char* function, int device);
  // For the calling thread's use of the vendor's interface.
  void make_current(const char* function, int device);
  int current();  // -1 if it has none
  // The PE's own device.
  void select(const char* function, int device);
  int selected();

  // `device` may be SYSTOLE_DEVICE_PINNED. When none is left try_allocate returns null, and
  // allocate ends the job with what `shortage` says: the sizes asked for, in use and in all.
  void* try_allocate(const char* function, int device, size_t bytes);
  void* allocate(const char* function, int device, size_t bytes);
  std::string shortage(int device, size_t bytes);
  void free(const char* function, void* address);

  // Any address in the pool. False and null when the memory cannot be shared or reached.
  bool share(const void* address, systole_device_handle_t& handle);
  void* map(int device, const systole_device_handle_t& handle, bool& atomics);
  void unmap_all();

  // The name labels its row in a trace.
  systole_stream_t create_stream(const char* function, int device, const std::string& name = {},
                                 bool is_urgent = false);
  systole_stream_t adopt_stream(const char* function, int device, void* native);
  void destroy(const char* function, systole_stream_t stream);
  bool is_capturing(const char* function, systole_stream_t stream);
  int device_of(const char* function, systole_stream_t stream);
  void* native(const char* function, systole_stream_t stream);
  // test also runs the callbacks that are due, and counts the stream's own as its work.
  bool is_idle(const char* function, systole_stream_t stream);
  bool test(const char* function, systole_stream_t stream);
  void wait(const char* function, systole_stream_t stream);

  void copy(const char* function, systole_stream_t stream, void* dest, const void* source,
            const systole_rma_blocks_t& blocks);
  void copy(const char* function, systole_stream_t stream, void* dest, const void* source,
            size_t bytes) {
    copy(function, stream, dest, source, {.bytes = bytes, .count = 1});
  }
  // On a stream of its own, for what is rare.
  void copy_and_wait(const char* function, int device, void* dest, const void* source,
                     size_t bytes);
  void reduce(const char* function, systole_stream_t stream,
              const systole_device_reduction_t& reduction);
  void atomic(const char* function, systole_stream_t stream, const systole_device_atomic_t& atomic);
  void synchronize(const char* function, systole_stream_t stream,
                   const systole_device_sync_t& sync);
  void launch(const char* function, systole_stream_t stream, Function kernel, const void* arguments,
              size_t bytes);
  void* kernel_pointer(const char* function, const void* address);
  // `callback` runs in a later call of progress(): one at a time, and a stream's in order.
  void call_back(const char* function, systole_stream_t stream, Function callback, void* argument);

  // Replaces each address with the one that kernels use, if that differs.
  void convert_for_kernels(const char* function, int device, std::span<void*> addresses);
  // It is made by the first call.
  systole_guard_t* guard(const char* function, std::chrono::seconds patience);
  // For a job that is ending: no kernel goes on waiting.
  void stop_kernels() const;

  // In a trace, the work that the stream is given during this object's life is one span on its row.
  // Copies, reductions and launches make their own.
  class Span {
   public:
    Span(Devices& devices, systole_stream_t stream, std::string_view name, size_t bytes = 0);
    ~Span();
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;

   private:
    struct Record;
    Record* record_ = nullptr;  // the stream frees it
  };

  systole_event_t create_event(const char* function, int device);
  void destroy(const char* function, systole_event_t event);
  void record(const char* function, systole_event_t event, systole_stream_t stream);
  bool test(const char* function, systole_event_t event);
  void wait(const char* function, systole_event_t event);
  void wait_event(const char* function, systole_stream_t stream, systole_event_t event);

 private:
  struct State;

  State& state();
  int ask_location(const void* address) const;
  systole_stream_t add_stream(void* handle, int device, const std::string& name);
  // Ends the job if a kernel has reported a mistake.
  void check_guard() const;
  bool advance();
  void wait_for(const char* function, const std::function<bool()>& done);

  systole_mca_job_t& job_;
  const Progress& progress_;
  const Trace& trace_;
  Opener opener_;
  std::mutex opening_;
  std::unique_ptr<State> state_;
};

}  // namespace systole
