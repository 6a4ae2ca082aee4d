#pragma once

#include "buffers/stream_state.hpp"

namespace tidemark::detail {

/// Whether work queued on the stream would be captured into a graph. A program may begin a capture without a capture
/// scope, so this asks the driver, except in a forked child.
inline bool is_capturing(const StreamState& stream) {
  const Allocator& allocator = stream.core->allocator;
  if (stream.timeline.in_scope()) return true;
  const bool may_capture = stream.is_foreign() ? !is_default_stream(stream.handle) : stream.timeline.may_capture();
  return may_capture && !allocator.forked() && allocator.device().capture_of(stream.handle) != CaptureId::none;
}

}  // namespace tidemark::detail
