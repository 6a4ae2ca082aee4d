#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "buffers/buffer_state.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark::detail {

/// Holds the locks needed to allocate a buffer's memory or copy its contents: the residency lock of the buffer's
/// runtime, that of the target runtime if the buffer is moving, and then the buffer's own lock. It also marks the
/// buffer, so that an allocation for the buffer does not try to spill the buffer itself.
class BufferState::MigrationLock {
 public:
  /// Waits until no open access conflicts with `wanted`. No residency lock is held during the wait.
  MigrationLock(BufferState& buffer, const StreamState* stream, OpenAccess wanted) : buffer_{buffer} {
    while (!acquire(stream, wanted)) unlock();
    buffer_.migration_locked_ = true;
  }

  /// For a buffer that is being evicted. The caller already holds the residency lock.
  explicit MigrationLock(BufferState& buffer) : buffer_{buffer}, lock_{buffer.mutex_} {
    buffer_.migration_locked_ = true;
  }

  MigrationLock(const MigrationLock&) = delete;
  MigrationLock& operator=(const MigrationLock&) = delete;
  ~MigrationLock() {
    if (lock_.owns_lock()) buffer_.migration_locked_ = false;
  }

  /// Releases the residency locks, and returns the buffer's own lock, still held.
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
  std::shared_ptr<Core> home_;  // keeps the mutex of `home_lock_` alive if the buffer moves to another runtime
  std::unique_lock<std::mutex> home_lock_;
  std::unique_lock<std::mutex> target_lock_;
  Lock lock_;
};

}  // namespace tidemark::detail
