#pragma once

#include <memory>
#include <utility>

#include "tidemark/api.hpp"
#include "tidemark/stream.hpp"

namespace tidemark {

namespace detail {
class GraphState;
class StreamTimeline;
}  // namespace detail

/// While it lives, what is allocated or freed on one stream belongs to a graph. See GraphMemory::capture.
class TIDEMARK_API CaptureScope {
 public:
  CaptureScope(const CaptureScope&) = delete;
  CaptureScope& operator=(const CaptureScope&) = delete;
  ~CaptureScope();

 private:
  friend class GraphMemory;
  CaptureScope(std::shared_ptr<detail::GraphState> graph, std::shared_ptr<detail::StreamState> stream);

  std::shared_ptr<detail::GraphState> graph_;
  std::shared_ptr<detail::StreamState> stream_;
  std::shared_ptr<detail::StreamTimeline> timeline_;
};

/// Keeps the addresses that a CUDA graph has captured. Copies share it. Keep one as long as the graph may be launched.
/// A graph that is captured without one keeps its own; this lets several share theirs, and reuse what the stream
/// cached.
///
/// Blocks freed during a capture are reused within that capture and by nobody else. They return when the last copy goes
/// and the launches queued by then are done, whether or not the capture ever succeeded.
class TIDEMARK_API GraphMemory {
 public:
  // Not movable, so that there is no empty state to check for.
  GraphMemory(const GraphMemory&) = default;
  GraphMemory& operator=(const GraphMemory&) = default;
  ~GraphMemory() = default;

  /// Call it before the capture begins, for each stream that takes part, and keep the scope until the capture has
  /// ended. The capture survives an OOM.
  ///
  /// A stream that joins a capture whose scope is open may get its own later, before it first allocates there.
  ///
  /// Throws InvalidInput for a bare stream, one that began a capture without a scope, or one that already has a scope.
  [[nodiscard]] CaptureScope capture(const Stream& stream) const;

  /// Says that the graph is launched on `stream`. Those it was captured on need not be named.
  void launch_on(const Stream& stream) const;

 private:
  friend class Runtime;
  explicit GraphMemory(std::shared_ptr<detail::GraphState> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::GraphState> state_;
};

}  // namespace tidemark
