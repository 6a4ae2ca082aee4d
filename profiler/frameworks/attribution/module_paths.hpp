#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tidemark/label.hpp"

#include "base/hash.hpp"

namespace tidemark::frameworks::attribution {

/// The paths of a program's modules, by their addresses. Any thread may read it with no lock, while one at a time
/// changes it.
class ModulePaths {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 17;

  /// If there is no room, the module stays without a path.
  void set(const void* module, Label path) noexcept {
    std::size_t index = index_of(module, module);
    if (index == none) index = index_of(module, nullptr);
    if (index == none) return;
    slots_[index].path.store(path, std::memory_order_release);
    slots_[index].module.store(module, std::memory_order_release);
    ++generation_;
  }

  /// Call it before the module's address can be reused.
  void erase(const void* module) noexcept {
    const std::size_t index = index_of(module, module);
    if (index == none) return;
    slots_[index].module = nullptr;
    ++generation_;
  }

  /// Changes whenever a path has. Read it before `find`, to tell for how long the answer holds.
  std::uint64_t generation() const noexcept { return generation_.load(std::memory_order_acquire); }

  /// Empty for null, and for a module that has no path.
  Label find(const void* module) const noexcept {
    const std::size_t index = module != nullptr ? index_of(module, module) : none;
    return index != none ? slots_[index].path.load(std::memory_order_acquire) : Label{};
  }

 private:
  static constexpr std::size_t none = capacity;
  /// A module is in one of this many slots. A search does not stop at an empty one, so erasing leaves no tombstone.
  static constexpr std::size_t window = 8;

  struct Slot {
    std::atomic<const void*> module;
    std::atomic<Label> path;
  };

  /// The first of the module's slots that holds `wanted`.
  std::size_t index_of(const void* module, const void* wanted) const noexcept {
    const std::size_t first = events::hash_of(module);
    for (std::size_t i = 0; i < window; ++i) {
      const std::size_t index = (first + i) % capacity;
      if (slots_[index].module.load(std::memory_order_acquire) == wanted) return index;
    }
    return none;
  }

  std::array<Slot, capacity> slots_{};
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace tidemark::frameworks::attribution
