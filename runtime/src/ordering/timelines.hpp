#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "tidemark/device.hpp"

#include "ordering/stream_timeline.hpp"

namespace tidemark::detail {

/// All the timelines of one runtime. A timeline lives as long as this does, so a TimelineId is always safe to look up.
class Timelines {
 public:
  /// The most timelines at once. Streams count until their work is done, and a graph has one for each captured stream.
  static constexpr std::size_t max_count = 16'384;
  /// Every id is below this. The first two are no_timeline and context().
  static constexpr std::size_t id_bound = max_count + 2;

  explicit Timelines(Device& device);
  Timelines(const Timelines&) = delete;
  Timelines& operator=(const Timelines&) = delete;

  Device& device() const { return device_; }

  /// Takes no lock.
  StreamTimeline& operator[](TimelineId id) const { return *table_[id].load(std::memory_order_acquire); }
  /// Covers all work in the CUDA context.
  StreamTimeline& context() const { return (*this)[1]; }
  /// As `context`, and notes that the runtime must wait for the whole context before it is destroyed.
  StreamTimeline& use_context() {
    bare_streams_.store(true);
    return context();
  }

  /// The timeline that now covers the stream on which `earlier` was taken: its own, or else the context's.
  StreamTimeline& following(SyncPoint earlier) {
    StreamTimeline& timeline = (*this)[earlier.timeline];
    return timeline.has_untracked_work(earlier.epoch) ? use_context() : timeline;
  }

  /// Reuses a closed timeline of that kind if one is done. The caller closes it. Throws InvalidInput past max_count.
  StreamTimeline& open(StreamTimeline::Kind kind, StreamHandle stream = {}, Label name = {});

  /// Opens a framework's timeline, which closes with the last copy of the result.
  std::shared_ptr<StreamTimeline> open_framework(StreamHandle stream, Label name);

  /// Whether the work up to the sync point is known to be done. It makes no driver call.
  bool passed(SyncPoint sync_point) const {
    return sync_point.timeline == no_timeline || (*this)[sync_point.timeline].completed() >= sync_point.epoch;
  }
  /// Events that cover all of `sync_points`. Throws InvalidInput if a capture keeps one from being recorded.
  Fences fences_for(std::span<const SyncPoint> sync_points) const;
  /// Makes later work on `stream`, whose timeline is `timeline`, follow `sync_points`. It throws as fences_for does.
  void follow(StreamTimeline& timeline, StreamHandle stream, std::span<const SyncPoint> sync_points) const;
  /// Blocks until the fences are done.
  void await(const Fences& fences) const;
  /// As above, with `held` unlocked meanwhile. It stays unlocked if this throws.
  template <class Lock>
  void await(const Fences& fences, Lock& held) const {
    held.unlock();
    await(fences);
    held.lock();
  }
  /// Blocks until the work of every timeline is done, once all streams and graphs are closed.
  void await_all();

  /// Whether a capture is known to be under way. Nothing may then be freed or recorded across the device.
  bool capturing() const;
  /// Whether any graph that the runtime knows of may still be launched.
  bool any_graph() const { return graphs_.load() != 0; }
  void count_graphs(int change) { graphs_ += change; }
  /// For a capture that has no scope. The watch must be removed before it is destroyed.
  void add_capture(GraphWatch& watch);
  void remove_capture(GraphWatch& watch) noexcept;
  void open_scope(StreamTimeline& stream, const StreamTimeline& graph);
  void close_scope(StreamTimeline& stream) noexcept;
  /// For a capture that takes no memory from the runtime, and so diverts no stream.
  void begin_foreign_capture(StreamHandle origin);
  void end_foreign_capture() noexcept { --scopes_; }

  /// From now on, the context's work includes that of another device, for as long as its timelines live.
  void add_peer(std::shared_ptr<Device> device, const std::shared_ptr<Timelines>& timelines);
  bool has_peers() { return !peers().empty(); }
  /// An event for the whole context breaks any capture in it, so this asks every stream that is sure to be alive.
  bool can_record_context();
  /// Records the fence for the whole context. False if there was a capture after all.
  bool record_context(Fence& fence);

 private:
  struct Peer {
    std::shared_ptr<Device> device;
    std::weak_ptr<Timelines> timelines;
  };

  /// This context's timeline and those of its peers.
  std::vector<std::shared_ptr<StreamTimeline>> contexts();
  void fence_before_capture(StreamHandle origin);
  void count_scope();
  bool finds_capture();
  std::vector<Peer> peers();

  Device& device_;
  std::vector<std::atomic<StreamTimeline*>> table_;
  std::atomic<unsigned> scopes_{0};
  std::atomic<int> graphs_{0};
  std::atomic<bool> bare_streams_{false};

  std::mutex mutex_;
  std::deque<StreamTimeline> timelines_;

  mutable std::mutex lists_mutex_;  // for the next two; no timeline's lock is taken under it
  std::vector<GraphWatch*> watches_;
  std::vector<Peer> peers_;
};

}  // namespace tidemark::detail
