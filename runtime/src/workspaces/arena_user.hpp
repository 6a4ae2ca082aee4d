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

/// What a stale buffer's error says after its name. A generation is the number of a cycle, from 1.
std::string why_stale(Label workspace, std::uint64_t generation, ExpiryReason reason);

/// Whoever has some of a workspace's bytes. Every call needs the mover's lock.
class ArenaUser {
 public:
  ArenaUser() = default;
  ArenaUser(const ArenaUser&) = delete;
  ArenaUser& operator=(const ArenaUser&) = delete;
  virtual ~ArenaUser() = default;

  /// Whether it would be told if its bytes were taken.
  virtual bool can_expire() const = 0;
  virtual void expire(ExpiryReason reason) = 0;
  /// Whether an access is open. Its work is not all queued, so no sync point covers it yet.
  virtual bool is_open() const = 0;
  /// The work so far that may still use its bytes on that side.
  virtual std::vector<SyncPoint> uses(Side side) const = 0;
};

/// A buffer, which is kept alive so that it still knows its uses when they are wanted.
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

  // The rest is for while the scope is open.

  const StreamTimeline& timeline() const { return timeline_; }
  /// Those of `uses` that the stream, or for the host side the host, does not yet follow.
  std::vector<SyncPoint> hazards(Side side, std::vector<SyncPoint> uses) const;
  /// Makes the stream follow `hazards`. It throws as Timelines::follow does.
  void follow(const std::vector<SyncPoint>& hazards) const { timelines_.follow(timeline_, handle_, hazards); }
  /// Marks the end of the work on the host bytes, so that their next user need not wait for what comes after.
  void seal() noexcept;

 private:
  Timelines& timelines_;
  StreamTimeline& timeline_;
  StreamHandle handle_;
  SyncPoint first_;
  std::optional<SyncPoint> sealed_;
};

}  // namespace tidemark::detail
