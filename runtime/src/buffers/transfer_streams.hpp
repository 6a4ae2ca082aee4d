#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "buffers/coherence.hpp"
#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// The program's streams that some work waits for. They are only compared, as some may be another runtime's.
using Blockers = std::vector<const StreamTimeline*>;

/// A stream that only copies, so that copies overlap the program's work and those going the other way.
class TransferStream {
 public:
  TransferStream(Timelines& timelines, Side to);
  TransferStream(const TransferStream&) = delete;
  TransferStream& operator=(const TransferStream&) = delete;
  ~TransferStream();

  StreamHandle handle() const { return handle_; }
  StreamTimeline& timeline() const { return *timeline_; }
  Side destination() const { return destination_; }

  /// Notes that it has just been told to wait for those streams.
  void record_waits(const Blockers& blockers);
  /// The streams that its work up to `epoch` may still be waiting for, as far as is known with no driver call.
  Blockers blockers_until(std::uint64_t epoch) const;
  Blockers blockers() const { return blockers_until(timeline_->sync_point().epoch); }

 private:
  /// The epochs of this stream in which it first and last waited for another.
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

/// One runtime's transfer streams. A copy that waits for a kernel holds up every copy behind it, so copies share a
/// stream only if they wait for the same streams of the program. Most programs need one or two in each direction.
///
/// Every call needs the mover's lock.
class TransferStreams {
 public:
  explicit TransferStreams(Timelines& timelines) : timelines_{timelines} {}

  /// What waiting for `work` would wait for: its streams, or for a copy those that hold that up.
  Blockers blockers_of(std::span<const SyncPoint> work) const;
  /// A stream for copies to that side, which waits for no stream but these. It makes one if there is none.
  TransferStream& stream_to(Side side, const Blockers& blockers);
  /// The same, and it has been made to follow `work`.
  const TransferStream& stream_after(Side side, std::vector<SyncPoint> work);

  /// Whether following `work` would make `waiter` wait for another of the program's streams. It asks the driver, but
  /// only about work that is not `waiter`'s own.
  bool would_stall(const StreamTimeline& waiter, std::span<const SyncPoint> work) const;

 private:
  TransferStream* find_free(Side side, const Blockers& blockers);

  Timelines& timelines_;
  std::list<TransferStream> streams_;
};

}  // namespace tidemark::detail
