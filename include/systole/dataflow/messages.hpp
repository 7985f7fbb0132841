// What a channel of systole/dataflow.hpp can carry, and how that travels between processes.
//
// Strings, containers, pairs, tuples and optionals travel if their elements do. For a type of your
// own, list its fields in a member function, or in a free one that takes the object second:
//
//   void serialize(auto& archive) { archive(name, scores); }
//
// Any other type that can be moved, such as a pointer or a view, stays within one process.
#ifndef SYSTOLE_DATAFLOW_MESSAGES_HPP
#define SYSTOLE_DATAFLOW_MESSAGES_HPP

#include <prt.h>

#include <concepts>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <tuple>
#include <type_traits>
#include <typeindex>
#include <utility>

namespace systole::dataflow {

// Elements travel as bytes, any number in a packet.
template <class T>
concept Element = std::is_trivially_copyable_v<T> && alignof(T) <= 64;

// Any other message is an object, which has a packet to itself.
template <class T>
concept Sendable = Element<T> || (std::move_constructible<T> && alignof(T) <= 64);

namespace detail {

// ---- Whether bytes hold an address, as far as the fields of a plain struct show ----

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Parameters>
inline constexpr bool kIsA<Template<Parameters...>, Template> = true;

template <class T>
constexpr bool holds_address();

template <bool kTakesAddresses>
struct Field {
  template <class T>
    requires(kTakesAddresses || !holds_address<T>())
  operator T() const;
  template <class T>
    requires(!kTakesAddresses && holds_address<T>())
  operator T() const = delete;
};

template <class T, bool kTakesAddresses, size_t... kField>
constexpr bool has_fields(std::index_sequence<kField...> /*fields*/) {
  return requires {
    T{std::conditional_t<kField == 0, Field<kTakesAddresses>, Field<kTakesAddresses>>()...};
  };
}

// Each element of an array counts as a field.
template <class T, size_t kLeast, size_t kMost>
constexpr size_t count_fields() {
  if constexpr (constexpr size_t kMiddle = (kLeast + kMost + 1) / 2; kLeast == kMost) {
    return kLeast;
  } else if constexpr (has_fields<T, true>(std::make_index_sequence<kMiddle>())) {
    return count_fields<T, kMiddle, kMost>();
  } else {
    return count_fields<T, kLeast, kMiddle - 1>();
  }
}

template <class T>
constexpr bool holds_address() {
  if constexpr (std::is_pointer_v<T> || std::ranges::borrowed_range<T> ||
                kIsA<T, std::reference_wrapper>) {
    return true;
  } else if constexpr (kIsA<T, std::optional>) {
    return holds_address<typename T::value_type>();
  } else if constexpr (std::is_aggregate_v<T> && std::is_class_v<T>) {
    constexpr auto kFields =
        std::make_index_sequence<count_fields<T, 0, (sizeof(T) < 1024 ? sizeof(T) : 1024)>()>();
    return has_fields<T, true>(kFields) && !has_fields<T, false>(kFields);
  } else {
    return false;
  }
}

// ---- Archives: each walks over an object, and differs only in what it does with the leaves ----

template <class T, class Archive>
concept HasMember = requires(T& object, Archive& archive) { object.serialize(archive); };
template <class T, class Archive>
concept HasFunction = requires(T& object, Archive& archive) { serialize(archive, object); };
template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept Container = std::ranges::sized_range<T> && requires(T& all, typename T::value_type one) {
  all.insert(all.end(), std::move(one));
};

template <class T>
struct Stored {
  using Type = T;
};
template <class Key, class Value>
struct Stored<std::pair<const Key, Value>> {
  using Type = std::pair<Key, Value>;
};
template <class T>
using ItemOf = typename Stored<typename T::value_type>::Type;

// A container claims to be, whatever it holds.
template <class T>
constexpr bool is_copyable() {
  if constexpr (Container<T>) {
    return std::copy_constructible<ItemOf<T>>;
  } else {
    return std::copy_constructible<T>;
  }
}

template <class Self>
struct Archive {
  template <class... Fields>
  void operator()(Fields&... fields) {
    (walk(const_cast<std::remove_const_t<Fields>&>(fields)), ...);
  }

 private:
  friend Self;
  Archive() = default;

  template <class T>
  void walk(T& object) {
    Self& self = static_cast<Self&>(*this);
    if constexpr (Element<T>) {
      self.elements(std::addressof(object), 1);
    } else if constexpr (HasMember<T, Self>) {
      object.serialize(self);
    } else if constexpr (HasFunction<T, Self>) {
      serialize(self, object);
    } else if constexpr (TupleLike<T>) {
      std::apply(self, object);
    } else if constexpr (kIsA<T, std::optional> || Container<T>) {
      if constexpr (std::default_initializable<ItemOf<T>>) {
        self.items(object);
      } else {
        self.opaque(sizeof object);
      }
    } else {
      self.opaque(sizeof object);
    }
  }
};

template <class T>
concept Flat = std::ranges::contiguous_range<T> && Element<typename T::value_type> &&
               requires(T& all) { all.resize(0); };

// Only counts, if it has nowhere to write.
struct Writer : Archive<Writer> {
  template <class T>
  void elements(const T* first, size_t count) {
    if (bytes != nullptr && count != 0) std::memcpy(bytes + size, first, count * sizeof(T));
    size += count * sizeof(T);
  }
  template <class T>
  void items(const T& all) {
    if constexpr (kIsA<T, std::optional>) {
      const size_t count = all ? 1 : 0;
      (*this)(count);
      if (all) (*this)(*all);
    } else {
      const size_t count = std::ranges::size(all);
      (*this)(count);
      if constexpr (Flat<T>) {
        elements(all.data(), count);
      } else {
        for (const typename T::value_type& item : all) (*this)(item);
      }
    }
  }
  void opaque(size_t its_size) { size += its_size; }

  char* bytes = nullptr;
  size_t size = 0;
};

struct Reader : Archive<Reader> {
  template <class T>
  void elements(T* first, size_t count) {
    if (count != 0) std::memcpy(static_cast<void*>(first), bytes, count * sizeof(T));
    bytes += count * sizeof(T);
  }
  template <class T>
  void items(T& all) {
    size_t count = 0;
    (*this)(count);
    if constexpr (kIsA<T, std::optional>) {
      count != 0 ? (*this)(all.emplace()) : all.reset();
    } else if constexpr (Flat<T>) {
      all.resize(count);
      elements(all.data(), count);
    } else {
      for (all.clear(); count > 0; --count) {
        ItemOf<T> item{};
        (*this)(item);
        all.insert(all.end(), std::move(item));
      }
    }
  }
  static void opaque(size_t /*size*/) {}

  const char* bytes = nullptr;
};

struct Inspector : Archive<Inspector> {
  template <class T>
  void elements(const T* /*first*/, size_t /*count*/) {
    travels = travels && !holds_address<std::remove_all_extents_t<T>>();
  }
  template <class T>
  void items(const T& /*all*/) {
    // A type may contain itself.
    if (ItemOf<T> item{}; seen.insert(typeid(T)).second) (*this)(item);
  }
  void opaque(size_t /*size*/) { travels = false; }

  std::set<std::type_index> seen;
  bool travels = true;
};

// Whether it means the same in another process.
template <Sendable T>
bool travels() {
  if constexpr (Element<T>) {
    return !holds_address<std::remove_all_extents_t<T>>();
  } else if constexpr (std::default_initializable<T>) {
    static const bool answer = [] {
      Inspector inspector;
      T object{};
      inspector(object);
      return inspector.travels;
    }();
    return answer;
  } else {
    return false;
  }
}

// An exception from these cannot cross the library, and terminates.
template <class T>
inline constexpr prt_object_type_t kObjectType = {
    sizeof(T),
    [](void* to, void* from) noexcept {
      std::construct_at(static_cast<T*>(to), std::move(*static_cast<T*>(from)));
    },
    [](void* object) noexcept { std::destroy_at(static_cast<T*>(object)); },
    [](const void* object, void* bytes) noexcept {
      Writer writer;
      writer.bytes = static_cast<char*>(bytes);
      writer(*static_cast<const T*>(object));
      return writer.size;
    }};

}  // namespace detail
}  // namespace systole::dataflow

#endif
