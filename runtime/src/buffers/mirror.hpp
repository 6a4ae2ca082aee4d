#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// One side of a buffer: its memory, and the queued work that may still use that memory.
///
/// Each use recorded here was ordered after all the earlier uses that it conflicts with. So a new writer replaces all
/// earlier uses, and a stream that has read, or that waits for a reader, need not wait for the writer too. Host
/// accesses are not recorded, as they are complete when they close.
struct Mirror {
  std::byte* data = nullptr;
  SyncPoint writer;
  std::vector<SyncPoint> readers;  ///< one for each timeline
  std::uint64_t last_read = 0;
  std::uint64_t last_write = 0;

  /// The unfinished uses that an access must wait for. `timeline` is the accessing stream's, or null for the host. The
  /// result allocates only if there are hazards.
  std::vector<SyncPoint> hazards(const Timelines& timelines, const StreamTimeline* timeline, bool writes) const {
    // The context timeline covers many bare streams, so its own earlier uses are hazards too.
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

  /// Whether that stream alone used this side last, in which case the stream has no hazards.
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
