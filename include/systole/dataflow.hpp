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
#include <optional>
#include <stdexcept>
#include <string>
#include <systole/dataflow/slots.hpp>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

namespace systole::dataflow {

using Tuple = std::vector<int>;

// What Array::run throws in the processes other than one where a VDP threw.
struct Cancelled : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// ---- Building an array ----

// The ends of a channel. Write them out, as From<int>{{1, 2}, 0}, for a VDP that is not at hand.
template <Sendable T>
struct From {
  Tuple tuple;
  int slot;
};
template <Sendable T>
struct To {
  Tuple tuple;
  int slot;
};

// How a VDP is shown, and when it fires.
struct Look {
  std::string name{};
  int color = 0x4e79a7;
  std::vector<int> rows{};  // the number of slots of each Ins and Outs parameter, from the left
  bool any = false;         // it fires when any one input is ready
  int priority = 0;         // the highest fires first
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
  std::string timeline{};         // an SVG file to write
  std::optional<bool> balance{};  // as PRT_BALANCE
};

namespace detail {

enum class Role { kInput, kOutput, kSelf, kEnd };

template <Role kTheRole, class Ends = std::tuple<>, bool kTheRow = false>
struct SlotTraits {
  static constexpr Role kRole = kTheRole;
  static constexpr bool kIsRow = kTheRow;
  using Inputs = std::conditional_t<kRole == Role::kInput, Ends, std::tuple<>>;
  using Outputs = std::conditional_t<kRole == Role::kOutput, Ends, std::tuple<>>;
};

template <class Parameter>
struct Slot {
  static_assert(sizeof(Parameter) == 0,
                "a VDP's parameters are In<T>, Out<T>, Ins<T>, Outs<T>, Self and StreamEnd");
};
template <class T>
struct Slot<In<T>> : SlotTraits<Role::kInput, std::tuple<To<T>>> {};
template <class T>
struct Slot<Out<T>> : SlotTraits<Role::kOutput, std::tuple<From<T>>> {};
template <class T>
struct Slot<Ins<T>> : SlotTraits<Role::kInput, std::tuple<To<T>>, true> {};
template <class T>
struct Slot<Outs<T>> : SlotTraits<Role::kOutput, std::tuple<From<T>>, true> {};
template <>
struct Slot<Self> : SlotTraits<Role::kSelf> {};
template <>
struct Slot<StreamEnd> : SlotTraits<Role::kEnd> {};

// The first slot of each input parameter, or of each output parameter, and then their end.
template <class Ends>
using Starts = std::array<int, std::tuple_size_v<Ends> + 1>;

template <class... Parameters>
struct Signature {
  using Inputs = decltype(std::tuple_cat(std::declval<typename Slot<Parameters>::Inputs>()...));
  using Outputs = decltype(std::tuple_cat(std::declval<typename Slot<Parameters>::Outputs>()...));
  using Rows = std::array<int, (0 + ... + (Slot<Parameters>::kIsRow ? 1 : 0))>;
  static constexpr bool kSeesEnd = (std::is_same_v<Parameters, StreamEnd> || ...);

  template <class Ends, Role kRole>
  static Starts<Ends> starts([[maybe_unused]] const Rows& rows) {
    Starts<Ends> all{};
    size_t row = 0;
    size_t index = 0;
    [[maybe_unused]] const auto add = [&](Role role, bool is_row) {
      const int count = is_row ? rows.at(row++) : 1;
      if (role != kRole) return;
      all.at(index + 1) = all.at(index) + count;
      ++index;
    };
    (add(Slot<Parameters>::kRole, Slot<Parameters>::kIsRow), ...);
    return all;
  }

  template <class Function>
  static void call(Function& function, [[maybe_unused]] prt_vdp_t* vdp,
                   [[maybe_unused]] const Rows& rows, [[maybe_unused]] bool is_at_end) {
    [[maybe_unused]] int taken[3] = {};
    [[maybe_unused]] size_t row = 0;
    [[maybe_unused]] const auto next = [&]<class Parameter>(std::type_identity<Parameter>) {
      if constexpr (std::is_same_v<Parameter, StreamEnd>) {
        return StreamEnd{is_at_end};
      } else if constexpr (int& slot = taken[static_cast<int>(Slot<Parameter>::kRole)];
                           Slot<Parameter>::kIsRow) {
        const int count = rows[row++];
        return Parameter(vdp, std::exchange(slot, slot + count), count);
      } else {
        return Parameter(vdp, slot++);
      }
    };
    // Braces evaluate from the left.
    std::tuple<Parameters...> arguments{next(std::type_identity<Parameters>())...};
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
bool has_end(const std::tuple<Ends...>* /*ends*/, const Starts<std::tuple<Ends...>>& starts,
             int slot, const std::type_info& end) {
  const std::array<const std::type_info*, sizeof...(Ends)> types{&typeid(Ends)...};
  const auto index =
      static_cast<size_t>(std::ranges::upper_bound(starts, slot) - starts.begin() - 1);
  // The runtime reports a slot that is out of range.
  return index >= types.size() || *types[index] == end;
}

// A VDP's local store.
struct Store {
  void* body;
  bool (*takes)(const void* body, bool input, int slot, const std::type_info& end);
};

template <class Signature, class Function>
struct Body {
  static bool takes(const void* body, bool input, int slot, const std::type_info& end) {
    using Inputs = typename Signature::Inputs;
    using Outputs = typename Signature::Outputs;
    const auto& rows = static_cast<const Body*>(body)->rows;
    return input ? has_end(static_cast<Inputs*>(nullptr),
                           Signature::template starts<Inputs, Role::kInput>(rows), slot, end)
                 : has_end(static_cast<Outputs*>(nullptr),
                           Signature::template starts<Outputs, Role::kOutput>(rows), slot, end);
  }

  Function function;
  [[no_unique_address]] typename Signature::Rows rows;
};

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
  // Inputs and outputs are each counted by parameter. `index` is for a row.
  template <size_t kParameter>
  std::tuple_element_t<kParameter, Inputs> in(int index = 0) const {
    return {tuple, slot_at(inputs[kParameter], inputs[kParameter + 1], index)};
  }
  template <size_t kParameter>
  std::tuple_element_t<kParameter, Outputs> out(int index = 0) const {
    return {tuple, slot_at(outputs[kParameter], outputs[kParameter + 1], index)};
  }

  Tuple tuple;
  detail::Starts<Inputs> inputs;
  detail::Starts<Outputs> outputs;

 private:
  int slot_at(int first, int end, int index) const {
    if (index >= 0 && index < end - first) return first + index;
    throw std::out_of_range("VDP " + detail::text_of(tuple) + " has no slot " +
                            std::to_string(index) + " in a row of " + std::to_string(end - first));
  }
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
    if (options.balance)
      prt_vsa_config_set(get(), PRT_BALANCE, *options.balance ? PRT_BALANCE_ON : PRT_BALANCE_OFF);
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
    using Body = detail::Body<Signature, Function>;
    typename Signature::Rows rows{};
    if (look.rows.size() != rows.size() ||
        std::ranges::any_of(look.rows, [](int n) { return n < 0; })) {
      throw std::invalid_argument("VDP " + detail::text_of(tuple) + " needs " +
                                  std::to_string(rows.size()) +
                                  " sizes in `rows`, one for each Ins and Outs, and none negative");
    }
    std::ranges::copy(look.rows, rows.begin());
    Node<Inputs, Outputs> node{std::move(tuple),
                               Signature::template starts<Inputs, detail::Role::kInput>(rows),
                               Signature::template starts<Outputs, detail::Role::kOutput>(rows)};
    prt_vdp_t* vdp =
        prt_vdp_new(detail::new_tuple(node.tuple), firings, fire<Signature, Body, false>,
                    sizeof(detail::Store), node.inputs.back(), node.outputs.back(), look.color);
    if (!look.name.empty()) prt_vdp_name_set(vdp, look.name.c_str());
    if (look.any) prt_vdp_fire_on_any(vdp);
    if (look.priority != 0) prt_vdp_priority_set(vdp, look.priority);
    if constexpr (Signature::kSeesEnd) prt_vdp_end_function_set(vdp, fire<Signature, Body, true>);
    prt_vsa_vdp_insert(get(), vdp);
    if (prt_vdp_t* own = find(node.tuple)) {
      Owned body(new Body{std::move(function), rows},
                 [](void* kept) { delete static_cast<Body*>(kept); });
      store_of(own) = {bodies_.emplace_back(std::move(body)).get(), Body::takes};
    }
    return node;
  }

  // The same without a count: it fires until its stream ends, as PRT_UNCOUNTED says.
  template <class Function>
    requires(!std::is_arithmetic_v<Function>)
  auto add(Tuple tuple, Function function, const Look& look = {}) {
    return add(std::move(tuple), PRT_UNCOUNTED, std::move(function), look);
  }

  // After both VDPs were added, or those of them that are this process's. An output may be
  // connected to several inputs, which all get its packets.
  template <class T>
  void connect(const From<T>& from, const To<T>& to, const Link& link = {}) {
    const size_t max_size =
        !Element<T> ? SIZE_MAX : std::min(link.max_count, SIZE_MAX / sizeof(T)) * sizeof(T);
    const auto end = [&] {
      return prt_channel_new(max_size, detail::new_tuple(from.tuple), from.slot,
                             detail::new_tuple(to.tuple), to.slot);
    };
    if (prt_vdp_t* source = find(from.tuple)) {
      check_type(source, false, from);
      prt_channel_t* channel = end();
      if (!detail::travels<T>()) prt_channel_keep_local(channel);
      prt_vdp_channel_insert(source, channel, PRT_OUTPUT_CHANNEL, from.slot);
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
  using Owned = std::unique_ptr<void, void (*)(void*)>;

  static detail::Store& store_of(prt_vdp_t* vdp) {
    return *static_cast<detail::Store*>(vdp->local_store);
  }

  // For ends that were written out. The two ends of a channel have one type, wherever they are.
  template <template <class> class Side, class T>
  static void check_type(prt_vdp_t* vdp, bool input, const Side<T>& end) {
    const detail::Store& store = store_of(vdp);
    const bool matches = store.takes(store.body, input, end.slot, typeid(end));
    if (matches && (Element<T> || vdp->location == PRT_LOCATION_HOST)) return;
    throw std::invalid_argument("VDP " + detail::text_of(end.tuple) +
                                (input ? " input " : " output ") + std::to_string(end.slot) +
                                (matches
                                     ? " is on a device, which takes only trivially copyable types"
                                     : " has another type than its channel"));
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

  template <class Signature, class Body, bool kIsAtEnd>
  static void fire(prt_vdp_t* vdp) {
    try {
      Body& body = *static_cast<Body*>(store_of(vdp).body);
      Signature::call(body.function, vdp, body.rows, kIsAtEnd);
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
  std::vector<Owned> bodies_;  // they go first, as they may hold packets
  std::atomic<bool> has_thrown_ = false;
  std::exception_ptr thrown_;
};

}  // namespace systole::dataflow

#endif
