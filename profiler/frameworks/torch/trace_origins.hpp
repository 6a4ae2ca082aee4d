#pragma once

#include <cstdint>

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include "tidemark/events.hpp"
#include "tidemark/torch/layouts.hpp"

#include "base/hash.hpp"

namespace tidemark::frameworks {

/// Says who makes each request on one device: the calling thread's line and scopes, the stream, and the private pool.
/// Not thread-safe.
class TraceOrigins {
 public:
  /// Whether a stream is being captured into a graph. It is asked only about requests to a private pool.
  using IsCapturing = bool (*)(void* stream);

  explicit TraceOrigins(IsCapturing is_capturing) : is_capturing_{is_capturing} {}

  events::Origin of(const torch_abi::TraceEntry& request);

  /// Called before a backward pass: PyTorch's threads, which have no scopes, allocate under this one's while
  /// `is_in_backward` holds for them. Thread-safe.
  static void lend_scopes(bool (*is_in_backward)()) noexcept;

 private:
  Label name_of(void* stream);
  Provenance in_private_pool(Provenance provenance, const torch_abi::TraceEntry& request);

  IsCapturing is_capturing_;
  Label default_stream_{"default"};
  tsl::robin_map<void*, Label, events::WordHash> streams_;
  torch_abi::PoolId last_pool_;
  Label last_pool_name_;
  /// Only a capture tells a pool that graphs share from a MemPool, whose tensors are like any others.
  tsl::robin_set<std::uint64_t, events::WordHash> captured_pools_;
};

}  // namespace tidemark::frameworks
