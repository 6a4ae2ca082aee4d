#include "torch/graph_pools.hpp"

#include <algorithm>

namespace tidemark::pytorch {

void GraphPools::begin(PoolId id, StreamHandle origin, StreamFilter takes_part) {
  drop_failed_captures();
  Pool& pool = pools_[id];
  Memory memory = pool.memory.lock();
  if (memory == nullptr) memory = std::make_shared<GraphMemory>(runtime_.make_graph_memory());
  // PyTorch does not say on which streams it replays a graph.
  memory->launch_on(anywhere_);

  // A stream cannot be destroyed while it captures, so even an external one can be borrowed for that long.
  Capture capture{.id = id, .memory = memory, .origin = origin, .takes_part = std::move(takes_part)};
  capture.members.emplace_back(runtime_.borrow_stream(origin, "capture"), memory);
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

const GraphPools::Member* GraphPools::member(StreamHandle stream) {
  if (captures_.empty() || !any_capture()) return nullptr;
  for (const Capture& capture : captures_) {
    for (const Member& known : capture.members) {
      if (known.stream.handle() == stream) return &known;
    }
  }

  Device& device = runtime_.device();
  if (!device.is_capturing(stream)) return nullptr;
  for (Capture& capture : captures_) {
    // The filter points into PyTorch's graph, which after a failed capture may be gone.
    if (device.is_capturing(capture.origin) && capture.takes_part(stream)) {
      return &capture.members.emplace_back(runtime_.borrow_stream(stream, "capture"), capture.memory);
    }
  }
  return nullptr;
}

bool GraphPools::forget(void* block) {
  if (captured_.empty()) return false;
  const auto entry = captured_.extract(block);
  return !entry.empty() && entry.mapped().expired();
}

}  // namespace tidemark::pytorch
