// The work that a stream is given: checked, traced and passed to the module.
#include <algorithm>

#include "framework/device/state.hpp"

namespace systole {
namespace {

bool ranges_meet(const void* a, const void* b, size_t bytes) {
  const auto [low, high] =
      std::minmax({reinterpret_cast<uintptr_t>(a), reinterpret_cast<uintptr_t>(b)});
  return high - low < bytes;
}

}  // namespace

void Devices::copy(const char* function, systole_stream_t stream, void* dest, const void* source,
                   const systole_rma_blocks_t& blocks) {
  const auto copy_on = module().copy;
  void* handle = handle_of(function, stream);
  if (blocks.bytes == 0 || blocks.count == 0) return;
  if (dest == nullptr || source == nullptr) {
    fail(function, dest == nullptr ? "dest" : "source", " is NULL");
  }
  for (const ptrdiff_t pitch : {blocks.dest_pitch, blocks.source_pitch}) {
    if (blocks.count == 1) break;
    if (pitch < 0 || static_cast<size_t>(pitch) < blocks.bytes) {
      fail(function, "a pitch of ", pitch, " bytes is less than a row of ", blocks.bytes);
    }
    if (blocks.count > static_cast<size_t>(PTRDIFF_MAX / pitch)) {
      fail(function, blocks.count, " rows that lie ", pitch, " bytes apart exceed any memory");
    }
  }
  // Rows without gaps are one row, which a GPU copies far faster than many short ones.
  const auto row = static_cast<ptrdiff_t>(blocks.bytes);
  const systole_rma_blocks_t shape = blocks.dest_pitch == row && blocks.source_pitch == row
                                         ? systole_rma_blocks_t{blocks.bytes * blocks.count, 1}
                                         : blocks;
  if (ranges_meet(dest, source, shape.bytes)) {
    fail(function, "the ", shape.bytes, " bytes at dest ", dest, " and source ", source,
         " overlap");
  }
  const Span span(*this, stream, "copy", blocks.bytes * blocks.count);
  copy_on(handle, dest, source, &shape);
}

void Devices::copy_and_wait(const char* function, int device, void* dest, const void* source,
                            size_t bytes) {
  systole_stream_t stream = create_stream(function, device, function);
  copy(function, stream, dest, source, bytes);
  wait(function, stream);
  destroy(function, stream);
}

void Devices::reduce(const char* function, systole_stream_t stream,
                     const systole_device_reduction_t& reduction) {
  State& it = state();
  void* handle = handle_of(function, stream);
  if (systole_reduction_valid(reduction.reduction, reduction.type) == 0) {
    fail(function, "reduction ", reduction.reduction, " is not defined on type ", reduction.type);
  }
  if (reduction.count == 0) return;
  const size_t size = systole_type_size(reduction.type);
  if (reduction.count > PTRDIFF_MAX / size)
    fail(function, "the count ", reduction.count, " exceeds any memory");
  const size_t bytes = reduction.count * size;
  const auto check = [&](const char* what, const void* buffer) {
    if (ask_location(buffer) != stream->device) {
      fail(function, what, " ", buffer, " is not memory of device ", stream->device);
    }
    // A complex number is aligned as its parts are.
    const size_t alignment = size > 2 && reduction.type >= SYSTOLE_COMPLEX_FLOAT ? size / 2 : size;
    if (reinterpret_cast<uintptr_t>(buffer) % alignment != 0) {
      fail(function, what, " ", buffer, " is not aligned to ", alignment, " bytes");
    }
    if (buffer != reduction.dest && ranges_meet(buffer, reduction.dest, bytes)) {
      fail(function, what, " ", buffer, " partly overlaps dest ", reduction.dest);
    }
  };
  check("dest", reduction.dest);
  if (reduction.left != nullptr || reduction.right != nullptr) {
    check("left", reduction.left);
    check("right", reduction.right);
  }
  if (reduction.type >= SYSTOLE_HALF && it.module.synchronize == nullptr)
    fail(function, "the component ", it.name, " has no half or bfloat16");
  const Span span(*this, stream, "reduce", bytes);
  if (it.module.reduce(handle, &reduction) == 0) {
    fail(function, "the devices of the component ", it.name, " have no long double");
  }
}

void Devices::atomic(const char* function, systole_stream_t stream,
                     const systole_device_atomic_t& atomic) {
  const auto atomic_on = module().atomic;
  void* handle = handle_of(function, stream);
  const Span span(*this, stream, "atomic");
  atomic_on(handle, &atomic);
}

void Devices::launch(const char* function, systole_stream_t stream, Function kernel,
                     const void* arguments, size_t bytes) {
  State& it = state();
  void* handle = handle_of(function, stream);
  if (it.module.launch == nullptr) {
    fail(function, "the devices of the component ", it.name,
         " cannot run a host function; launch a kernel on systole_stream_native(stream)");
  }
  if (kernel == nullptr) fail(function, "the kernel is NULL");
  if (arguments == nullptr && bytes != 0)
    fail(function, "the ", bytes, " bytes of arguments are at NULL");
  const Span span(*this, stream, "kernel");
  it.module.launch(handle, kernel, arguments, bytes);
}

void* Devices::kernel_pointer(const char* function, const void* address) {
  if (module().access == nullptr) {
    fail(function, "the CPU cannot reach the memory of the component ", component());
  }
  return module().access(address);
}

struct Devices::Span::Record {
  Devices& devices;
  void* stream;
  Trace::Row row;
  std::string name;
  size_t bytes;
  uint64_t start = 0;
};

Devices::Span::Span(Devices& devices, systole_stream_t stream, std::string_view name,
                    size_t bytes) {
  // A graph would call back at each of its launches.
  if (!devices.trace_.on() || devices.is_capturing("a traced span", stream)) return;
  record_ = new Record{devices, handle_of("a traced span", stream), stream->row, std::string(name),
                       bytes};
  devices.module().callback(
      record_->stream, [](void* record) { static_cast<Record*>(record)->start = Trace::now(); },
      record_);
}

Devices::Span::~Span() {
  if (record_ == nullptr) return;
  const auto end = [](void* argument) {
    const std::unique_ptr<Record> it(static_cast<Record*>(argument));
    it->devices.trace_.span(it->name, it->start, Trace::now(), it->row, -1, it->bytes);
  };
  record_->devices.module().callback(record_->stream, end, record_);
}

}  // namespace systole
