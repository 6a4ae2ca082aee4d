#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// One side of a buffer: its memory, and the queued work that may still use it.
///
/// Whoever is noted here has been ordered after everything that it conflicts with. So a writer replaces all that came
/// before, and whoever follows a reader, or is one, need not wait for the writer too. The host leaves no note, as it
/// is done when its access closes.
struct Mirror {
  std::byte* data = nullptr;
  SyncPoint writer;
  std::vector<SyncPoint> readers;  ///< one for each timeline
  std::uint64_t last_read = 0;
  std::uint64_t last_write = 0;

  /// What an access on `timeline`, or by the host if that is null, must follow. It allocates only if there is anything.
  std::vector<SyncPoint> hazards(const Timelines& timelines, const StreamTimeline* timeline, bool writes) const {
    // The timeline of bare streams is many streams, so it is not in order with itself.
    const TimelineId own =
        timeline != nullptr && timeline->kind() == StreamTimeline::Kind::stream ? timeline->id() : no_timeline;
    std::vector<SyncPoint> found;
    const auto add = [&](SyncPoint use) {
      if (use.timeline != own && !timelines.passed(use)) found.push_back(use);
    };
    if (writes && !readers.empty()) {
      std::ranges::for_each(readers, add);
    } else if (std::ranges::find(readers, own, &SyncPoint::timeline) == readers.end()) {
      add(writer);
    }
    return found;
  }

  /// Whether the last word on it is that stream's alone, so that the stream has no hazards.
  bool is_last_used_by(const StreamTimeline& timeline) const {
    const TimelineId last = readers.empty() ? writer.timeline : readers.front().timeline;
    return last == timeline.id() && readers.size() <= 1 && timeline.kind() == StreamTimeline::Kind::stream;
  }

  std::vector<SyncPoint> unfinished(const Timelines& timelines) const { return hazards(timelines, nullptr, true); }

  void read_by(SyncPoint use) {
    const auto earlier = std::ranges::find(readers, use.timeline, &SyncPoint::timeline);
    if (earlier != readers.end()) {
      earlier->epoch = std::max(earlier->epoch, use.epoch);
    } else {
      readers.push_back(use);
    }
  }

  void written_by(SyncPoint use) {
    writer = use;
    readers.clear();
  }
};

}  // namespace tidemark::detail
