#include "tidemark/graph_memory.hpp"

#include "tidemark/error.hpp"

#include "allocator/graph_state.hpp"
#include "api/calls.hpp"
#include "api/describe.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark {

CaptureScope::CaptureScope(std::shared_ptr<detail::GraphState> graph, std::shared_ptr<detail::StreamState> stream)
    : graph_{std::move(graph)}, stream_{std::move(stream)} {
  detail::Allocator& allocator = graph_->allocator();
  detail::StreamTimeline& usual = stream_->timeline_in(allocator);
  timeline_ = stream_->framework != nullptr ? stream_->framework->timeline_for_scope() : unowned(usual);
  if (!timeline_->is_stream()) {
    throw InvalidInput{"a bare or per-thread stream cannot have a capture scope: make or borrow a stream"};
  }
  allocator.graphs().poll();
  if (stream_->framework != nullptr && !allocator.device().is_capturing(stream_->handle)) {
    allocator.pool(MemoryKind::device).prepare_for_capture();
  }
  allocator.timelines().open_scope(*timeline_, graph_->timeline_for(*timeline_));
  for (const detail::Pool& pool : allocator.pools()) pool.finish_freeing();
  allocator.report_graph_memory(false);
}

CaptureScope::~CaptureScope() {
  if (graph_->allocator().forked()) return;
  const CallScope scope{calls::end_capture};
  describe(scope, *stream_);
  graph_->allocator().timelines().close_scope(*timeline_);
  graph_->allocator().report_graph_memory(true);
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
  state_->launch_on(stream.state_->timeline_in(state_->allocator()));
}

}  // namespace tidemark
