#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "tidemark/label.hpp"

#include "buffers/coherence.hpp"
#include "ordering/stream_timeline.hpp"

namespace tidemark::detail {

class BufferState;
struct Core;

/// The interface through which a buffer gets memory from a workspace. The buffer does not own that memory, and never
/// frees it.
///
/// The source takes its memory back with BufferState::expire, and must expire all of its buffers before it is
/// destroyed.
class ArenaSource {
 public:
  struct Region {
    std::byte* data;
    /// Earlier work that may still use these bytes. The buffer's first write waits for it.
    std::vector<SyncPoint> uses;
  };

  ArenaSource() = default;
  ArenaSource(const ArenaSource&) = delete;
  ArenaSource& operator=(const ArenaSource&) = delete;
  virtual ~ArenaSource() = default;

  virtual const Core& core() const = 0;
  virtual Label name() const = 0;
  /// Whether this source's buffers have only a host side, which the device accesses directly.
  virtual bool host_only() const = 0;

  /// Called when a buffer is created while this source is current. No lock is held.
  virtual void adopt(std::shared_ptr<BufferState> buffer) = 0;
  /// Provides the memory for one side of a buffer, at that side's first use. Any thread may call it, holding the
  /// buffer's MigrationLock. `timeline` is where the first use will be queued. `user` is the stream that wants the
  /// side, or null for the host. If this throws, the access fails.
  virtual Region allocate_for(BufferState& buffer, Side side, std::size_t bytes, const StreamTimeline& timeline,
                              const StreamTimeline* user) = 0;
};

/// The source from which this thread's new buffers get their memory, or null for the allocator.
inline constinit thread_local ArenaSource* current_arena_source = nullptr;

}  // namespace tidemark::detail
