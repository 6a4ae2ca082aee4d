#include "torch/graph_pools.hpp"

#include <algorithm>

namespace tidemark::pytorch {

void GraphPools::begin(PoolId id, StreamHandle origin, StreamFilter takes_part) {
  drop_failed_captures();
  const auto shared = pools_.find(id);
  const auto pool = shared != pools_.end() ? shared->second : std::make_shared<Pool>(runtime_.make_graph_memory());
  // PyTorch does not say on which streams it replays a graph.
  pool->memory.launch_on(anywhere_);

  // A stream cannot be destroyed while it captures, so even an external one can be borrowed for that long.
  Capture capture{.id = id, .pool = pool, .origin = origin, .takes_part = std::move(takes_part)};
  capture.members.emplace_back(runtime_.borrow_stream(origin, "capture"), pool);
  captures_.push_back(std::move(capture));
  pools_.emplace(id, pool);
  ++pool->graphs;
}

void GraphPools::end(PoolId id) {
  const auto capture = std::ranges::find(captures_, id, &Capture::id);
  if (capture != captures_.end()) captures_.erase(capture);
}

void GraphPools::release(PoolId id) {
  const auto pool = pools_.find(id);
  if (pool != pools_.end() && --pool->second->graphs == 0) pools_.erase(pool);
}

/// When CUDA rejects a capture, PyTorch neither ends it nor releases its pool. Only the thread that began it can tell:
/// to another, one that is about to begin or has just ended looks the same.
void GraphPools::drop_failed_captures() {
  captures_.remove_if([&](const Capture& capture) {
    if (capture.thread != std::this_thread::get_id() || runtime_.device().is_capturing(capture.origin)) return false;
    release(capture.id);
    return true;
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
      return &capture.members.emplace_back(runtime_.borrow_stream(stream, "capture"), capture.pool);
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
