#include "allocator/graph_state.hpp"

#include <vector>

#include "allocator/allocator.hpp"

namespace tidemark::detail {

GraphState::~GraphState() {
  std::vector<SyncPoint> launches;
  launches.reserve(launches_.size());
  for (const auto& [id, first] : launches_)
    launches.push_back(allocator_.timelines().following(first).sync_point_past_capture());
  allocator_.report_graph_memory(false);
  for (const auto& [stream, timeline] : timelines_) timeline->close_after(launches);
  allocator_.timelines().count_graphs(-static_cast<int>(timelines_.size()));
  allocator_.report_graph_memory(true);
}

const StreamTimeline& GraphState::timeline_for(const StreamTimeline& stream) {
  launch_on(stream);
  const std::scoped_lock lock{mutex_};
  if (!timelines_.contains(stream.id())) {
    StreamTimeline& timeline = allocator_.timelines().open(StreamTimeline::Kind::graph);
    timelines_.emplace(stream.id(), &timeline);
    allocator_.timelines().count_graphs(1);
    for (Pool& pool : allocator_.pools()) pool.reset_timeline(timeline);
    publish_launch_streams();
  }
  return *timelines_.at(stream.id());
}

void GraphState::launch_on(const StreamTimeline& stream) {
  const std::scoped_lock lock{mutex_};
  if (launches_.emplace(stream.id(), stream.sync_point()).second) publish_launch_streams();
}

void GraphState::publish_launch_streams() {
  std::vector<SyncPoint> streams;
  streams.reserve(launches_.size());
  for (const auto& [id, first] : launches_) streams.push_back(first);
  for (const auto& [stream, timeline] : timelines_) timeline->set_launch_streams(streams);
}

}  // namespace tidemark::detail
