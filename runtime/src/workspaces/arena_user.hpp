#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "buffers/buffer_state.hpp"
#include "buffers/stream_state.hpp"

namespace tidemark::detail {

/// Why a workspace takes bytes back.
enum class ExpiryReason : std::uint8_t { scope_closed, wrapped, destroyed };

/// The text that follows an expired buffer's name in its error. `generation` is the number of the cycle, from 1.
std::string why_stale(Label workspace, std::uint64_t generation, ExpiryReason reason);

/// The holder of some bytes of an arena: a buffer, or a scope's raw allocations. Every call needs the residency lock.
class ArenaUser {
 public:
  ArenaUser() = default;
  ArenaUser(const ArenaUser&) = delete;
  ArenaUser& operator=(const ArenaUser&) = delete;
  virtual ~ArenaUser() = default;

  /// Whether `expire` makes later uses fail. That is true of a buffer, but raw pointers cannot be invalidated.
  virtual bool can_expire() const = 0;
  virtual void expire(ExpiryReason reason) = 0;
  /// Whether an access is open. More work may be queued under it, so no sync point covers it yet.
  virtual bool is_open() const = 0;
  /// The work queued so far that may still use this user's bytes on that side.
  virtual std::vector<SyncPoint> uses(Side side) const = 0;
};

/// A buffer in an arena. This keeps the buffer's state alive, so that its uses are still known when the bytes are
/// reused.
class BufferUser final : public ArenaUser {
 public:
  BufferUser(std::shared_ptr<BufferState> buffer, Label workspace, std::uint64_t generation)
      : buffer_{std::move(buffer)}, workspace_{workspace}, generation_{generation} {}

  bool can_expire() const override { return true; }
  void expire(ExpiryReason reason) override { buffer_->expire(why_stale(workspace_, generation_, reason)); }
  bool is_open() const override { return buffer_->has_open_access(); }
  std::vector<SyncPoint> uses(Side side) const override { return buffer_->unfinished(side); }

 private:
  std::shared_ptr<BufferState> buffer_;
  Label workspace_;
  std::uint64_t generation_;
};

/// All the raw allocations of one scope. Any work on its stream may use them, even after the scope has closed.
class RawUser final : public ArenaUser {
 public:
  explicit RawUser(const StreamState& stream)
      : timelines_{stream.core->allocator.timelines()},
        timeline_{stream.timeline},
        handle_{stream.handle},
        first_{timeline_.sync_point()} {}

  bool can_expire() const override { return false; }
  void expire(ExpiryReason /*reason*/) override {}
  bool is_open() const override { return false; }
  std::vector<SyncPoint> uses(Side side) const override;

  // The rest may be called only while the scope is open.

  const StreamTimeline& timeline() const { return timeline_; }
  /// Those of `uses` that the scope's stream must still wait for; for the host side, those that the host must wait for.
  std::vector<SyncPoint> hazards(Side side, std::vector<SyncPoint> uses) const;
  /// Makes the scope's stream wait for `hazards`. It throws as Timelines::follow does.
  void follow(const std::vector<SyncPoint>& hazards) const { timelines_.follow(timeline_, handle_, hazards); }
  /// Marks the end of the scope's work on its host bytes, so that their next user need not wait for the stream's later
  /// work.
  void seal() noexcept;

 private:
  Timelines& timelines_;
  StreamTimeline& timeline_;
  StreamHandle handle_;
  SyncPoint first_;
  std::optional<SyncPoint> sealed_;
};

}  // namespace tidemark::detail
