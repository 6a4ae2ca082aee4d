#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <unordered_set>
#include <utility>

#include "tidemark/fork.hpp"
#include "tidemark/runtime.hpp"

#include "bindings/torch/graph_pools.hpp"

namespace tidemark::pytorch {

struct TorchStream {
  StreamHandle handle{};
  /// Whether it is known to be one of PyTorch's own, which are never destroyed. An external one may go at any time.
  bool lasting = false;
};

/// What PyTorch expects of the allocator of one device, on top of a Runtime. It knows nothing of PyTorch's types, and
/// works on any Device. Thread-safe.
class TensorMemory {
 public:
  explicit TensorMemory(Runtime& runtime) : runtime_{runtime} {}

  Runtime& runtime() const { return runtime_; }
  /// Whether this is a forked child, in which the runtime refuses all but frees.
  bool is_inherited() const { return !birth_.is_current(); }

  /// Null for 0 bytes, and never otherwise.
  void* allocate(std::size_t bytes, TorchStream stream, Label label);
  void free(void* block) noexcept;

  /// Both ignore memory that is not ours, as PyTorch also asks about tensors that it has only wrapped.
  void record_stream(void* block, TorchStream stream);
  void record_peer_stream(void* block, Device& peer, StreamHandle stream);

  void begin_capture(PoolId pool, TorchStream origin, StreamFilter takes_part);
  void end_capture(PoolId pool);
  void release_pool(PoolId pool);

  void empty_cache();
  /// The largest request that may succeed.
  std::size_t room() const;

 private:
  /// What stands for one of PyTorch's streams in the runtime.
  struct Wrappers {
    Stream allocating;
    /// Only for a lasting stream. A block that is recorded on it waits for this stream alone, and not the whole
    /// context.
    std::optional<Stream> borrowed;
  };
  /// The thread tells apart the per-thread default streams, which all have one handle.
  using StreamKey = std::pair<StreamHandle, std::thread::id>;

  // These need the lock.
  const Wrappers& wrappers_of(TorchStream stream);
  bool use_if_ours(void* block, const Stream& stream);
  void follow_late_uses(void* block);

  Runtime& runtime_;
  const BirthProcess birth_;
  const Stream any_stream_ = runtime_.bare_stream(StreamHandle::process_default);

  std::mutex mutex_;  // never held while allocating, which may wait for the device
  std::map<StreamKey, Wrappers> streams_;
  std::size_t side_streams_ = 0;
  GraphPools graphs_{runtime_, any_stream_};
  std::optional<Stream> follower_;  // stands in for other devices' streams, by waiting for them
  std::map<void*, std::set<std::pair<Device*, StreamHandle>>> peer_uses_;
  std::unordered_set<void*> used_on_default_;
};

}  // namespace tidemark::pytorch
