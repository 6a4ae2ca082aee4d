// Allocating a buffer's sides and copying between them, under a MigrationLock. If anything here throws, the contents
// stay where they were.

#include <cstring>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/scope.hpp"

#include "buffers/buffer_state.hpp"
#include "buffers/migration_lock.hpp"

namespace tidemark::detail {

void BufferState::prepare(const Request& request, Reason reason) {
  if (is_on_other_runtime(request.stream)) migrate(request, reason);
  const Side side = side_for(request.stream);
  const StreamTimeline* const user = request.stream != nullptr ? &request.stream->timeline : nullptr;
  if (made_in_capture_ && user != nullptr) {
    made_in_capture_ = timelines().device().capture_of(request.stream->handle) != CaptureId::none;
  }
  const Coherence::Need need = coherence_.need(side, request.intent, request.whole);
  if (need == Coherence::Need::fetch) {
    const bool refetch = reason == Reason::demand && spilled_;
    fetch(side, refetch ? Reason::refetch : reason, user, request.where);
    if (reason == Reason::demand && !refetch) record_bounce(side, request.where);
  } else if (need == Coherence::Need::clear) {
    clear(side, user);
  } else {
    allocate(side, user != nullptr ? *user : timelines().context(), user);
  }
}

Mirror BufferState::new_mirror(Core& core, Side side, const StreamTimeline& timeline) const {
  // Attribute the memory to the code that created the buffer, and not to the access that first needs this side.
  const ResumedScope as_made{scope_};
  Mirror fresh{
      .data = core.residency.allocate(bytes_, timeline, {.label = label_, .kind = kind_of(side), .where = where_})};
  // Device memory is ready only in the order of the stream that allocated it. Other kinds have no pending work.
  if (kind_of(side) == MemoryKind::device && timeline.kind() == StreamTimeline::Kind::stream)
    fresh.writer = timeline.sync_point();
  return fresh;
}

void BufferState::allocate(Side side, const StreamTimeline& timeline, const StreamTimeline* user) {
  if (mirror(side).data != nullptr) return;
  if (arena_source_ == nullptr) return install(side, new_mirror(*core_, side, timeline));
  ArenaSource::Region region = arena_source_->allocate_for(*this, side, bytes_, timeline, user);
  mirror(side).data = region.data;
  mirror(side).readers = std::move(region.uses);
}

void BufferState::install(Side side, const Mirror& fresh) {
  mirror(side).data = fresh.data;
  mirror(side).written_by(fresh.writer);
  if (kind_of(side) == MemoryKind::device) core_->residency.lru(Side::device).add(on_device_, *this);
  if (mirror(opposite(side)).data != nullptr) core_->residency.lru(Side::host).add(on_both_, *this);
}

void BufferState::release(Side side) noexcept {
  Mirror& old = mirror(side);
  if (old.data == nullptr || arena_source_ != nullptr) return;
  std::vector<SyncPoint> uses = old.unfinished(timelines());
  if (side == Side::device) graphs_.append_ends(uses);
  core_->allocator.pool(kind_of(side)).free_after(std::exchange(old.data, nullptr), std::move(uses));
  old.written_by({});
  coherence_.dropped(side);
  // This comes after the free, so that an LRU walk that waits for a dying buffer finds its memory back in the pool.
  if (side == Side::device) core_->residency.lru(Side::device).remove(on_device_);
  core_->residency.lru(Side::host).remove(on_both_);
}

const TransferStream& BufferState::stream_to_write(Side side, std::vector<SyncPoint> sources,
                                                   const StreamTimeline* user) {
  TransferStreams& transfers = core_->residency.transfers();
  if (mirror(side).data == nullptr) {
    allocate(side, transfers.stream_to(side, transfers.blockers_of(sources)).timeline(), user);
  }
  // Workspace memory comes with earlier uses, so the transfer stream can be chosen only after the allocation.
  for (const SyncPoint use : mirror(side).unfinished(timelines())) sources.push_back(use);
  return transfers.stream_after(side, std::move(sources));
}

void BufferState::clear(Side side, const StreamTimeline* user) {
  if (side == Side::host) allocate(side, timelines().context(), user);
  // A workspace's host memory may still be in use. It is pinned, so the device can clear it after that work.
  if (side == Side::host && mirror(side).unfinished(timelines()).empty()) {
    std::memset(mirror(side).data, 0, bytes_);
    mirror(side).written_by({});
  } else {
    const TransferStream& stream = stream_to_write(side, {}, user);
    timelines().device().fill(mirror(side).data, std::byte{0}, bytes_, stream.handle());
    mirror(side).written_by(stream.timeline().sync_point());
  }
  coherence_.prepared(side);
  publish_status();
}

void BufferState::fetch(Side to, Reason reason, const StreamTimeline* user, std::source_location access_site) {
  const events::Stopwatch stopwatch;
  Mirror& target = mirror(to);
  Mirror& source = mirror(opposite(to));
  const TransferStream& stream = stream_to_write(to, source.hazards(timelines(), nullptr, false), user);
  StreamTimeline& timeline = stream.timeline();
  timelines().device().copy(target.data, source.data, bytes_, stream.handle());

  target.written_by(timeline.sync_point());
  source.read_by(timeline.sync_point());
  coherence_.prepared(to);
  publish_status();
  core_->residency.counters().count_copy(to == Side::device ? Direction::upload : Direction::download, reason, bytes_);
  // A wait for this copy should not include the copies queued after it.
  timeline.fence();
  using enum events::Activity::Kind;
  report_activity(stopwatch, *core_, to == Side::device ? upload : download, name_of(reason), access_site);
}

bool BufferState::spill(SpillCause cause, bool may_allocate) {
  const MigrationLock migration{*this};
  const bool dirty = !coherence_.can_drop(Side::device);
  if (!accesses_.all().empty() || (dirty && !may_allocate && mirror(Side::host).data == nullptr)) return false;
  if (!leave_graphs()) return false;
  const events::Stopwatch stopwatch;
  if (dirty) fetch(Side::host, Reason::spill);

  // Memory that a single stream used last can be reused after a wait on the device, with no wait on the host.
  if (const std::vector<SyncPoint> uses = mirror(Side::device).unfinished(timelines()); uses.size() > 1) {
    const TransferStream& stream = core_->residency.transfers().stream_after(Side::host, uses);
    mirror(Side::device).written_by(stream.timeline().sync_point());
  }
  release(Side::device);
  spilled_ = coherence_.has_copy();
  last_pulled_to_.reset();
  publish_status();
  core_->residency.counters().count_spill(cause, dirty, bytes_);
  report_activity(stopwatch, *core_, events::Activity::Kind::spill, name_of(cause));
  return true;
}

bool BufferState::drop_host_copy(MemoryKind kind) {
  const MigrationLock migration{*this};
  if (kind != host_memory_ || mirror(Side::host).data == nullptr || !coherence_.can_drop(Side::host)) return false;
  if (accesses_.any_on_host()) return false;
  release(Side::host);
  publish_status();
  return true;
}

}  // namespace tidemark::detail
