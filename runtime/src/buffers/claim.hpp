#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "buffers/buffer_state.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark::detail {

/// The locks under which a buffer may be given memory or copied: its mover's, that of the runtime it is about to move
/// to, and its own. While they are held the buffer is marked, so that its own allocations do not try to spill it.
class BufferState::Claim {
 public:
  /// Waits, with no mover locked, until nothing open conflicts with `wanted`.
  Claim(BufferState& buffer, const StreamState* stream, Hold wanted) : buffer_{buffer} {
    while (!acquire(stream, wanted)) unlock();
    buffer_.claimed_ = true;
  }

  /// For a victim, whose mover the caller has locked.
  explicit Claim(BufferState& buffer) : buffer_{buffer}, lock_{buffer.mutex_} { buffer_.claimed_ = true; }

  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    if (lock_.owns_lock()) buffer_.claimed_ = false;
  }

  /// Lets go of the movers, and hands over the buffer's own lock.
  Lock finish() && {
    buffer_.claimed_ = false;
    Lock lock = std::move(lock_);
    unlock();
    return lock;
  }

 private:
  bool acquire(const StreamState* stream, Hold wanted) {
    lock_ = buffer_.lock_usable();
    home_ = buffer_.core_;
    const bool moves = buffer_.is_away(stream);
    if (moves) wanted.kind = Hold::Kind::move;
    buffer_.wait_for_turn(lock_, wanted);
    lock_.unlock();

    home_mover_ = std::unique_lock{home_->mover.mutex(), std::defer_lock};
    if (moves) {
      target_mover_ = std::unique_lock{stream->core->mover.mutex(), std::defer_lock};
      std::lock(home_mover_, target_mover_);
    } else {
      home_mover_.lock();
    }
    lock_ = buffer_.lock_usable();
    return buffer_.core_ == home_ && buffer_.holds_.conflict(wanted) == nullptr;
  }

  void unlock() {
    lock_ = {};
    target_mover_ = {};
    home_mover_ = {};
  }

  BufferState& buffer_;
  std::shared_ptr<Core> home_;  // it has to outlive its lock, though the buffer may leave it
  std::unique_lock<std::mutex> home_mover_;
  std::unique_lock<std::mutex> target_mover_;
  Lock lock_;
};

}  // namespace tidemark::detail
