#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "allocator/locked_pool.hpp"

namespace tidemark::detail {

/// Neighbouring pages that leave the device, or return to it, as one: up to 256 MiB of a single span, or else one page.
struct PageExtent {
  /// A live or pending block that has some of its bytes.
  struct Occupant {
    Span* span;  ///< valid for as long as the locks of the survey are held
    AllocationInfo info;
    std::span<const std::byte> addresses;  ///< all of the block's
    std::size_t overlap;
    bool is_live;
  };

  Zone zone{};
  PageRun run;
  PageUse use{};
  std::vector<Occupant> blocks;
  bool has_holes = false;
  bool is_for_graphs = false;  ///< whether a live graph may use a hole or a freed block here
  bool is_exported = false;
  bool is_fixed = false;  ///< whether it must stay as it is, being exported or under a graph's second mapping

  bool is_on_device() const { return residency_of(use) == Residency::device; }
  bool lies_in_one_block() const { return blocks.size() == 1 && blocks.front().is_live && !has_holes; }
};

/// All of a pool's pages that are not idle. The caller must have locked the stream caches. It visits every block.
std::vector<PageExtent> survey_extents(const LockedPool& pool);

std::size_t total_bytes(std::span<const PageExtent> extents);
/// The total of the extents that pass. It locks the stream caches itself.
std::size_t bytes_where(const LockedPool& pool, const std::function<bool(const PageExtent&)>& passes);

/// Reports that the extents have moved, and shares the time between their blocks. `cause` may be null.
void note_moves(const LockedPool& pool, std::span<const PageExtent> extents, events::Move::Kind kind,
                const AllocationInfo* cause, std::chrono::nanoseconds stalled);

}  // namespace tidemark::detail
