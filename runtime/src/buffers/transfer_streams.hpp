#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "buffers/coherence.hpp"
#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// The program's streams that some work is waiting for. The pointers are only compared, never followed, as some may
/// belong to another runtime.
using Blockers = std::vector<const StreamTimeline*>;

/// An internal stream for copies in one direction, so that they overlap the program's work and copies in the other
/// direction.
class TransferStream {
 public:
  TransferStream(Timelines& timelines, Side to);
  TransferStream(const TransferStream&) = delete;
  TransferStream& operator=(const TransferStream&) = delete;
  ~TransferStream();

  StreamHandle handle() const { return handle_; }
  StreamTimeline& timeline() const { return *timeline_; }
  Side destination() const { return destination_; }

  /// Records that this stream has just been made to wait for `blockers`.
  void record_waits(const Blockers& blockers);
  /// The streams that this stream's work up to `epoch` may still be waiting for, as far as is known without a driver
  /// call.
  Blockers blockers_until(std::uint64_t epoch) const;
  Blockers blockers() const { return blockers_until(timeline_->sync_point().epoch); }

 private:
  /// The first and last epochs in which this stream waited for `stream`.
  struct Wait {
    const StreamTimeline* stream;
    std::uint64_t first;
    std::uint64_t last;
  };

  Device& device_;
  StreamHandle handle_;
  Side destination_;
  StreamTimeline* timeline_ = nullptr;
  std::vector<Wait> waits_;
};

/// One runtime's transfer streams. A copy that waits for a kernel blocks every copy queued behind it, so copies share a
/// stream only if they wait for the same streams of the program. Most programs need one or two in each direction.
///
/// Every call needs the residency lock.
class TransferStreams {
 public:
  explicit TransferStreams(Timelines& timelines) : timelines_{timelines} {}

  /// The program's streams that `work` depends on. A sync point on a transfer stream contributes that stream's
  /// blockers.
  Blockers blockers_of(std::span<const SyncPoint> work) const;
  /// A stream for copies to `side` that is waiting for no stream outside `blockers`. Creates one if there is none.
  TransferStream& stream_to(Side side, const Blockers& blockers);
  /// A stream for copies to `side`, chosen as by `stream_to`, that has been made to wait for `work`.
  const TransferStream& stream_after(Side side, std::vector<SyncPoint> work);

  /// Whether waiting for `work` would block `waiter` behind another of the program's streams. It queries the driver,
  /// but only about work that is not `waiter`'s own.
  bool would_stall(const StreamTimeline& waiter, std::span<const SyncPoint> work) const;

 private:
  TransferStream* find_free(Side side, const Blockers& blockers);

  Timelines& timelines_;
  std::list<TransferStream> streams_;
};

}  // namespace tidemark::detail
