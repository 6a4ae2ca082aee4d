#include "bindings/torch/graph_pools.hpp"

#include <algorithm>

namespace tidemark::pytorch {

void GraphPools::begin(PoolId id, const Stream& origin, StreamFilter takes_part) {
  drop_failed_captures();
  Pool& pool = pools_[id];
  Memory memory = pool.memory.lock();
  if (memory == nullptr) memory = std::make_shared<GraphMemory>(runtime_.make_graph_memory());
  // PyTorch does not say on which streams it replays a graph.
  memory->launch_on(any_stream_);

  Capture capture{.id = id, .memory = memory, .origin = origin.handle(), .takes_part = std::move(takes_part)};
  capture.members.emplace_back(origin, *memory);
  captures_.push_back(std::move(capture));
  pool.memory = memory;
  ++pool.graphs;
}

void GraphPools::end(PoolId id) {
  const auto capture = std::ranges::find(captures_, id, &Capture::id);
  if (capture == captures_.end()) return;
  if (const auto pool = pools_.find(id); pool != pools_.end()) pool->second.kept = capture->memory;
  captures_.erase(capture);
}

void GraphPools::release(PoolId id) {
  const auto pool = pools_.find(id);
  if (pool != pools_.end() && --pool->second.graphs == 0) pools_.erase(pool);
}

/// When CUDA rejects a capture, PyTorch does not end it, and may or may not release its pool. Only the thread that
/// began it can tell: to another, one that is about to begin or has just ended looks the same.
void GraphPools::drop_failed_captures() {
  captures_.remove_if([&](const Capture& capture) {
    return capture.thread == std::this_thread::get_id() && !runtime_.device().is_capturing(capture.origin);
  });
}

bool GraphPools::any_capture() {
  drop_failed_captures();
  return !captures_.empty();
}

std::optional<Stream> GraphPools::join(const Stream& stream) {
  if (captures_.empty() || !any_capture()) return std::nullopt;
  const StreamHandle handle = stream.handle();
  for (const Capture& capture : captures_) {
    // Every thread has a per-thread stream with this handle.
    if (handle == StreamHandle::per_thread && capture.thread != std::this_thread::get_id()) continue;
    for (const Member& known : capture.members) {
      if (known.stream.handle() == handle) return known.stream;
    }
  }

  Device& device = runtime_.device();
  if (device.capture_of(handle) == CaptureId::none) return std::nullopt;
  for (Capture& capture : captures_) {
    // The filter points into PyTorch's graph, which after a failed capture may be gone.
    if (device.is_capturing(capture.origin) && capture.takes_part(handle)) {
      return capture.members.emplace_back(stream, *capture.memory).stream;
    }
  }
  return std::nullopt;
}

}  // namespace tidemark::pytorch
