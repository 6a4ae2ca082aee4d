#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "tidemark/recording/history.hpp"

#include "analysis/reader/shares.hpp"
#include "analysis/reader/steps.hpp"

namespace tidemark::recording {

/// One for each Grouping, in the enumerators' order.
template <class Value>
using ForEachGrouping = std::array<Value, 3>;

/// The groups that have a layer of their own in a curve.
using LayerGroups = ForEachGrouping<std::vector<NamedGroup>>;

/// One heap's sizes over time. For each cell of time it keeps the fullest moment and the last, so every value that it
/// shows really occurred.
class HeapTrack {
 public:
  /// It is empty at `start`.
  explicit HeapTrack(Time start) : present_{.time = start}, peak_{.time = start} {}

  /// Call it before applying the changes at `time`. The state that they replace is kept only if it lasted for some
  /// time, which excludes the partial states within a snapshot. Returns how many moments were added.
  std::size_t advance(Time time, Resolution resolution) {
    return time != present_.time ? leave_present(time, resolution) : 0;
  }
  void set(const HeapFigures& figures) noexcept {
    present_ = {present_.time, figures.bytes, figures.off_device, figures.heap.limit};
  }
  void add(OriginId origin, std::uint64_t bytes, const HeapModel& model);
  /// No more than was added.
  void subtract(OriginId origin, std::uint64_t bytes, const HeapModel& model);
  void subtract_all();

  // These return how many moments are left.
  std::size_t downsample(Resolution resolution);
  std::size_t forget_before(Time time);

  History::Peak peak() const noexcept;
  /// Those that have held the most: `count` of each grouping, but `line_count` lines.
  LayerGroups greatest(std::size_t count, std::size_t line_count) const;
  MemoryCurve curve(const Steps& steps, const LayerGroups& groups) const;

 private:
  /// A moment whose shares are still in `shares_`.
  struct Level {
    Time time{};
    Ledger bytes;
    OffDevice off_device;
    std::uint64_t limit = 0;
  };
  struct Moment : Level {
    ForEachGrouping<std::vector<Share>> shares;
  };

  std::size_t leave_present(Time time, Resolution resolution);
  /// Appends what is to be kept of the cell that is being filled.
  void close_cell(std::vector<Moment>& moments) const;
  void note_for_peak(Time time, const Ledger& bytes) noexcept;

  std::vector<Moment> moments_;  ///< in order of time
  Level present_;
  std::optional<Level> fullest_;  ///< of this cell, before the present. It is the shares' mark
  ForEachGrouping<Shares> shares_{Shares{Grouping::label}, Shares{Grouping::category}, Shares{Grouping::line}};
  History::Peak peak_;  ///< before the present
};

}  // namespace tidemark::recording
