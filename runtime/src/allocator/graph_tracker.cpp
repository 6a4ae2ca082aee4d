#include "allocator/graph_tracker.hpp"

#include <chrono>
#include <thread>

#include "allocator/allocator.hpp"

namespace tidemark::detail {
namespace {

/// The driver takes about 0.1 ms to report a graph's end.
constexpr std::chrono::milliseconds report_delay{2};

bool makes_a_graph(CaptureId capture) { return capture != CaptureId::none && capture != CaptureId::invalidated; }

}  // namespace

[[gnu::noinline]] void GraphTracker::redirect(const StreamTimeline& stream, CaptureId capture) {
  const std::scoped_lock lock{mutex_};
  update();
  if (makes_a_graph(capture)) divert(allocator_.timelines()[stream.id()], capture);
}

std::shared_ptr<StreamTimeline> GraphTracker::timeline_of_bare(StreamHandle stream) {
  Timelines& timelines = allocator_.timelines();
  const CaptureId capture = is_default_stream(stream) ? CaptureId::none : timelines.device().capture_of(stream);
  if (!makes_a_graph(capture)) return unowned(timelines.context());

  const std::scoped_lock lock{mutex_};
  std::shared_ptr<StreamTimeline>& timeline = find_or_watch(capture, stream).bare_streams[stream];
  if (timeline == nullptr) timeline = timelines.open_framework(stream, timelines.context().name());
  divert(*timeline, capture);
  return timeline;
}

GraphTracker::Graph& GraphTracker::find_or_watch(CaptureId capture, StreamHandle stream) {
  if (const auto known = graphs_.find(capture); known != graphs_.end()) return known->second;
  Graph& graph = graphs_.try_emplace(capture, allocator_, allocator_.device().watch_graph(stream)).first->second;
  ++captures_;
  allocator_.timelines().add_capture(*graph.watch);
  allocator_.report_graph_memory(false);
  return graph;
}

void GraphTracker::divert(StreamTimeline& stream, CaptureId capture) {
  if (stream.capture() == capture) return;
  Graph& graph = find_or_watch(capture, stream.handle());
  graph.diverted.push_back(&stream);
  stream.divert(graph.memory.timeline_for(stream), capture);
}

void GraphTracker::end_capture(CaptureId capture, Graph& graph) noexcept {
  for (StreamTimeline* stream : std::exchange(graph.diverted, {})) stream->restore(capture);
  graph.bare_streams.clear();
  graph.capturing = false;
  --captures_;
  allocator_.timelines().remove_capture(*graph.watch);
  allocator_.report_graph_memory(true);
}

void GraphTracker::update() noexcept {
  for (auto entry = graphs_.begin(); entry != graphs_.end();) {
    auto& [capture, graph] = *entry;
    if (graph.capturing && !graph.watch->is_capturing()) end_capture(capture, graph);
    entry = !graph.capturing && graph.watch->is_destroyed() ? graphs_.erase(entry) : std::next(entry);
  }
}

[[gnu::noinline]] void GraphTracker::poll() noexcept {
  const std::scoped_lock lock{mutex_};
  update();
}

bool GraphTracker::any_graph() {
  const std::scoped_lock lock{mutex_};
  return graphs_.size() > captures_;
}

void GraphTracker::poll_patiently(bool finish_launches) {
  poll();
  if (!any_graph()) return;
  if (finish_launches) {
    StreamTimeline& context = allocator_.timelines().context();
    if (const std::optional<Fences> fences = context.fences_for(context.sync_point().epoch))
      allocator_.timelines().await(*fences);
  }
  std::this_thread::sleep_for(report_delay);
  poll();
}

void GraphTracker::clear() noexcept {
  poll();
  const std::scoped_lock lock{mutex_};
  for (auto& [capture, graph] : graphs_) {
    if (graph.capturing) end_capture(capture, graph);
    graph.memory.launch_on(allocator_.timelines().use_context());
  }
  graphs_.clear();
}

}  // namespace tidemark::detail
