// The dataflow runtime of prt.h for C++20. A VDP is a lambda, and its parameters are its slots.
//
//   Array array({.threads = 2});
//   auto source = array.add({0}, 100, [n = 0](Out<int> out) mutable { out.send(n++); });
//   auto sink = array.add({1}, 100, [](In<int> in) { std::cout << *in.pop() << '\n'; });
//   array.connect(source.out<0>(), sink.in<0>());
//   array.run();
#ifndef SYSTOLE_DATAFLOW_HPP
#define SYSTOLE_DATAFLOW_HPP

// Unlike #error, a missing file stops the compiler, so that no other error follows.
#if __cplusplus <= 201703L
#include "systole/dataflow.hpp needs C++20: compile with -std=c++20"
#endif

#include <prt.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

namespace systole::dataflow {

using Tuple = std::vector<int>;

// Elements travel as bytes.
template <class T>
concept Element = std::is_trivially_copyable_v<T> && alignof(T) <= 64;

// What Array::run throws in the processes other than one where a VDP threw.
struct Cancelled : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace detail {
struct Unwind {};
}  // namespace detail

// One reference to an array of elements, which may be in device memory. It belongs to the VDP that
// made or popped it, which may keep it between firings or leave it as a result of the run. Once
// pushed it must only be read.
template <Element T>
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

 private:
  prt_vdp_t* vdp_ = nullptr;
  prt_packet_t* packet_ = nullptr;
};

// ---- The parameters of a VDP's lambda. Inputs and outputs are each numbered from the left. ----

template <Element T>
class In {
 public:
  In(prt_vdp_t* vdp, int slot) : vdp_(vdp), slot_(slot) {}

  Packet<T> pop() const { return {vdp_, prt_vdp_channel_pop(vdp_, slot_)}; }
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

template <Element T>
class Out {
 public:
  Out(prt_vdp_t* vdp, int slot) : vdp_(vdp), slot_(slot) {}

  // Not cleared.
  Packet<T> make(size_t count = 1) const {
    if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
    return {vdp_, prt_vdp_packet_new(vdp_, count * sizeof(T), nullptr)};
  }
  // The elements stay the caller's, and must last as long as any VDP has the packet.
  Packet<T> borrow(std::span<T> elements) const {
    return {vdp_, prt_vdp_packet_new(vdp_, elements.size_bytes(), elements.data())};
  }
  // For a device VDP. Elements in pinned memory must last until its stream has copied them.
  Packet<T> upload(std::span<const T> elements) const {
    return {vdp_, prt_vdp_packet_new_host_to_device(vdp_, elements.size_bytes(),
                                                    const_cast<T*>(elements.data()))};
  }

  void push(const Packet<T>& packet) const { prt_vdp_channel_push(vdp_, slot_, packet.get()); }
  // For a host VDP: pushes a new packet with a copy of the value.
  void send(const T& value) const {
    const Packet<T> packet = make();
    std::construct_at(packet.data(), value);
    push(packet);
  }

 private:
  prt_vdp_t* vdp_;
  int slot_;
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
  // Of a device VDP: for the vendor's interface, and for systole/device.h.
  CUstream_st* native_stream() const { return vdp_->stream; }
  systole_stream* stream() const { return prt_vdp_stream(vdp_); }
  prt_vdp_t* get() const { return vdp_; }

 private:
  prt_vdp_t* vdp_;
};

// ---- Building an array ----

// The ends of a channel. Write them out, as From<int>{{1, 2}, 0}, for a VDP that is not at hand.
template <Element T>
struct From {
  Tuple tuple;
  int slot;
};
template <Element T>
struct To {
  Tuple tuple;
  int slot;
};

struct Look {
  std::string name{};
  int color = 0x4e79a7;
};

struct Link {
  size_t max_count = SIZE_MAX;  // of elements in a packet
  bool on = true;
};

inline prt_mapping_t on_thread(int rank) { return {PRT_LOCATION_HOST, rank}; }
inline prt_mapping_t on_device(int rank) { return {PRT_LOCATION_DEVICE, rank}; }

struct Options {
  int threads = 1;  // in each process, as are devices
  int devices = 0;
  // Without it, the sum of a tuple's integers picks the thread.
  std::function<prt_mapping_t(const Tuple& tuple, int total_threads, int total_devices)> mapping{};
  shmem_team_t team = SHMEM_TEAM_WORLD;
  bool aggressive = false;
  std::string timeline{};  // an SVG file to write
};

namespace detail {

enum class Role { kInput, kOutput, kSelf };

template <class Parameter>
struct Slot {
  static_assert(sizeof(Parameter) == 0, "a VDP's parameters are In<T>, Out<T> and Self");
};
template <class T>
struct Slot<In<T>> {
  static constexpr Role kRole = Role::kInput;
  using Inputs = std::tuple<To<T>>;
  using Outputs = std::tuple<>;
};
template <class T>
struct Slot<Out<T>> {
  static constexpr Role kRole = Role::kOutput;
  using Inputs = std::tuple<>;
  using Outputs = std::tuple<From<T>>;
};
template <>
struct Slot<Self> {
  static constexpr Role kRole = Role::kSelf;
  using Inputs = std::tuple<>;
  using Outputs = std::tuple<>;
};

template <class... Parameters>
struct Signature {
  using Inputs = decltype(std::tuple_cat(std::declval<typename Slot<Parameters>::Inputs>()...));
  using Outputs = decltype(std::tuple_cat(std::declval<typename Slot<Parameters>::Outputs>()...));

  template <class Function>
  static void call(Function& function, [[maybe_unused]] prt_vdp_t* vdp) {
    int taken[3] = {};
    [[maybe_unused]] const auto next_slot = [&](Role role) {
      return taken[static_cast<int>(role)]++;
    };
    // Braces evaluate from the left.
    std::tuple<Parameters...> arguments{Parameters(vdp, next_slot(Slot<Parameters>::kRole))...};
    std::apply(function, arguments);
  }
};

template <class Result, class... Parameters>
Signature<std::remove_cvref_t<Parameters>...> signature_of(Result (*)(Parameters...));
template <class Result, class Class, class... Parameters>
Signature<std::remove_cvref_t<Parameters>...> signature_of(Result (Class::*)(Parameters...));
template <class Result, class Class, class... Parameters>
Signature<std::remove_cvref_t<Parameters>...> signature_of(Result (Class::*)(Parameters...) const);
template <class Function>
auto signature_of(const Function&) -> decltype(signature_of(&Function::operator()));

template <class... Ends>
bool has_end(const std::tuple<Ends...>* /*ends*/, int slot, const std::type_info& end) {
  const std::array<const std::type_info*, sizeof...(Ends)> types{&typeid(Ends)...};
  // The runtime reports a slot that is out of range.
  return static_cast<size_t>(slot) >= types.size() || *types[static_cast<size_t>(slot)] == end;
}

// A VDP's local store.
struct Store {
  void* function;
  bool (*takes)(bool input, int slot, const std::type_info& end);
};

template <class Inputs, class Outputs>
bool takes(bool input, int slot, const std::type_info& end) {
  return input ? has_end(static_cast<Inputs*>(nullptr), slot, end)
               : has_end(static_cast<Outputs*>(nullptr), slot, end);
}

inline std::string text_of(const Tuple& tuple) {
  std::string text;
  for (const int part : tuple) text += (text.empty() ? "(" : ",") + std::to_string(part);
  return text + ")";
}

inline int* new_tuple(const Tuple& tuple) {
  if (tuple.empty() || std::ranges::count(tuple, INT_MAX) != 0) {
    throw std::invalid_argument("a tuple has at least one integer, and none is INT_MAX");
  }
  auto* copy = static_cast<int*>(std::malloc((tuple.size() + 1) * sizeof(int)));
  if (copy == nullptr) throw std::bad_alloc();
  *std::ranges::copy(tuple, copy).out = INT_MAX;
  return copy;
}

}  // namespace detail

// Names a VDP that was added, in whichever process it runs.
template <class Inputs, class Outputs>
struct Node {
  template <size_t kSlot>
  std::tuple_element_t<kSlot, Inputs> in() const {
    return {tuple, kSlot};
  }
  template <size_t kSlot>
  std::tuple_element_t<kSlot, Outputs> out() const {
    return {tuple, kSlot};
  }

  Tuple tuple;
};

// Each process makes the same calls, or only those that concern its own VDPs.
class Array {
 public:
  explicit Array(Options options = {})
      : mapping_(std::move(options.mapping)),
        vsa_(prt_vsa_new_on_team(options.team, options.threads, options.devices, this, map),
             prt_vsa_retire) {
    if (options.aggressive) {
      prt_vsa_config_set(get(), PRT_VDP_SCHEDULING, PRT_VDP_SCHEDULING_AGGRESSIVE);
    }
    if (!options.timeline.empty()) prt_vsa_svg_file_set(get(), options.timeline.c_str());
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  // The array keeps the function, and whatever that owns, if the VDP is mapped to this process.
  template <class Function>
  auto add(Tuple tuple, int firings, Function function, const Look& look = {}) {
    using Signature = decltype(detail::signature_of(function));
    using Inputs = typename Signature::Inputs;
    using Outputs = typename Signature::Outputs;
    prt_vdp_t* vdp = prt_vdp_new(detail::new_tuple(tuple), firings, fire<Signature, Function>,
                                 sizeof(detail::Store), std::tuple_size_v<Inputs>,
                                 std::tuple_size_v<Outputs>, look.color);
    if (!look.name.empty()) prt_vdp_name_set(vdp, look.name.c_str());
    prt_vsa_vdp_insert(get(), vdp);
    if (prt_vdp_t* own = find(tuple)) {
      Body body(new Function(std::move(function)),
                [](void* kept) { delete static_cast<Function*>(kept); });
      store_of(own) = {bodies_.emplace_back(std::move(body)).get(), detail::takes<Inputs, Outputs>};
    }
    return Node<Inputs, Outputs>{std::move(tuple)};
  }

  // After both VDPs were added, or those of them that are this process's.
  template <class T>
  void connect(const From<T>& from, const To<T>& to, const Link& link = {}) {
    const size_t max_size = std::min(link.max_count, SIZE_MAX / sizeof(T)) * sizeof(T);
    const auto end = [&] {
      return prt_channel_new(max_size, detail::new_tuple(from.tuple), from.slot,
                             detail::new_tuple(to.tuple), to.slot);
    };
    if (prt_vdp_t* source = find(from.tuple)) {
      check_type(source, false, from);
      prt_vdp_channel_insert(source, end(), PRT_OUTPUT_CHANNEL, from.slot);
    }
    if (prt_vdp_t* dest = find(to.tuple)) {
      check_type(dest, true, to);
      prt_channel_t* channel = end();
      if (!link.on) prt_channel_off(channel);
      prt_vdp_channel_insert(dest, channel, PRT_INPUT_CHANNEL, to.slot);
    }
  }

  // Collective, and once. Returns the seconds that it took. If a VDP throws, the run ends in every
  // process; its own rethrows the exception, and the others throw Cancelled.
  double run() {
    const double seconds = prt_vsa_run(get());
    if (thrown_) std::rethrow_exception(thrown_);
    if (const char* reason = prt_vsa_cancelled(get())) throw Cancelled(reason);
    return seconds;
  }

  // Collective.
  void write_graph(const std::string& path) const { prt_vsa_graph_write(get(), path.c_str()); }

  prt_vsa_t* get() const { return vsa_.get(); }

 private:
  using Body = std::unique_ptr<void, void (*)(void*)>;

  static detail::Store& store_of(prt_vdp_t* vdp) {
    return *static_cast<detail::Store*>(vdp->local_store);
  }

  // For ends that were written out. The two ends of a channel have one type, wherever they are.
  template <class End>
  static void check_type(prt_vdp_t* vdp, bool input, const End& end) {
    if (store_of(vdp).takes(input, end.slot, typeid(End))) return;
    throw std::invalid_argument("VDP " + detail::text_of(end.tuple) +
                                (input ? " input " : " output ") + std::to_string(end.slot) +
                                " has another type than its channel");
  }

  static prt_mapping_t map(int* tuple, void* array, int threads, int devices) {
    Array& self = *static_cast<Array*>(array);
    self.scratch_.clear();
    for (; *tuple != INT_MAX; ++tuple) self.scratch_.push_back(*tuple);
    try {
      if (self.mapping_) return self.mapping_(self.scratch_, threads, devices);
    } catch (const std::exception& error) {
      // It cannot pass through C. The runtime ends the job for the rank, and names the tuple.
      std::fprintf(stderr, "systole: the mapping threw an exception: %s\n", error.what());
      return on_thread(-1);
    }
    unsigned sum = 0;
    for (const int part : self.scratch_) sum += static_cast<unsigned>(part);
    const auto place =
        static_cast<int>(sum % static_cast<unsigned>(threads > 0 ? threads : devices));
    return threads > 0 ? on_thread(place) : on_device(place);
  }

  template <class Signature, class Function>
  static void fire(prt_vdp_t* vdp) {
    try {
      Signature::call(*static_cast<Function*>(store_of(vdp).function), vdp);
    } catch (const detail::Unwind&) {
      return;
    } catch (const std::exception& error) {
      cancel(vdp, error.what());
    } catch (...) {
      cancel(vdp, "an exception of an unknown type");
    }
  }

  static void cancel(prt_vdp_t* vdp, const char* reason) {
    Array& self = *static_cast<Array*>(vdp->global_store);
    if (!self.has_thrown_.exchange(true)) self.thrown_ = std::current_exception();
    prt_vdp_cancel(vdp, reason);
  }

  prt_vdp_t* find(const Tuple& tuple) {
    scratch_ = tuple;
    scratch_.push_back(INT_MAX);
    return prt_vsa_vdp_find(get(), scratch_.data());
  }

  decltype(Options::mapping) mapping_;
  Tuple scratch_;
  std::unique_ptr<prt_vsa_t, void (*)(prt_vsa_t*)> vsa_;
  std::vector<Body> bodies_;  // they go first, as they may hold packets
  std::atomic<bool> has_thrown_ = false;
  std::exception_ptr thrown_;
};

}  // namespace systole::dataflow

#endif
