// Matching by context and tag, of posted receives or of unexpected messages.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace basic {

// Blocks that are kept for reuse, so that steady traffic allocates nothing.
class Arena {
 public:
  Arena() = default;
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  void* take(size_t bytes);
  void give(void* block, size_t bytes);

 private:
  struct Header {
    Header* next;
    size_t bytes;
  };

  std::array<Header*, 64> free_{};  // by the logarithm of their size
  Header* regions_ = nullptr;
  std::span<char> unused_;
};

struct MatchEntry {
  MatchEntry* next;
  uint64_t context;
  uint64_t tag;
};

struct Queue {
  void push(MatchEntry* item) {
    item->next = nullptr;
    (first == nullptr ? first : last->next) = item;
    last = item;
  }

  MatchEntry* first = nullptr;
  MatchEntry* last = nullptr;
};

// A hash table whose items with one key stay in order.
class Matcher {
 public:
  explicit Matcher(Arena& arena) : arena_(arena), buckets_(first_buckets_) {}

  bool empty() const { return count_ == 0; }

  void add(MatchEntry* item) {
    if (++count_ > buckets_.size()) grow();
    bucket(item->context, item->tag).push(item);
  }

  // The oldest with this key; null if there is none.
  const MatchEntry* find(uint64_t context, uint64_t tag) {
    const MatchEntry* item = count_ != 0 ? bucket(context, tag).first : nullptr;
    while (item != nullptr && (item->context != context || item->tag != tag)) item = item->next;
    return item;
  }

  // Removes that one, or else `only`.
  MatchEntry* take(uint64_t context, uint64_t tag, const MatchEntry* only = nullptr) {
    if (count_ == 0) return nullptr;
    Queue& queue = bucket(context, tag);
    for (MatchEntry *item = queue.first, *before = nullptr; item != nullptr;
         before = item, item = item->next) {
      if (only != nullptr ? item != only : item->context != context || item->tag != tag) continue;
      (before == nullptr ? queue.first : before->next) = item->next;
      if (queue.last == item) queue.last = before;
      --count_;
      return item;
    }
    return nullptr;
  }

 private:
  Queue& bucket(uint64_t context, uint64_t tag) {
    // The top bits of the product depend on all the bits of the key.
    return buckets_[(context ^ tag) * 0x9e3779b97f4a7c15 >> shift_];
  }
  void grow();

  Arena& arena_;
  std::array<Queue, 8> first_buckets_{};
  std::span<Queue> buckets_;
  unsigned shift_ = 64 - 3;
  size_t count_ = 0;
};

}  // namespace basic
