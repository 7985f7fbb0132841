// What a VDP of systole/dataflow.hpp uses while it fires: packets, and its lambda's parameters.
#ifndef SYSTOLE_DATAFLOW_SLOTS_HPP
#define SYSTOLE_DATAFLOW_SLOTS_HPP

#include <cstdint>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <systole/dataflow/messages.hpp>

namespace systole::dataflow {

namespace detail {
struct Unwind {};
}  // namespace detail

// One reference to an object, or to an array of elements, which may be in device memory. It belongs
// to the VDP that made or popped it, which may keep it between firings or leave it as a result of
// the run. Once pushed it must only be read.
template <Sendable T>
class Packet {
 public:
  Packet() = default;
  Packet(prt_vdp_t* vdp, prt_packet_t* packet) : vdp_(vdp), packet_(packet) {}
  Packet(Packet&& other) noexcept
      : vdp_(other.vdp_), packet_(std::exchange(other.packet_, nullptr)) {}
  Packet& operator=(Packet other) noexcept {
    std::swap(vdp_, other.vdp_);
    std::swap(packet_, other.packet_);
    return *this;
  }
  ~Packet() {
    if (packet_ != nullptr) prt_vdp_packet_release(vdp_, packet_);
  }

  explicit operator bool() const { return packet_ != nullptr; }
  T* data() const { return packet_ != nullptr ? static_cast<T*>(packet_->data) : nullptr; }
  size_t size() const { return packet_ != nullptr ? packet_->size / sizeof(T) : 0; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](size_t index) const { return data()[index]; }
  T& operator*() const { return *operator->(); }
  T* operator->() const {
    if (size() == 0) throw std::out_of_range("the packet has no element");
    return data();
  }
  prt_packet_t* get() const { return packet_; }
  // Leaves its reference to the caller.
  prt_packet_t* release() { return std::exchange(packet_, nullptr); }

 private:
  prt_vdp_t* vdp_ = nullptr;
  prt_packet_t* packet_ = nullptr;
};

// ---- The parameters of a VDP's lambda. Inputs and outputs are each numbered from the left. ----

template <Sendable T>
class In {
 public:
  In(prt_vdp_t* vdp, int slot) : vdp_(vdp), slot_(slot) {}

  Packet<T> pop() const {
    Packet<T> packet(vdp_, prt_vdp_channel_pop(vdp_, slot_));
    if constexpr (!Element<T> && std::default_initializable<T>) {
      if (prt_packet_type(packet.get()) == nullptr) {
        T object{};
        detail::Reader reader;
        reader.bytes = static_cast<const char*>(packet.get()->data);
        reader(object);
        return {vdp_, prt_vdp_object_new(vdp_, &detail::kObjectType<T>, std::addressof(object))};
      }
    }
    return packet;
  }
  // For a host VDP: pops a value. It is moved out of its packet, unless others have that too.
  auto take() const
    requires(!std::is_array_v<T>)
  {
    const Packet<T> packet = pop();
    if (Element<T> || prt_packet_is_unique(packet.get()) != 0) return T(std::move(*packet));
    if constexpr (detail::is_copyable<T>()) {
      return T(*packet);
    } else {
      throw std::logic_error("take() would have to copy a message that others have too");
    }
  }
  // Of an uncounted VDP: whether it is closed and empty.
  bool ended() const { return prt_vdp_channel_ended(vdp_, slot_) != 0; }
  // Ends a firing that may be waiting here, if another VDP has thrown.
  bool empty() const {
    if (prt_vdp_channel_empty(vdp_, slot_) == 0) return false;
    if (prt_vdp_cancelled(vdp_) != 0) throw detail::Unwind();
    return true;
  }
  // Whether later firings wait for a packet here.
  void on() const { prt_vdp_channel_on(vdp_, slot_); }
  void off() const { prt_vdp_channel_off(vdp_, slot_); }

 private:
  prt_vdp_t* vdp_;
  int slot_;
};

template <Sendable T>
class Out {
 public:
  Out(prt_vdp_t* vdp, int slot) : vdp_(vdp), slot_(slot) {}

  // Not cleared.
  Packet<T> make(size_t count = 1) const
    requires Element<T>
  {
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
    return {vdp_, prt_vdp_packet_new(vdp_, count * sizeof(T), nullptr)};
  }
  // The elements stay the caller's, and must last as long as any VDP has the packet.
  Packet<T> borrow(std::span<T> elements) const
    requires Element<T>
  {
    return {vdp_, prt_vdp_packet_new(vdp_, elements.size_bytes(), elements.data())};
  }
  // For a device VDP. Elements in pinned memory must last until its stream has copied them.
  Packet<T> upload(std::span<const T> elements) const
    requires Element<T>
  {
    return {vdp_, prt_vdp_packet_new_host_to_device(vdp_, elements.size_bytes(),
                                                    const_cast<T*>(elements.data()))};
  }

  void push(const Packet<T>& packet) const { prt_vdp_channel_push(vdp_, slot_, packet.get()); }
  void push(Packet<T>&& packet) const
    requires(!Element<T>)
  {
    prt_vdp_channel_give(vdp_, slot_, packet.release());
  }
  // For a host VDP: pushes a new packet with a copy of the value.
  void send(const T& value) const
    requires Element<T>
  {
    const Packet<T> packet = make();
    std::construct_at(packet.data(), value);
    push(packet);
  }
  // The same, but it moves the object.
  void send(T object) const
    requires(!Element<T>)
  {
    prt_vdp_channel_give(vdp_, slot_,
                         prt_vdp_object_new(vdp_, &detail::kObjectType<T>, std::addressof(object)));
  }
  // Ends the stream.
  void close() const { prt_vdp_channel_close(vdp_, slot_); }

 private:
  prt_vdp_t* vdp_;
  int slot_;
};

// A row of slots, whose number is given when the VDP is added.
template <class Slot>
class SlotRow {
 public:
  SlotRow(prt_vdp_t* vdp, int first, int count) : vdp_(vdp), first_(first), count_(count) {}

  size_t size() const { return static_cast<size_t>(count_); }
  Slot operator[](size_t index) const {
    if (index >= size())
      throw std::out_of_range("slot " + std::to_string(index) + " is not in a row of " +
                              std::to_string(count_));
    return {vdp_, first_ + static_cast<int>(index)};
  }

 private:
  prt_vdp_t* vdp_;
  int first_;
  int count_;
};
template <Sendable T>
using Ins = SlotRow<In<T>>;
template <Sendable T>
using Outs = SlotRow<Out<T>>;

// An uncounted VDP that has this parameter fires once more when its inputs have ended.
struct StreamEnd {
  explicit operator bool() const { return is_now; }
  bool is_now;
};

// The VDP itself.
class Self {
 public:
  Self(prt_vdp_t* vdp, int /*slot*/) : vdp_(vdp) {}

  int operator[](size_t index) const { return vdp_->tuple[index]; }
  // This one included.
  int firings_left() const { return vdp_->counter; }
  // Makes this firing the last.
  void finish() const { vdp_->counter = 1; }
  // Of one that fires on any input: the input slot whose turn it is.
  int ready() const { return prt_vdp_ready_input(vdp_); }
  void set_priority(int priority) const { prt_vdp_priority_set(vdp_, priority); }
  // Of a device VDP: for the vendor's interface, and for systole/device.h.
  CUstream_st* native_stream() const { return vdp_->stream; }
  systole_stream* stream() const { return prt_vdp_stream(vdp_); }
  prt_vdp_t* get() const { return vdp_; }

 private:
  prt_vdp_t* vdp_;
};

}  // namespace systole::dataflow

#endif
