#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "buffers/core.hpp"

namespace tidemark::detail {

/// What the copies of a Stream share.
struct StreamState {
  enum class Tenure : std::uint8_t { owned, borrowed, bare };

  /// If it throws, the handle is still the caller's.
  StreamState(const std::shared_ptr<Core>& owner, StreamHandle stream, Tenure how, std::string_view stream_name);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  /// Throws InvalidInput if the stream came from another runtime.
  Lane& lane_in(const Allocator& expected) const {
    if (&core->allocator != &expected) [[unlikely]] {
      refuse_other_runtime();
    }
    return lane;
  }
  [[noreturn]] void refuse_other_runtime() const;

  /// It has a reference count of its own, so allocations on different streams write to no shared cache line.
  const std::shared_ptr<Core> core;
  const StreamHandle handle;
  const Tenure tenure;
  const Label name;
  Lane& lane;
  mutable std::atomic<Extension*> extension{nullptr};  ///< owned
};

}  // namespace tidemark::detail
