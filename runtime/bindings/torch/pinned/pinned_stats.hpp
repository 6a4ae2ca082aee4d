#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "bindings/torch/pinned/host_abi.hpp"

namespace tidemark::pytorch {

/// The pinned pool's part of `torch.cuda.host_memory_stats()`. A block counts until its copies are done, and a segment
/// is one allocation from the driver.
class PinnedStats {
 public:
  using Duration = std::chrono::steady_clock::duration;

  void block_taken(std::size_t bytes) {
    raise(blocks_, 1);
    raise(block_bytes_, bytes);
  }

  void block_returned(std::size_t bytes) {
    lower(blocks_, 1);
    lower(block_bytes_, bytes);
  }

  void segment_made(std::size_t bytes, Duration time) {
    raise(segments_, 1);
    raise(segment_bytes_, bytes);
    ++segments_by_size_.at(std::bit_width(bytes - 1));
    merge(growing_, once(time));
  }

  void segment_freed(std::size_t bytes, Duration time) {
    lower(segments_, 1);
    lower(segment_bytes_, bytes);
    merge(shrinking_, once(time));
  }

  std::size_t block_bytes() const { return static_cast<std::size_t>(block_bytes_.current); }

  void reset_accumulated() {
    for (Stat* stat : {&blocks_, &block_bytes_, &segments_, &segment_bytes_}) stat->allocated = stat->freed = 0;
    for (DurationStat* times : {&growing_, &shrinking_}) times->total = times->count = 0;
    segments_by_size_.fill(0);
  }

  void reset_peaks() {
    for (Stat* stat : {&blocks_, &block_bytes_, &segments_, &segment_bytes_}) stat->peak = stat->current;
    for (DurationStat* times : {&growing_, &shrinking_}) times->max = times->min = 0;
  }

  /// Adds these figures to those of PyTorch's own cache, in either layout. It too sums the peaks of its parts.
  template <class Stats>
  void add_to(Stats& all) const {
    merge(all.blocks, blocks_);
    merge(all.block_bytes, block_bytes_);
    merge(all.segments, segments_);
    merge(all.segment_bytes, segment_bytes_);
    merge(all.growing, growing_);
    merge(all.shrinking, shrinking_);
    all.segments_made += segments_.allocated;
    all.segments_freed += segments_.freed;
    if constexpr (requires { all.segments_by_size; }) {
      const std::size_t sizes = std::min(all.segments_by_size.size(), segments_by_size_.size());
      for (std::size_t size = 0; size < sizes; ++size) all.segments_by_size[size] += segments_by_size_[size];
    }
  }

 private:
  using Stat = host_abi::Stat;
  using DurationStat = host_abi::DurationStat;

  static void raise(Stat& stat, std::size_t amount) {
    stat.current += static_cast<std::int64_t>(amount);
    stat.allocated += static_cast<std::int64_t>(amount);
    stat.peak = std::max(stat.peak, stat.current);
  }

  static void lower(Stat& stat, std::size_t amount) {
    stat.current -= static_cast<std::int64_t>(amount);
    stat.freed += static_cast<std::int64_t>(amount);
  }

  static DurationStat once(Duration time) {
    const std::int64_t micros = std::chrono::duration_cast<std::chrono::microseconds>(time).count();
    return {micros, micros, micros, 1};
  }

  static void merge(Stat& to, const Stat& from) {
    to = {to.current + from.current, to.peak + from.peak, to.allocated + from.allocated, to.freed + from.freed};
  }

  /// A minimum of 0 means that there is none yet.
  static void merge(DurationStat& to, const DurationStat& from) {
    const std::int64_t least = to.min == 0 || from.min == 0 ? to.min + from.min : std::min(to.min, from.min);
    to = {to.total + from.total, std::max(to.max, from.max), least, to.count + from.count};
  }

  Stat blocks_;
  Stat block_bytes_;
  Stat segments_;
  Stat segment_bytes_;
  DurationStat growing_;
  DurationStat shrinking_;
  std::array<std::int64_t, 64> segments_by_size_{};
};

}  // namespace tidemark::pytorch
