#pragma once

#include <vector>

#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// The graphs that have captured an access to one buffer. Guarded by the buffer's lock.
///
/// The runtime never sees a launch. So while a graph lives, it counts as launched just before each other access to the
/// buffer and just after it, on every stream that it was captured on or that GraphMemory::launch_on has named.
class GraphUses {
 public:
  bool empty() const { return uses_.empty(); }
  /// Whether an access has to be ordered with any graph's launches.
  bool conflict_with(bool writes) const { return writes ? !uses_.empty() : any_writer_; }
  /// Whether any of the graphs may still be launched.
  bool any_live(const Timelines& timelines) const;
  /// Adds each graph's own sync point, which passes once the graph is gone and its last launch is done.
  void append_ends(std::vector<SyncPoint>& sync_points) const;

  /// Notes an access that `stream` has captured. It follows the conflicting ones on the other streams of `capture`.
  void add(const Timelines& timelines, const StreamTimeline& stream, CaptureId capture, bool writes);
  /// Drops the graphs that have reached their ends.
  void forget_finished(const Timelines& timelines);

  /// The launches so far that an access must wait for. `own` is the accessing stream's timeline, or null for the host.
  std::vector<SyncPoint> launches_before(Timelines& timelines, const StreamTimeline* own, bool writes) const;
  /// As Timelines::fences_for those launches. A graph that was captured with no scope cannot name further streams, so
  /// for such a graph the fences cover the whole context, unless a capture prevents that.
  Fences fences_for_host(Timelines& timelines, bool writes) const;
  /// Covers the launches so far that a captured access must follow, except on streams that are capturing.
  Fences fences_for_capture(Timelines& timelines, bool writes) const;
  /// Makes the launches from now on wait for a stream's access, which has ended at `access`. If one of their streams
  /// cannot be made to wait, as a bare one cannot, it returns fences for the host to wait for instead.
  Fences order_launches_after(Timelines& timelines, SyncPoint access, bool writes) const;

 private:
  /// One captured stream's part of one graph.
  struct Use {
    SyncPoint graph;
    TimelineId stream = no_timeline;
    bool has_scope = false;
    bool writes = false;
  };

  std::vector<Use> uses_;
  bool any_writer_ = false;
};

}  // namespace tidemark::detail
