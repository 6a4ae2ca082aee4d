#include "tidemark/graph_memory.hpp"

#include <vector>

#include "tidemark/error.hpp"

#include "api/calls.hpp"
#include "api/describe.hpp"
#include "api/graph_state.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark {
namespace detail {
namespace {

void report_graph_memory(Allocator& allocator, bool held) {
  for (Pool& pool : allocator.pools()) pool.report_graph_memory(held);
}

}  // namespace

GraphState::~GraphState() {
  if (allocator_->forked()) return;
  const CallScope scope{calls::release_graph_memory};
  describe(scope, allocator_->device());
  std::vector<Stamp> launches;
  launches.reserve(launches_.size());
  for (const auto& [id, first] : launches_)
    launches.push_back(allocator_->lanes().following(first).stamp_past_capture());
  report_graph_memory(*allocator_, false);
  for (const auto& [stream, lane] : lanes_) lane->close_after(launches);
  report_graph_memory(*allocator_, true);
}

void GraphState::begin_capture(Lane& stream) {
  if (stream.kind() != Lane::Kind::stream) {
    throw InvalidInput{"a bare or per-thread stream cannot have a capture scope: make or borrow a stream"};
  }
  launch_on(stream);

  const std::scoped_lock lock{mutex_};
  Lanes& lanes = allocator_->lanes();
  if (!lanes_.contains(stream.id())) {
    Lane& lane = lanes.open(Lane::Kind::graph);
    lanes_.emplace(stream.id(), &lane);
    for (Pool& pool : allocator_->pools()) pool.disinherit(lane);
  }
  lanes.begin_capture(stream, *lanes_.at(stream.id()));
  for (const Pool& pool : allocator_->pools()) pool.finish_unmapping();
  report_graph_memory(*allocator_, false);
}

void GraphState::launch_on(const Lane& stream) {
  const std::scoped_lock lock{mutex_};
  launches_.emplace(stream.id(), stream.stamp());
}

}  // namespace detail

CaptureScope::CaptureScope(std::shared_ptr<detail::GraphState> graph, std::shared_ptr<detail::StreamState> stream)
    : graph_{std::move(graph)}, stream_{std::move(stream)} {
  graph_->begin_capture(stream_->lane_in(graph_->allocator()));
}

CaptureScope::~CaptureScope() {
  if (graph_->allocator().forked()) return;
  const CallScope scope{calls::end_capture};
  describe(scope, *stream_);
  graph_->allocator().lanes().end_capture(stream_->lane);
  detail::report_graph_memory(graph_->allocator(), true);
}

CaptureScope GraphMemory::capture(const Stream& stream) const {
  const CallScope scope{calls::begin_capture};
  describe(scope, *stream.state_);
  state_->allocator().require_own_process();
  return CaptureScope{state_, stream.state_};
}

void GraphMemory::launch_on(const Stream& stream) const {
  const CallScope scope{calls::launch_on};
  describe(scope, *stream.state_);
  state_->allocator().require_own_process();
  state_->launch_on(stream.state_->lane_in(state_->allocator()));
}

}  // namespace tidemark
