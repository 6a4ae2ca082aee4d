#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "tidemark/events/provenance.hpp"

namespace tidemark::python {

/// Remembers a FramePath by a well mixed 64-bit hash, in fixed memory and with no lock. It may forget any entry.
///
/// An entry is one word, so it cannot be torn: the path, and the 45 bits of the hash that leave room for it. Another 15
/// bits choose the set. A new hash is therefore taken for a known one with a chance of at most 1 in 2^43.
class PathCache {
 public:
  std::optional<events::FramePath> find(std::uint64_t hash) const noexcept {
    for (const auto& way : sets_[hash % set_count]) {
      const std::uint64_t entry = way.load(std::memory_order_acquire);
      if (entry != 0 && (entry ^ hash) <= path_mask) return static_cast<events::FramePath>(entry & path_mask);
    }
    return {};
  }

  /// It goes first in its set, and the oldest entry drops out.
  void add(std::uint64_t hash, events::FramePath path) noexcept {
    std::uint64_t entry = (hash & ~path_mask) | static_cast<std::uint64_t>(path);
    for (auto& way : sets_[hash % set_count]) entry = way.exchange(entry, std::memory_order_acq_rel);
  }

 private:
  static constexpr std::uint64_t path_mask = std::bit_ceil(events::max_frame_paths + 1) - 1;
  static constexpr std::size_t set_count = std::size_t{1} << 15;
  static constexpr std::size_t way_count = 4;

  alignas(64) std::array<std::array<std::atomic<std::uint64_t>, way_count>, set_count> sets_{};
};

}  // namespace tidemark::python
