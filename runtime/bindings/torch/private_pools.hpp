#pragma once

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "tidemark/framework_pool.hpp"

#include "bindings/torch/abi_types.hpp"

namespace tidemark::pytorch {

/// Follows the private pools of one device, whose memory PyTorch's own allocator serves: those of graphs, graph trees
/// and MemPools. It says which requests belong to one, and tells the runtime of the captures and graphs. Thread-safe.
class PrivatePools {
 public:
  PrivatePools(Device& device, const detail::FrameworkPool& pool) : device_{device}, pool_{pool} {}
  PrivatePools(const PrivatePools&) = delete;
  PrivatePools& operator=(const PrivatePools&) = delete;
  ~PrivatePools();

  /// Requests that `filter` accepts go to the pool until `end`. If this is for a capture, `current` is about to begin
  /// it, or takes part already.
  void begin(abi::PoolId id, StreamHandle current, abi::StreamFilter filter);
  void end(abi::PoolId id);
  /// The pool's last user has gone.
  void forget(abi::PoolId id);

  /// Whether some pool is taking requests. It takes no lock.
  bool any_open() const { return any_open_.load(std::memory_order_acquire); }
  /// Whether this thread's request on the stream belongs to a pool.
  bool takes(StreamHandle stream);

  bool any_capture();
  /// Whether the stream is capturing while PyTorch has a capture under way.
  bool is_captured(StreamHandle stream) { return any_open() && any_capture() && is_capturing(stream); }

 private:
  struct Route {
    abi::PoolId pool;
    abi::StreamFilter filter;
  };
  struct Capture {
    abi::PoolId pool;
    StreamHandle origin;
    std::thread::id thread = std::this_thread::get_id();
  };

  bool is_capturing(StreamHandle stream) const { return device_.capture_of(stream) != CaptureId::none; }
  /// Needs the lock.
  void drop_finished_captures(abi::PoolId ended = {});

  Device& device_;
  const detail::FrameworkPool& pool_;
  std::atomic<bool> any_open_{false};

  std::mutex mutex_;
  std::vector<Route> routes_;
  std::vector<Capture> captures_;
  std::vector<abi::PoolId> graph_pools_;
};

}  // namespace tidemark::pytorch
