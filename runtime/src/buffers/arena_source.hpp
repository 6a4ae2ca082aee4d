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

/// Gives buffers memory that they do not own and never free: a workspace, as buffers see it.
///
/// It ends a loan with BufferState::expire, and must have done so for every borrower before it goes.
class ArenaSource {
 public:
  struct Region {
    std::byte* data;
    /// Work that may still use these bytes. The borrower's first write waits for it.
    std::vector<SyncPoint> uses;
  };

  ArenaSource() = default;
  ArenaSource(const ArenaSource&) = delete;
  ArenaSource& operator=(const ArenaSource&) = delete;
  virtual ~ArenaSource() = default;

  virtual const Core& core() const = 0;
  virtual Label name() const = 0;
  /// Whether borrowers have only a host side, which the device reaches directly.
  virtual bool host_only() const = 0;

  /// A buffer has been made under it. No lock is held.
  virtual void adopt(std::shared_ptr<BufferState> buffer) = 0;
  /// Memory for one side, on its first use, from any thread. The mover's lock is held and the borrower is claimed.
  /// `timeline` is where the first use will be queued, for the stream `user` or, if that is null, for the host. If it
  /// throws, the access fails.
  virtual Region allocate_for(BufferState& buffer, Side side, std::size_t bytes, const StreamTimeline& timeline,
                              const StreamTimeline* user) = 0;
};

/// What this thread's new buffers borrow from, or null.
inline constinit thread_local ArenaSource* current_arena_source = nullptr;

}  // namespace tidemark::detail
