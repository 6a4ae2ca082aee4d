#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <tsl/robin_map.h>

namespace tidemark::recording {

/// Values that each hold their own 64-bit key, packed in an array with a hash index beside it. They are large, so this
/// takes less memory than a flat table of them would, and is quicker to copy and go through.
template <class Value, std::uint64_t (*KeyOf)(const Value&)>
class DenseMap {
 public:
  DenseMap() { places_.max_load_factor(0.7F); }

  std::span<const Value> values() const noexcept { return values_; }

  /// Null if there is none. Adding or erasing moves the values.
  const Value* find(std::uint64_t key) const noexcept {
    const auto found = places_.find(key);
    return found != places_.end() ? &values_[found->second] : nullptr;
  }
  Value* find(std::uint64_t key) noexcept { return const_cast<Value*>(std::as_const(*this).find(key)); }

  /// Its key must be new.
  void add(const Value& value) {
    values_.push_back(value);
    places_.emplace(KeyOf(value), static_cast<std::uint32_t>(values_.size() - 1));
  }

  /// `value` must be one of its own.
  void erase(Value& value) {
    places_.erase(KeyOf(value));
    if (&value != &values_.back()) {
      value = values_.back();
      places_.find(KeyOf(value)).value() = static_cast<std::uint32_t>(&value - values_.data());
    }
    values_.pop_back();
  }

  /// In order of key, in which they compress well and do not depend on how they came.
  void for_each_in_order(const auto& visit) const {
    std::vector<std::pair<std::uint64_t, const Value*>> order;
    order.reserve(values_.size());
    for (const Value& value : values_) order.emplace_back(KeyOf(value), &value);
    std::ranges::sort(order, {}, [](const auto& entry) { return entry.first; });
    for (const auto& [key, value] : order) visit(*value);
  }

 private:
  /// Addresses differ little in their low bits. The seed keeps a file from choosing keys that collide.
  struct Hash {
    std::size_t operator()(std::uint64_t key) const noexcept {
      constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;
      const std::uint64_t spread = (key ^ seed) * golden_ratio;
      return ((spread ^ (spread >> 32)) * golden_ratio) >> 32;
    }

    std::uint64_t seed = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
  };

  std::vector<Value> values_;
  tsl::robin_map<std::uint64_t, std::uint32_t, Hash> places_;
};

}  // namespace tidemark::recording
