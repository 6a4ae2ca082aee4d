#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tidemark/device.hpp"

#include "placement/piece.hpp"

namespace tidemark::detail {

class Lanes;

/// A recorded event, and the stamp that its lane has passed once the event is done.
class Fence {
 public:
  Fence(Device& device, Stamp stamp) : device_{device}, event_{device.create_event()}, stamp_{stamp} {}
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence() { device_.destroy_event(event_); }

  EventHandle event() const { return event_; }
  Stamp stamp() const { return stamp_; }

 private:
  Device& device_;
  EventHandle event_;
  Stamp stamp_;
};

/// Shared, so that a thread can wait on one with no lock held.
using Fences = std::vector<std::shared_ptr<const Fence>>;

/// Tracks how far a sequence of device work has got, with as few driver calls as possible.
///
/// Work is divided into epochs. Stamping memory only reads the current one; an epoch ends, and an event is recorded,
/// when somebody wants that memory. An epoch is always ended before the driver is asked, so whatever was stamped with
/// it was queued before the question.
///
/// A closed lane is reopened for a new stream once all its work is done. Epochs go on rising, so old stamps stay true
/// and nothing has to count references to a lane.
///
/// Thread-safe. Its lock is taken after a pool's, and is never held while blocking.
class Lane {
 public:
  enum class Kind : std::uint8_t {
    stream,
    anywhere,  ///< all of the device's work; it stands in for streams that cannot be asked
    graph,     ///< one stream's part of a graph; it has one epoch, which outlasts the graph's last launch
  };

  Lane(Lanes& lanes, LaneId id, Kind kind);

  LaneId id() const { return id_; }
  Kind kind() const { return kind_; }
  bool is_open() const { return open_.load(std::memory_order_acquire); }
  /// Whether no waiting would free its memory, as its graph may be launched again.
  bool is_held() const { return kind_ == Kind::graph && is_open(); }

  /// Covers the work queued so far.
  Stamp stamp() const { return {id_, epoch_.load(std::memory_order_acquire)}; }
  /// The lane that work queued on this stream goes to: its graph's during a capture, and otherwise this one.
  const Lane& active() const { return *active_.load(std::memory_order_acquire); }
  bool in_capture() const { return &active() != this; }

  /// Whether the stream that had this lane at `epoch` may be in use still, out of the lane's sight.
  bool lost_sight_of(std::uint64_t epoch) const { return epoch <= unseen_through_.load(std::memory_order_acquire); }

  /// The last epoch known to be done.
  std::uint64_t completed() const { return completed_.load(std::memory_order_acquire); }
  /// The same after asking the driver. If the stream is busy, it leaves an event so that a later poll gets further.
  std::uint64_t poll();
  /// Events that together cover `epoch`, recording one if need be. Nothing if a capture or a graph prevents that.
  std::optional<Fences> fences_for(std::uint64_t epoch);
  /// Records an event now, so that whoever later waits for the work so far does not wait for what follows it too.
  void fence();
  /// Notes that `epoch` is done.
  void complete(std::uint64_t epoch);

  /// Whether the stream may be told to wait for an event, which a capturing one may not.
  bool can_wait();
  void wait(const Fences& fences);

  /// Fences the stream and diverts its work to `graph`. The handle is not touched again before end_capture.
  void begin_capture(const Lane& graph);
  void end_capture() noexcept;
  /// Covers the work queued so far, even what slipped in between begin_capture and the capture itself.
  Stamp stamp_past_capture();

  Label name() const { return name_.load(std::memory_order_acquire); }
  /// The name of the stream that had this lane at `epoch`, which is forgotten once another has it.
  Label name_at(std::uint64_t epoch) const;
  void open(StreamHandle stream, Label name);
  /// Fences a stream for the last time. If it `lives_on`, more work may be queued on it that this lane never sees.
  void close(bool lives_on) noexcept;
  /// Closes a graph's lane, which is done when all of `launches` are.
  void close_after(std::vector<Stamp> launches) noexcept;

 private:
  bool can_record();
  void record(std::uint64_t epoch);
  void advance_to(std::uint64_t epoch);

  Lanes& lanes_;
  const LaneId id_;
  const Kind kind_;
  std::atomic<const Lane*> active_{this};
  std::atomic<std::uint64_t> epoch_{0};
  std::atomic<std::uint64_t> completed_{0};
  std::atomic<std::uint64_t> unseen_through_{0};
  std::atomic<bool> open_{false};
  std::atomic<std::uint64_t> opened_at_{0};
  std::atomic<Label> name_;

  std::mutex mutex_;
  StreamHandle stream_{};
  Fences fences_;                  // the oldest, so that polls make progress, and the newest few, for waits
  std::vector<Stamp> successors_;  // a closed lane with no fence of its own is done when these are
};

}  // namespace tidemark::detail
