#include "bindings/torch/private_pools.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/units.hpp"

namespace tidemark::pytorch {
namespace {

/// Beyond its tensors, a capture takes a cuBLAS workspace for its stream, and segments that are partly used.
constexpr std::size_t capture_margin = 96_MiB;

}  // namespace

PrivatePools::~PrivatePools() {
  for (std::size_t left = captures_.size(); left != 0; --left) pool_.end_capture();
  pool_.count_graphs(-static_cast<int>(graph_pools_.size()));
}

void PrivatePools::begin(abi::PoolId id, StreamHandle current, abi::StreamFilter filter) {
  // A graph's filter accepts only a stream that is capturing. That of a MemPool or a warm-up accepts this one already.
  const bool has_begun = is_capturing(current);
  const bool is_capture = has_begun || !filter(current);
  if (is_capture && !has_begun) pool_.make_room_for_capture(capture_margin);
  const std::scoped_lock lock{mutex_};
  routes_.push_back({id, std::move(filter)});
  any_open_.store(true, std::memory_order_release);
  drop_finished_captures();
  if (!is_capture) return;

  if (std::ranges::count(captures_, id, &Capture::pool) == 0) {
    pool_.begin_capture(current);
    captures_.push_back({id, current});
  }
  if (std::ranges::count(graph_pools_, id) == 0) {
    graph_pools_.push_back(id);
    pool_.count_graphs(1);
  }
}

void PrivatePools::end(abi::PoolId id) {
  const std::scoped_lock lock{mutex_};
  if (const auto route = std::ranges::find(routes_, id, &Route::pool); route != routes_.end()) routes_.erase(route);
  any_open_.store(!routes_.empty(), std::memory_order_release);
  drop_finished_captures(id);
}

void PrivatePools::forget(abi::PoolId id) {
  const std::scoped_lock lock{mutex_};
  pool_.count_graphs(-static_cast<int>(std::erase(graph_pools_, id)));
}

bool PrivatePools::takes(StreamHandle stream) {
  const std::scoped_lock lock{mutex_};
  if (std::ranges::any_of(routes_, [&](const Route& route) { return route.filter(stream); })) return true;
  drop_finished_captures();
  return false;
}

bool PrivatePools::any_capture() {
  const std::scoped_lock lock{mutex_};
  drop_finished_captures();
  return !captures_.empty();
}

/// The driver is asked, as a pool's end proves nothing: a conditional node ends and restarts its pool in mid-capture,
/// and when CUDA rejects a capture PyTorch may never end the pool. Only the thread that began a capture can tell that
/// it has failed: to another, one that is about to begin looks the same.
void PrivatePools::drop_finished_captures(abi::PoolId ended) {
  std::erase_if(captures_, [&](const Capture& capture) {
    if (capture.thread != std::this_thread::get_id() && capture.pool != ended) return false;
    if (is_capturing(capture.origin)) return false;
    pool_.end_capture();
    return true;
  });
}

}  // namespace tidemark::pytorch
