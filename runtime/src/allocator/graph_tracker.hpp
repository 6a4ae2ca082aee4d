#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/graph_state.hpp"
#include "ordering/stream_timeline.hpp"

namespace tidemark::detail {

/// Holds the memory of graphs that are captured with no scope open.
///
/// An allocation that finds its stream capturing diverts the stream's timeline to the graph, just as a scope would
/// have. Nobody says when the capture ends or the graph is destroyed, so the allocator polls for both before it relies
/// on them.
///
/// Thread-safe. Its lock is taken after the residency lock and before a pool's.
class GraphTracker {
 public:
  explicit GraphTracker(Allocator& allocator) : allocator_{allocator} {}

  /// Diverts or restores a stream's timeline to match `capture`, which the driver has just reported for that stream.
  void follow(const StreamTimeline& stream, CaptureId capture) {
    if (capture != stream.capture()) [[unlikely]] {
      redirect(stream, capture);
    }
  }
  /// The timeline for a bare stream's blocks. That is the context's, which cannot be diverted, so a bare stream that is
  /// capturing gets one of its own until the capture ends.
  std::shared_ptr<StreamTimeline> timeline_of_bare(StreamHandle stream);

  /// Whether a capture was under way at the last poll.
  bool any_capture() const { return captures_.load(std::memory_order_acquire) != 0; }
  /// Restores the streams whose capture has ended, and returns the memory of destroyed graphs.
  void poll() noexcept;
  /// The same, after giving the driver a moment to report graphs that the program has only just destroyed. With
  /// `finish_launches`, it first waits for the device, as a graph lasts until its launches are done.
  void poll_patiently(bool finish_launches);
  /// Gives up all graphs' memory, after whatever the device has queued by now.
  void clear() noexcept;

 private:
  struct Graph {
    Graph(Allocator& allocator, std::unique_ptr<GraphWatch> its_watch)
        : watch{std::move(its_watch)}, memory{allocator} {}

    std::unique_ptr<GraphWatch> watch;
    GraphState memory;
    bool capturing = true;
    std::vector<StreamTimeline*> diverted;
    std::map<StreamHandle, std::shared_ptr<StreamTimeline>> bare_streams;
  };

  void redirect(const StreamTimeline& stream, CaptureId capture);
  bool any_graph();

  // These need the lock.
  Graph& find_or_watch(CaptureId capture, StreamHandle stream);
  void divert(StreamTimeline& stream, CaptureId capture);
  void end_capture(CaptureId capture, Graph& graph) noexcept;
  void update() noexcept;

  Allocator& allocator_;
  std::atomic<unsigned> captures_{0};
  std::mutex mutex_;
  std::map<CaptureId, Graph> graphs_;
};

}  // namespace tidemark::detail
