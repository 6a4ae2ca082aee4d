#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tidemark::recording {

/// Values that each hold their own 64-bit key, in one array, chained from a hash table of places in it.
///
/// The values are large, and come and go all the time. A flat table would shift them as they do, and could not afford
/// to be as sparse as this one, in which nearly every search ends at its first step. A copy is three `memcpy`s.
template <class Value, std::uint64_t (*KeyOf)(const Value&)>
class SlabMap {
 public:
  std::size_t size() const noexcept { return slots_.size() - vacancies_.size(); }
  /// It never shrinks.
  std::size_t memory_bytes() const noexcept {
    return (slots_.size() * sizeof(Slot)) + ((heads_.size() + vacancies_.size()) * sizeof(Place));
  }

  /// Null if there is none. Adding moves the values.
  const Value* find(std::uint64_t key) const noexcept {
    for (Place place = heads_[bucket_of(key)]; place != chain_end; place = slots_[place].next) {
      if (KeyOf(slots_[place].value) == key) return &slots_[place].value;
    }
    return nullptr;
  }
  Value* find(std::uint64_t key) noexcept { return const_cast<Value*>(std::as_const(*this).find(key)); }

  /// Its key must be new.
  void add(const Value& value) {
    if (vacancies_.empty()) grow();
    const Place place = vacancies_.back();
    vacancies_.pop_back();
    slots_[place].value = value;
    link(place, KeyOf(value));
  }

  /// The key must be there.
  void erase(std::uint64_t key) {
    Place* link = &heads_[bucket_of(key)];
    while (KeyOf(slots_[*link].value) != key) link = &slots_[*link].next;
    vacancies_.push_back(*link);
    *link = std::exchange(slots_[*link].next, vacant);
  }

  void for_each(const auto& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.next != vacant) visit(slot.value);
    }
  }

  /// In order of key, in which they compress well and do not depend on how they came.
  std::vector<std::pair<std::uint64_t, const Value*>> in_order() const {
    std::vector<std::pair<std::uint64_t, const Value*>> order;
    order.reserve(size());
    for_each([&](const Value& value) { order.emplace_back(KeyOf(value), &value); });
    std::ranges::sort(order, {}, [](const auto& entry) { return entry.first; });
    return order;
  }

 private:
  using Place = std::uint32_t;
  static constexpr Place chain_end = ~Place{0};
  static constexpr Place vacant = chain_end - 1;
  static constexpr std::size_t buckets_per_slot = 4;

  struct Slot {
    Value value;
    Place next = vacant;
  };

  /// Addresses differ little in their low bits. The seed keeps a file from choosing keys that collide.
  std::size_t bucket_of(std::uint64_t key) const noexcept {
    constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;
    const std::uint64_t spread = (key ^ seed_) * golden_ratio;
    return ((spread ^ (spread >> 32)) * golden_ratio >> 32) & (heads_.size() - 1);
  }

  void link(Place place, std::uint64_t key) noexcept {
    slots_[place].next = std::exchange(heads_[bucket_of(key)], place);
  }

  /// Makes one vacancy, when there is none.
  void grow() {
    if (slots_.size() * buckets_per_slot >= heads_.size()) {
      heads_.assign(2 * heads_.size(), chain_end);
      for (Place place = 0; place < slots_.size(); ++place) link(place, KeyOf(slots_[place].value));
    }
    slots_.emplace_back();
    vacancies_.push_back(static_cast<Place>(slots_.size() - 1));
  }

  std::vector<Slot> slots_;
  std::vector<Place> vacancies_;
  std::vector<Place> heads_ = std::vector<Place>(buckets_per_slot, chain_end);  ///< a power of two of them
  std::uint64_t seed_ = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
};

}  // namespace tidemark::recording
