#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "allocator/allocator.hpp"

namespace tidemark::detail {

/// What the copies of a GraphMemory share: a lane for each stream that was captured, and the streams it is launched on.
class GraphState {
 public:
  explicit GraphState(std::shared_ptr<Allocator> allocator) : allocator_{std::move(allocator)} {}
  GraphState(const GraphState&) = delete;
  GraphState& operator=(const GraphState&) = delete;
  ~GraphState();

  Allocator& allocator() const { return *allocator_; }
  void begin_capture(Lane& stream);
  void launch_on(const Lane& stream);

 private:
  std::shared_ptr<Allocator> allocator_;
  std::mutex mutex_;
  std::map<LaneId, Lane*> lanes_;     // by the captured stream's lane
  std::map<LaneId, Stamp> launches_;  // the first on each lane
};

}  // namespace tidemark::detail
