#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "tidemark/events/provenance.hpp"

namespace tidemark::python {

struct KnownPath {
  events::FramePath frames{};
  bool calls_method = false;  ///< whether any frame runs the method whose receivers are noted
};

/// Remembers a KnownPath by a well mixed 64-bit hash, in fixed memory and with no lock. It may forget any entry.
///
/// An entry is one word, so it cannot be torn: the path, and the 44 bits of the hash that leave room for it. Other bits
/// choose the set. A new hash is therefore taken for a known one with a chance of at most 1 in 2^42.
///
/// It uses one page at first, and twice as much whenever it is half full. Spread over its whole megabyte, a loop's
/// stacks would each take a place in the TLB from the program.
class PathCache {
 public:
  std::optional<KnownPath> find(std::uint64_t hash) const noexcept {
    for (const auto& way : sets_[hash & (sets_in_use() - 1)]) {
      const std::uint64_t entry = way.load(std::memory_order_acquire);
      if (entry != 0 && (entry ^ hash) <= value_mask) [[likely]] {
        return KnownPath{static_cast<events::FramePath>((entry & value_mask) >> 1U), (entry & 1U) != 0};
      }
    }
    return {};
  }

  /// It goes first in its set, and the oldest entry drops out.
  void add(std::uint64_t hash, KnownPath path) noexcept {
    // Entries are not moved when the sets double, so half of them are forgotten.
    const std::size_t sets = sets_in_use();
    if (sets < max_sets && ++added_ == sets * way_count / 2) {
      added_ = 0;
      ++doublings_;
    }
    std::uint64_t entry =
        (hash & ~value_mask) | (static_cast<std::uint64_t>(path.frames) << 1U) | (path.calls_method ? 1U : 0U);
    for (auto& way : sets_[hash & (sets_in_use() - 1)]) entry = way.exchange(entry, std::memory_order_acq_rel);
  }

 private:
  static constexpr std::uint64_t value_mask = (2 * std::bit_ceil(events::max_frame_paths + 1)) - 1;
  static constexpr std::size_t first_sets = std::size_t{1} << 7;
  static constexpr std::size_t max_sets = std::size_t{1} << 15;
  static constexpr std::size_t way_count = 4;

  std::size_t sets_in_use() const noexcept {
    return std::min(first_sets << doublings_.load(std::memory_order_relaxed), max_sets);
  }

  std::atomic<unsigned> doublings_ = 0;
  std::atomic<std::size_t> added_ = 0;  ///< since the last doubling
  alignas(64) std::array<std::array<std::atomic<std::uint64_t>, way_count>, max_sets> sets_{};
};

}  // namespace tidemark::python
