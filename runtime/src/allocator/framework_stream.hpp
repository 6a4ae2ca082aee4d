#pragma once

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

 private:
  CaptureId identify();
  bool may_replace_timeline();

  Allocator& allocator_;
  const StreamHandle handle_;
  const Label name_;

  std::mutex mutex_;
  std::shared_ptr<StreamTimeline> timeline_;  // never null; for the default stream, never replaced
  std::optional<std::uint64_t> id_;           // of the stream that has timeline_, once it is known
  std::vector<SyncPoint> predecessors_;       // where each replaced timeline ended, until that is passed
};

}  // namespace tidemark::detail
