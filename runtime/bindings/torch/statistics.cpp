#include "bindings/torch/statistics.hpp"

#include <algorithm>

namespace tidemark::pytorch {
using detail::BlockSum;
using detail::PoolFigures;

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
  const std::array by_size{&figures.all, &figures.small, &figures.large};
  for (std::size_t size = 0; size < by_size.size(); ++size) {
    const auto& [live, pending, total, reserved, peaks] = *by_size[size];
    const BlockSum active = live + pending;
    allocation_[size].update(live.blocks, total.blocks, peaks.live.blocks);
    allocated_bytes_[size].update(live.occupied, total.occupied, peaks.live.occupied);
    active_[size].update(active.blocks, total.blocks, peaks.active.blocks);
    active_bytes_[size].update(active.occupied, total.occupied, peaks.active.occupied);
    requested_bytes_[size].update(active.requested, total.requested, peaks.active.requested);
    reserved_bytes_[size].sample(reserved);
  }
  reserved_bytes_[0].peak = std::max(reserved_bytes_[0].peak, static_cast<std::int64_t>(figures.peak_reserved));
}

void Statistics::add_to(abi::StatsHead& head, abi::StatsTail& tail, const PoolFigures& figures) {
  const std::scoped_lock lock{mutex_};
  update(figures);
  for (std::size_t size = 0; size < allocation_.size(); ++size) {
    allocation_[size].add_to(head.allocation[size]);
    allocated_bytes_[size].add_to(head.allocated_bytes[size]);
    active_[size].add_to(head.active[size]);
    active_bytes_[size].add_to(tail.active_bytes[size]);
    requested_bytes_[size].add_to(tail.requested_bytes[size]);
    reserved_bytes_[size].add_to(head.reserved_bytes[size]);
  }
  tail.num_ooms = counts_.ooms;  // PyTorch's own count includes the failures that a retry made good
  tail.num_alloc_retries += counts_.retries;
  tail.num_device_alloc += static_cast<std::int64_t>(figures.misses - misses_at_reset_);
  tail.num_device_free += counts_.releases;
}

void Statistics::count_trim(const PoolFigures& before, const PoolFigures& after) {
  const std::scoped_lock lock{mutex_};
  update(before);
  update(after);
  if (after.all.reserved < before.all.reserved) ++counts_.releases;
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
  misses_at_reset_ = figures.misses;
}

}  // namespace tidemark::pytorch
