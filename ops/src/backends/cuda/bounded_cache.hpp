#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <list>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/ops/dims.hpp"

#include "backends/interface/provider.hpp"

namespace tidemark::ops::dnn {

/// Everything that a cached object depends on: integers, enumerators, doubles and Dims.
class CacheKey {
 public:
  template <class... Parts>
  explicit CacheKey(const Parts&... parts) {
    (append(parts), ...);
  }

  bool operator==(const CacheKey& other) const { return bytes() == other.bytes(); }

  struct Hash {
    std::size_t operator()(const CacheKey& key) const { return std::hash<std::string_view>{}(key.bytes()); }
  };

 private:
  template <class Number>
  void append(Number number) {
    invariant(size_ < words_.size(), "a key has room for its parts");
    words_[size_++] = static_cast<Index>(number);
  }
  void append(double number) { append(std::bit_cast<Index>(number)); }
  void append(const Dims& dims) {
    append(dims.size());
    for (const Index value : dims) append(value);
  }

  std::string_view bytes() const { return {reinterpret_cast<const char*>(words_.data()), size_ * sizeof(Index)}; }

  std::array<Index, 40> words_{};
  std::size_t size_ = 0;
};

/// Keeps the values that were used most recently. It is for one thread at a time.
template <class Value>
class BoundedCache {
 public:
  /// `name` is a literal, for the metrics.
  BoundedCache(std::string_view name, std::size_t capacity) : name_{name}, capacity_{capacity} {}

  /// The value for that key, from `make` if there is none. The reference lasts until the next call.
  template <class Make>
  Value& get(Queue& queue, const CacheKey& key, Make make) {
    const auto found = places_.find(key);
    queue.count_lookup(name_, found != places_.end());
    if (found != places_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return entries_.front().second;
    }

    // Apart from the others, so that an exception leaves the two containers in step.
    Entries fresh;
    fresh.emplace_back(key, make());
    places_.emplace(key, fresh.begin());
    entries_.splice(entries_.begin(), fresh);
    if (entries_.size() > capacity_) {
      places_.erase(entries_.back().first);
      entries_.pop_back();
    }
    return entries_.front().second;
  }

 private:
  using Entries = std::list<std::pair<CacheKey, Value>>;

  std::string_view name_;
  std::size_t capacity_;
  Entries entries_;  ///< the most recent first
  std::unordered_map<CacheKey, typename Entries::iterator, CacheKey::Hash> places_;
};

}  // namespace tidemark::ops::dnn
