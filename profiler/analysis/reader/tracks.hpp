#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "tidemark/recording/history.hpp"

#include "analysis/reader/activity_track.hpp"
#include "analysis/reader/heap_track.hpp"
#include "analysis/reader/reading_tracks.hpp"
#include "analysis/reader/steps.hpp"
#include "analysis/reader/work_track.hpp"

namespace tidemark::recording {

/// The rollup: a downsampled copy of a stream for drawing curves, built in one pass. It starts exact, and each of its
/// four parts doubles the width of its cells whenever it outgrows its budget, so the whole stays under 150 MiB.
class Tracks {
 public:
  struct Resolutions {
    Resolution memory;
    Resolution activities;
    Resolution readings;
    Resolution work;
  };

  /// Goes on from the model's state, whatever came before.
  void restart(const HeapModel& model);
  /// The model has just applied the event, and `released` is what that returned.
  void add(const Event& event, HeapModel::Released released, const HeapModel& model);
  void forget_before(Time time);

  const Resolutions& resolutions() const noexcept { return resolutions_; }
  /// Empty for one of which it knows nothing.
  const HeapTrack& heap(HeapId id) const;
  const ActivityTrack& activities() const noexcept { return activities_; }
  const ReadingTracks& readings() const noexcept { return readings_; }
  const WorkTrack& work() const noexcept { return work_; }
  const std::map<DeviceStream, StreamLoad>& streams() const noexcept { return streams_; }
  /// The latest, in order of time.
  const std::deque<StepMark>& step_ends() const noexcept { return step_ends_; }

 private:
  static constexpr std::size_t moment_budget = 32'768;
  static constexpr std::size_t mark_budget = 131'072;
  static constexpr std::size_t point_budget = 4 * max_series;
  static constexpr std::size_t step_budget = 131'072;

  /// Moves the heap's track on to the model's time and figures. Its shares are left to the caller.
  HeapTrack& update(HeapId id, const HeapModel& model);
  void replace_block(const Allocated& added, HeapModel::Released released, const HeapModel& model);
  void add_activity(const Activity& activity, Time end);
  void add_work(const DeviceWork& work, const HeapModel& model);
  void add_reading(SeriesId series, const HeapModel& model);
  void add_step_end(StepMark mark);

  Resolutions resolutions_;
  std::vector<HeapTrack> heaps_;
  std::size_t moment_count_ = 0;
  ActivityTrack activities_;
  ReadingTracks readings_;
  WorkTrack work_;
  std::map<DeviceStream, StreamLoad> streams_;
  std::deque<StepMark> step_ends_;
  std::size_t series_count_ = 0;  ///< the highest id that has been read
};

}  // namespace tidemark::recording
