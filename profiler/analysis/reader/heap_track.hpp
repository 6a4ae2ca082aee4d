#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "tidemark/recording/history.hpp"

#include "analysis/reader/label_shares.hpp"
#include "analysis/reader/steps.hpp"

namespace tidemark::recording {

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
  void set(const Ledger& bytes) noexcept { present_.bytes = bytes; }
  LabelShares& labels() noexcept { return labels_; }
  const LabelShares& labels() const noexcept { return labels_; }

  // These return how many moments are left.
  std::size_t downsample(Resolution resolution);
  std::size_t forget_before(Time time);

  History::Peak peak() const noexcept;
  MemoryCurve curve(const Steps& steps, std::span<const NamedLabel> labels) const;

 private:
  struct Moment {
    Time time{};
    Ledger bytes;
    std::vector<LabelShare> shares;
  };
  /// A moment whose shares are still in `labels_`.
  struct Level {
    Time time{};
    Ledger bytes;
  };

  std::size_t leave_present(Time time, Resolution resolution);
  /// Appends what is to be kept of the cell that is being filled.
  void close_cell(std::vector<Moment>& moments) const;
  void note_for_peak(Time time, const Ledger& bytes) noexcept;

  std::vector<Moment> moments_;  ///< in order of time
  Level present_;
  std::optional<Level> fullest_;  ///< of this cell, before the present. It is the labels' mark
  LabelShares labels_;
  History::Peak peak_;  ///< before the present
};

}  // namespace tidemark::recording
