#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "allocator/allocator.hpp"

namespace tidemark::detail {

/// Finds the timeline for a handle that a framework allocates on.
///
/// The stream may be destroyed with work still queued, and the next one gets its handle. The frameworks' own pools give
/// that stream its predecessor's blocks at once. Here it gets a new timeline, unless many predecessors are waiting for
/// the context's work already: beside a kernel that never ends, they would otherwise fill the device. Thread-safe.
class FrameworkStream {
 public:
  FrameworkStream(Allocator& allocator, StreamHandle handle, Label name);

  /// The timeline of the stream that has the handle now, diverted if it is capturing. The stream must be alive.
  std::shared_ptr<StreamTimeline> timeline();
  /// The same, but a capture is left to the scope that the caller is about to open.
  std::shared_ptr<StreamTimeline> timeline_for_scope();

  /// Says that the stream which has the handle now is never destroyed.
  void promise_lasting() { is_lasting_.store(true); }
  /// As `timeline`, with no lock. Null unless the timeline is known to stay as it is.
  StreamTimeline* lasting_timeline() {
    StreamTimeline* timeline = lasting_.load(std::memory_order_acquire);
    if (timeline != nullptr && !is_default_stream(handle_) && !timeline->in_scope()) {
      allocator_.graphs().follow(*timeline, allocator_.device().capture_of(handle_));
    }
    return timeline;
  }

 private:
  CaptureId identify();
  bool may_replace_timeline();

  Allocator& allocator_;
  const StreamHandle handle_;
  const Label name_;
  std::atomic<bool> is_lasting_{false};
  std::atomic<StreamTimeline*> lasting_{nullptr};  // timeline_, once it will never be replaced

  std::mutex mutex_;
  std::shared_ptr<StreamTimeline> timeline_;  // never null; for the default stream, never replaced
  std::optional<std::uint64_t> id_;           // of the stream that has timeline_, once it is known
  std::vector<SyncPoint> predecessors_;       // where each replaced timeline ended, until that is passed
};

}  // namespace tidemark::detail
