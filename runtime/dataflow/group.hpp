// The processes that run an array, and the collectives that set it up and report on it.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "runtime/handles/teams.hpp"

namespace systole::prt {

class Group {
 public:
  Group(const char* function, Team& team) : function_(function), team_(team) {}

  int rank() const { return team_.view.rank; }
  int size() const { return team_.view.size; }
  int pe_of(int rank) const { return team_.pe_of(rank); }
  Team& team() const { return team_; }

  void barrier() const { team_.router->barrier(function_); }
  // An allreduce in place.
  void reduce(std::span<int64_t> values, systole_reduction_t kind) const;

  // Sends parts[r] to rank r, and returns what each rank sent here.
  std::vector<std::string> exchange(const std::vector<std::string>& parts) const;
  // All the parts in rank order, at rank 0; empty elsewhere.
  std::string gather(std::string part) const;
  std::string broadcast(std::string text, int root) const;

 private:
  const char* function_;
  Team& team_;
};

// Values travel as bytes, and texts with their length.
template <class T>
void pack(std::string& bytes, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  const auto object = std::as_bytes(std::span(&value, 1));
  bytes.append(reinterpret_cast<const char*>(object.data()), object.size());
}
inline void pack_text(std::string& bytes, std::string_view text) {
  pack(bytes, text.size());
  bytes += text;
}
void pack_tuple(std::string& bytes, const int* tuple);

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view bytes(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  template <class T>
  T next() {
    T value{};
    const auto object = std::as_writable_bytes(std::span(&value, 1));
    bytes(object.size()).copy(reinterpret_cast<char*>(object.data()), object.size());
    return value;
  }
  std::string_view text() { return bytes(next<size_t>()); }
  // With its end mark.
  void tuple(std::vector<int>& into);

 private:
  std::string_view rest_;
};

}  // namespace systole::prt
