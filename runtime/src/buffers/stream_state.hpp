#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "allocator/framework_stream.hpp"
#include "buffers/core.hpp"

namespace tidemark::detail {

/// What the copies of a Stream share.
struct StreamState {
  enum class Ownership : std::uint8_t { owned, borrowed, bare, framework };

  /// If it throws, the handle is still the caller's.
  StreamState(const std::shared_ptr<Core>& owner, StreamHandle stream, Ownership how, std::string_view stream_name);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  /// Throws InvalidInput if the stream came from another runtime.
  StreamTimeline& timeline_in(const Allocator& expected) const {
    if (&core->allocator != &expected) [[unlikely]] {
      refuse_other_runtime();
    }
    return timeline;
  }
  [[noreturn]] void refuse_other_runtime() const;

  /// Whether the program may destroy it at any time. Then `timeline` is that of all the context's work, which buffers
  /// and workspaces use, and raw blocks are on `timeline_for_blocks`.
  bool is_foreign() const { return ownership == Ownership::bare || ownership == Ownership::framework; }
  /// For a foreign stream, which must be alive.
  std::shared_ptr<StreamTimeline> timeline_for_blocks() const;

  /// It has a reference count of its own, so allocations on different streams write to no shared cache line.
  const std::shared_ptr<Core> core;
  const StreamHandle handle;
  const Ownership ownership;
  const Label name;
  StreamTimeline& timeline;
  std::unique_ptr<FrameworkStream> framework;          ///< null for any other ownership
  mutable std::atomic<Extension*> extension{nullptr};  ///< owned
};

}  // namespace tidemark::detail
