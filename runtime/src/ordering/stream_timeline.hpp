#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tidemark/device.hpp"

#include "ordering/fence.hpp"
#include "placement/span.hpp"

namespace tidemark::detail {

class Timelines;

/// Whether a handle names the process's default stream, which cannot be captured or destroyed. CUDA has two for it.
constexpr bool is_default_stream(StreamHandle stream) { return stream < StreamHandle::per_thread; }

/// Tracks how far the work of one stream has got, with as few driver calls as possible.
///
/// The work is divided into numbered *epochs*. Freeing a block only reads the current epoch and stores it in the block,
/// as a SyncPoint. When another stream wants that memory, the epoch is ended and an event is recorded; once the event
/// is done, the epoch is *completed*. An epoch is always ended before the driver is asked, so all the work of that
/// epoch was queued before the query.
///
/// A timeline is closed when its stream goes, and reopened for a new stream once all its work is done. Epochs go on
/// rising, so old sync points stay valid and nothing has to count references to a timeline.
///
/// Thread-safe. Its lock is taken after a pool's, and is never held while blocking. The context timeline's lock is
/// taken before a stream's.
class StreamTimeline {
 public:
  enum class Kind : std::uint8_t {
    stream,
    /// A stream of PyTorch or CuPy, whose blocks other streams may use without `use_on`. It shares the context
    /// timeline's epochs, so its sync points are passed only when all of the context's earlier work is done.
    framework,
    context,  ///< all work in the CUDA context; it serves bare streams, which cannot be queried
    graph,    ///< one stream's part of a graph; it has one epoch, which outlasts the graph's last launch
  };

  StreamTimeline(Timelines& timelines, TimelineId id, Kind kind);

  TimelineId id() const { return id_; }
  Kind kind() const { return kind_; }
  /// Whether it is one stream, which can reuse what it frees at once.
  bool is_stream() const { return kind_ == Kind::stream || kind_ == Kind::framework; }
  bool is_open() const { return open_.load(std::memory_order_acquire); }
  /// Whether it belongs to a live graph. The graph may be launched again, so no wait would free its memory.
  bool is_held() const { return kind_ == Kind::graph && is_open(); }
  StreamHandle handle() const { return stream_.load(std::memory_order_relaxed); }

  /// Covers the work queued so far.
  SyncPoint sync_point() const { return {id_, clock_.epoch_.load(std::memory_order_acquire)}; }
  /// Whether the stream that had this timeline at `epoch` has outlived it. Only the context timeline covers its later
  /// work.
  bool has_untracked_work(std::uint64_t epoch) const {
    return epoch <= untracked_through_.load(std::memory_order_acquire);
  }

  /// The last epoch known to be done.
  std::uint64_t completed() const { return clock_.completed_.load(std::memory_order_acquire); }
  /// As `completed`, after asking the driver. On a busy stream it records an event, so that a later poll gets further.
  std::uint64_t poll();
  /// As `poll`, but while an unfinished event covers `epoch` it asks only about events.
  void poll_for(std::uint64_t epoch);
  /// Events that together cover `epoch`, recording one if need be. Nothing if a capture or a graph prevents that.
  std::optional<Fences> fences_for(std::uint64_t epoch);
  /// Records an event now, so that whoever later waits for the work so far does not wait for what follows it too.
  void fence();
  /// The last event that was recorded and is not known to be done, or none. During a capture there may be no other.
  Fences newest_fence();
  /// Notes that `epoch` is done.
  void complete(std::uint64_t epoch);
  /// Returns once no other thread is in the middle of recording an event.
  void finish_recording() { const std::scoped_lock lock{mutex_}; }

  /// Whether the stream may be told to wait for an event, which a capturing one may not. These two touch the handle, so
  /// they are only for the stream of a request that is under way, which is sure to be alive.
  bool can_wait();
  void wait(const Fences& fences);
  /// Both at once, for a made or borrowed stream that another thread may release. False if it cannot wait.
  bool try_wait(const Fences& fences);

  // During a capture, the stream's work is diverted to a graph's timeline: by a capture scope, or by the GraphTracker.

  /// The timeline that work queued on this stream goes to: its graph's during a capture, and otherwise this one.
  const StreamTimeline& active() const { return *active_.load(std::memory_order_acquire); }
  /// Whether a capture scope is open.
  bool in_scope() const { return in_scope_.load(std::memory_order_acquire); }
  /// The capture without a scope that it is diverted for.
  CaptureId capture() const { return capture_.load(std::memory_order_acquire); }
  /// Whether the allocator has to ask the driver about a capture before it uses this timeline.
  bool may_capture() const { return may_capture_.load(std::memory_order_relaxed); }
  void promise_no_capture() { may_capture_.store(false, std::memory_order_relaxed); }
  /// Asks the driver whether a made or borrowed stream is capturing. False for any other, which may have been
  /// destroyed.
  bool is_capturing();
  /// Whether it is a made or borrowed stream in that capture. `none` stands for a scope whose capture has not begun.
  bool takes_part_in(CaptureId capture);
  /// For a graph's timeline: the first sync point on each stream that the graph is launched on.
  std::vector<SyncPoint> launch_streams();
  void set_launch_streams(std::vector<SyncPoint> streams);

  /// Fences the stream and diverts it. The handle is not touched again before close_scope.
  void open_scope(const StreamTimeline& graph);
  void close_scope() noexcept;
  /// As sync_point, but it also covers work that was queued after open_scope and before the capture began.
  SyncPoint sync_point_past_capture();

  /// For a capture that has no scope.
  void divert(const StreamTimeline& graph, CaptureId capture);
  /// Does nothing unless it is still diverted for that capture.
  void restore(CaptureId capture) noexcept;

  Label name() const { return name_.load(std::memory_order_acquire); }
  /// The name of the stream that had this timeline at `epoch`, which is forgotten once another has it.
  Label name_at(std::uint64_t epoch) const;
  void open(StreamHandle stream, Label name);
  /// Fences a stream for the last time. If it `lives_on`, more work may be queued on it that this timeline never sees.
  void close(bool lives_on) noexcept;
  /// Closes a graph's timeline, which is done when all of `launches` are.
  void close_after(std::vector<SyncPoint> launches) noexcept;
  /// Whether it is closed and all its work is done. It asks the driver, but not about the whole context.
  bool can_reopen();

 private:
  std::uint64_t end_epoch() { return clock_.epoch_.fetch_add(1, std::memory_order_acq_rel); }
  bool can_record();
  bool unless_capturing(const std::function<bool()>& work) const;
  bool is_idle() const;
  bool record(std::uint64_t epoch);
  bool cover(std::uint64_t epoch);
  void advance_to(std::uint64_t epoch);
  void drop_done_fences();
  void mark_closed();

  Timelines& timelines_;
  // Counts the epochs and records the events. It is this timeline, or for a framework's stream the context's.
  StreamTimeline& clock_;
  const TimelineId id_;
  const Kind kind_;
  std::atomic<bool> may_capture_{false};
  std::atomic<bool> in_scope_{false};
  std::atomic<const StreamTimeline*> active_{this};
  std::atomic<CaptureId> capture_{CaptureId::none};
  std::atomic<StreamHandle> stream_{};
  std::atomic<std::uint64_t> epoch_{0};
  std::atomic<std::uint64_t> completed_{0};
  std::atomic<std::uint64_t> untracked_through_{0};
  std::atomic<bool> open_{false};
  std::atomic<std::uint64_t> opened_at_{0};
  std::atomic<std::uint64_t> closed_at_{0};
  std::atomic<Label> name_;

  std::mutex mutex_;
  Fences fences_;                      // the oldest, so that polls make progress, and the newest few, for waits
  std::vector<SyncPoint> successors_;  // a closed timeline with no fence of its own is done when these are
  std::vector<SyncPoint> launch_streams_;
};

/// For a timeline that outlives the result anyway. Copying it counts no reference.
inline std::shared_ptr<StreamTimeline> unowned(StreamTimeline& timeline) {
  return {std::shared_ptr<StreamTimeline>{}, &timeline};
}

}  // namespace tidemark::detail
