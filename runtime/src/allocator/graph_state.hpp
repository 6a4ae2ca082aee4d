#pragma once

#include <map>
#include <mutex>

#include "ordering/stream_timeline.hpp"

namespace tidemark::detail {

class Allocator;

/// The memory of a graph, or of several that share it: a timeline for each stream that was captured, and the streams
/// that it is launched on. The memory returns when this is gone and the work queued on those streams by then is done.
class GraphState {
 public:
  /// The allocator outlives this.
  explicit GraphState(Allocator& allocator) : allocator_{allocator} {}
  GraphState(const GraphState&) = delete;
  GraphState& operator=(const GraphState&) = delete;
  ~GraphState();

  Allocator& allocator() const { return allocator_; }
  /// The timeline to divert `stream` to while it is captured.
  const StreamTimeline& timeline_for(const StreamTimeline& stream);
  void launch_on(const StreamTimeline& stream);

 private:
  /// Buffers know a graph only by its timelines. It needs the lock.
  void publish_launch_streams();

  Allocator& allocator_;
  std::mutex mutex_;
  std::map<TimelineId, StreamTimeline*> timelines_;  // by the captured stream's timeline
  std::map<TimelineId, SyncPoint> launches_;         // the first on each timeline
};

}  // namespace tidemark::detail
