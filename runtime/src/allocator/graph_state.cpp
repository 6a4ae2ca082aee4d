#include "allocator/graph_state.hpp"

#include <vector>

#include "allocator/allocator.hpp"

namespace tidemark::detail {

GraphState::~GraphState() {
  std::vector<Stamp> launches;
  launches.reserve(launches_.size());
  for (const auto& [id, first] : launches_)
    launches.push_back(allocator_.lanes().following(first).stamp_past_capture());
  allocator_.report_graph_memory(false);
  for (const auto& [stream, lane] : lanes_) lane->close_after(launches);
  allocator_.lanes().count_graphs(-static_cast<int>(lanes_.size()));
  allocator_.report_graph_memory(true);
}

const Lane& GraphState::lane_for(const Lane& stream) {
  launch_on(stream);
  const std::scoped_lock lock{mutex_};
  if (!lanes_.contains(stream.id())) {
    Lane& lane = allocator_.lanes().open(Lane::Kind::graph);
    lanes_.emplace(stream.id(), &lane);
    allocator_.lanes().count_graphs(1);
    for (Pool& pool : allocator_.pools()) pool.disinherit(lane);
  }
  return *lanes_.at(stream.id());
}

void GraphState::launch_on(const Lane& stream) {
  const std::scoped_lock lock{mutex_};
  launches_.emplace(stream.id(), stream.stamp());
}

}  // namespace tidemark::detail
