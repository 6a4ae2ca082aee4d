#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "allocator/framework_stream.hpp"
#include "buffers/core.hpp"

namespace tidemark::detail {

/// The state that all copies of a Stream share.
struct StreamState {
  enum class Ownership : std::uint8_t { owned, borrowed, bare, framework };

  /// If this throws, the caller still owns the handle.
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

  /// Whether the program may destroy the stream at any time. For such a stream, `timeline` is the context timeline,
  /// which buffers and workspaces use; raw blocks use `timeline_for_blocks` instead.
  bool is_foreign() const { return ownership == Ownership::bare || ownership == Ownership::framework; }
  /// For a foreign stream, which must be alive.
  std::shared_ptr<StreamTimeline> timeline_for_blocks() const;

  /// This pointer has a reference count of its own, so allocations on different streams write to no shared cache line.
  const std::shared_ptr<Core> core;
  const StreamHandle handle;
  const Ownership ownership;
  const Label name;
  StreamTimeline& timeline;
  std::unique_ptr<FrameworkStream> framework;          ///< set only for Ownership::framework
  mutable std::atomic<Extension*> extension{nullptr};  ///< owned
};

}  // namespace tidemark::detail
