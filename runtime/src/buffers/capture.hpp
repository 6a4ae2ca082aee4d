#pragma once

#include "buffers/stream_state.hpp"

namespace tidemark::detail {

/// Whether work queued on the stream would go into a graph. A program may begin a capture with no capture scope, so it
/// asks the driver, except in a forked child.
inline bool is_capturing(const StreamState& stream) {
  const Allocator& allocator = stream.core->allocator;
  return stream.lane.in_capture() || (!allocator.forked() && allocator.device().is_capturing(stream.handle));
}

}  // namespace tidemark::detail
