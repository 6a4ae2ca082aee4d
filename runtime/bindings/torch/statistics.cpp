#include "bindings/torch/statistics.hpp"

#include <algorithm>

namespace tidemark::pytorch {
namespace {

using detail::BlockFigures;
using detail::PoolFigures;

/// In the order of a StatArray. The first has the memory outside too, if `with_outside`.
std::array<BlockFigures, 3> by_size(const PoolFigures::Moment& moment, bool with_outside) {
  const auto& [small, large, outside] = moment;
  const BlockFigures all{.blocks = small.blocks + large.blocks,
                         .requested = small.requested + large.requested + (with_outside ? outside.requested : 0),
                         .occupied = small.occupied + large.occupied + (with_outside ? outside.occupied : 0),
                         .pending = small.pending + large.pending,
                         .total_blocks = small.total_blocks + large.total_blocks,
                         .total_requested = small.total_requested + large.total_requested,
                         .total_occupied = small.total_occupied + large.total_occupied};
  return {all, small, large};
}

std::uint64_t misses_of(const PoolFigures& figures) { return figures.now.small.misses + figures.now.large.misses; }

}  // namespace

void Statistics::Series::update(std::uint64_t now, std::uint64_t total_added, std::uint64_t earlier_peak) {
  current = static_cast<std::int64_t>(now);
  added = static_cast<std::int64_t>(total_added);
  peak = std::max({peak, current, static_cast<std::int64_t>(earlier_peak)});
}

void Statistics::Series::sample(std::uint64_t now) {
  const std::int64_t growth = std::max<std::int64_t>(static_cast<std::int64_t>(now) - current, 0);
  update(now, static_cast<std::uint64_t>(added + growth), 0);
}

void Statistics::Series::add_to(abi::Stat& stat) {
  stat.current += current;
  stat.peak = peak = std::max({peak, stat.peak, stat.current});
  stat.allocated += added - added_at_reset;
  stat.freed += added - added_at_reset - (current - current_at_reset);
}

void Statistics::update(const PoolFigures& figures) {
  const std::array present = by_size(figures.now, false);
  const std::array highest = by_size(figures.at_peak, true);
  const std::array reserved{figures.small_reserved + figures.large_reserved, figures.small_reserved,
                            figures.large_reserved};
  for (std::size_t size = 0; size < present.size(); ++size) {
    const BlockFigures& now = present[size];
    const BlockFigures& then = highest[size];
    blocks_[size].update(now.blocks, now.total_blocks, then.blocks);
    allocated_[size].update(now.occupied, now.total_occupied, then.occupied);
    active_[size].update(now.occupied + now.pending, now.total_occupied, then.occupied + then.pending);
    requested_[size].update(now.requested, now.total_requested, then.requested);
    reserved_[size].sample(reserved[size]);
  }
  requested_[0].peak = std::max(requested_[0].peak, static_cast<std::int64_t>(figures.peak_requested));
  reserved_[0].peak = std::max(reserved_[0].peak, static_cast<std::int64_t>(figures.peak_reserved));
}

void Statistics::add_to(abi::StatsHead& head, abi::StatsTail& tail, const PoolFigures& figures) {
  const std::scoped_lock lock{mutex_};
  update(figures);
  for (std::size_t size = 0; size < blocks_.size(); ++size) {
    Series{blocks_[size]}.add_to(head.active[size]);
    blocks_[size].add_to(head.allocation[size]);
    allocated_[size].add_to(head.allocated_bytes[size]);
    reserved_[size].add_to(head.reserved_bytes[size]);
    active_[size].add_to(tail.active_bytes[size]);
    requested_[size].add_to(tail.requested_bytes[size]);
  }
  tail.num_ooms = counts_.ooms;  // PyTorch's own count includes the failures that a retry made good
  tail.num_alloc_retries += counts_.retries;
  tail.num_sync_all_streams += counts_.trims;
  tail.num_device_alloc += static_cast<std::int64_t>(misses_of(figures) - misses_at_reset_);
  tail.num_device_free += counts_.releases;
}

void Statistics::count_trim(const PoolFigures& before, const PoolFigures& after) {
  const std::scoped_lock lock{mutex_};
  update(before);
  const std::int64_t reserved = reserved_[0].current;
  update(after);
  ++counts_.trims;
  if (reserved_[0].current < reserved) ++counts_.releases;
}

void Statistics::count_retry() {
  const std::scoped_lock lock{mutex_};
  ++counts_.retries;
}

void Statistics::count_oom() {
  const std::scoped_lock lock{mutex_};
  ++counts_.ooms;
}

void Statistics::reset_peaks(const PoolFigures& figures) {
  const std::scoped_lock lock{mutex_};
  for (Figure* figure : all_figures()) {
    for (Series& series : *figure) series.peak = 0;
  }
  update(figures);
}

void Statistics::reset_accumulated(const PoolFigures& figures) {
  const std::scoped_lock lock{mutex_};
  update(figures);
  for (Figure* figure : all_figures()) {
    for (Series& series : *figure) {
      series.added_at_reset = series.added;
      series.current_at_reset = series.current;
    }
  }
  counts_ = {};
  misses_at_reset_ = misses_of(figures);
}

}  // namespace tidemark::pytorch
