#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "buffers/buffer_state.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark::detail {

/// The locks under which a buffer may be given memory or copied: its mover's, that of the runtime it is about to move
/// to, and its own. While they are held the buffer is marked, so that its own allocations do not try to spill it.
class BufferState::MigrationLock {
 public:
  /// Waits, with no mover locked, until nothing open conflicts with `wanted`.
  MigrationLock(BufferState& buffer, const StreamState* stream, OpenAccess wanted) : buffer_{buffer} {
    while (!acquire(stream, wanted)) unlock();
    buffer_.migration_locked_ = true;
  }

  /// For a victim, whose mover the caller has locked.
  explicit MigrationLock(BufferState& buffer) : buffer_{buffer}, lock_{buffer.mutex_} {
    buffer_.migration_locked_ = true;
  }

  MigrationLock(const MigrationLock&) = delete;
  MigrationLock& operator=(const MigrationLock&) = delete;
  ~MigrationLock() {
    if (lock_.owns_lock()) buffer_.migration_locked_ = false;
  }

  /// Lets go of the movers, and hands over the buffer's own lock.
  Lock finish() && {
    buffer_.migration_locked_ = false;
    Lock lock = std::move(lock_);
    unlock();
    return lock;
  }

 private:
  bool acquire(const StreamState* stream, OpenAccess wanted) {
    lock_ = buffer_.lock_usable();
    home_ = buffer_.core_;
    const bool moves = buffer_.is_on_other_runtime(stream);
    if (moves) wanted.kind = OpenAccess::Kind::move;
    buffer_.wait_for_conflicts(lock_, wanted);
    lock_.unlock();

    home_lock_ = std::unique_lock{home_->residency.mutex(), std::defer_lock};
    if (moves) {
      target_lock_ = std::unique_lock{stream->core->residency.mutex(), std::defer_lock};
      std::lock(home_lock_, target_lock_);
    } else {
      home_lock_.lock();
    }
    lock_ = buffer_.lock_usable();
    return buffer_.core_ == home_ && buffer_.accesses_.conflict(wanted) == nullptr;
  }

  void unlock() {
    lock_ = {};
    target_lock_ = {};
    home_lock_ = {};
  }

  BufferState& buffer_;
  std::shared_ptr<Core> home_;  // it has to outlive its lock, though the buffer may leave it
  std::unique_lock<std::mutex> home_lock_;
  std::unique_lock<std::mutex> target_lock_;
  Lock lock_;
};

}  // namespace tidemark::detail
