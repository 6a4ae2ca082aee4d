#pragma once

#include <map>
#include <mutex>

#include "ordering/lane.hpp"

namespace tidemark::detail {

class Allocator;

/// The memory of a graph, or of several that share it: a lane for each stream that was captured, and the streams that
/// it is launched on. The memory returns when this is gone and the work queued on those streams by then is done.
class GraphState {
 public:
  /// The allocator outlives this.
  explicit GraphState(Allocator& allocator) : allocator_{allocator} {}
  GraphState(const GraphState&) = delete;
  GraphState& operator=(const GraphState&) = delete;
  ~GraphState();

  Allocator& allocator() const { return allocator_; }
  /// The lane to divert `stream` to while it is captured.
  const Lane& lane_for(const Lane& stream);
  void launch_on(const Lane& stream);

 private:
  Allocator& allocator_;
  std::mutex mutex_;
  std::map<LaneId, Lane*> lanes_;     // by the captured stream's lane
  std::map<LaneId, Stamp> launches_;  // the first on each lane
};

}  // namespace tidemark::detail
