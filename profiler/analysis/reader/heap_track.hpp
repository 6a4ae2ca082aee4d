#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "tidemark/recording/history.hpp"

#include "analysis/reader/label_shares.hpp"
#include "analysis/reader/steps.hpp"

namespace tidemark::recording {

/// One heap over time. Of each cell it keeps the fullest moment and the last, so all that it shows has really been.
class HeapTrack {
 public:
  /// It is empty at `start`.
  explicit HeapTrack(Time start) : present_{.time = start}, peak_{.time = start} {}

  /// Comes before the changes of that time. The state that they replace counts only if it has lasted, which those
  /// within a snapshot do not. Returns how many moments that has added.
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
