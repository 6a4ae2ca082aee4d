// Moving a buffer to another runtime, under a MigrationLock. It arrives with one side, and leaves no memory behind.

#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "buffers/buffer_state.hpp"
#include "buffers/migration_lock.hpp"

namespace tidemark::detail {
namespace {

/// Makes `stream`, whose runtime has the timelines `waiting`, wait for sync points of the runtime that has `working`.
void follow_peer(const Timelines& waiting, StreamHandle stream, const Timelines& working,
                 std::span<const SyncPoint> sync_points) {
  for (const auto& fence : working.fences_for(sync_points)) {
    waiting.device().wait_for_peer(stream, working.device(), fence->event());
  }
}

}  // namespace

void BufferState::require_movable(bool off_the_device) {
  if (constant_) throw InvalidInput{name() + " is constant, and cannot be moved"};
  if (arena_source_ != nullptr) {
    throw InvalidInput{
        fmt::format("{} is in the workspace {}, and cannot be moved", name(), quote(arena_source_->name().text()))};
  }
  if (off_the_device && accesses_.any_pin()) throw InvalidInput{name() + " is pinned, and cannot be moved"};
  if (off_the_device && !leave_graphs()) throw InvalidInput{name() + " is used by a graph, and cannot be moved"};
}

void BufferState::migrate(const Request& request, Reason reason) {
  require_movable(true);
  Core& target = *request.stream->core;
  const bool keep = coherence_.has_copy() && (request.intent != Intent::overwrite || !request.whole);
  const bool peers = target.allocator.device().is_peer(timelines().device());
  const Side side = only_side_.value_or(keep && !peers ? Side::host : Side::device);

  // Contents that are about to be overwritten are still kept until the new memory has been allocated.
  Mirror arrived;
  if (keep) {
    const events::Stopwatch stopwatch;
    arrived = peers ? copy_to_peer(target) : copy_through_host(target, reason);
    target.residency.counters().count_copy(Direction::peer, reason, bytes_);
    report_activity(stopwatch, target, events::Activity::Kind::peer_copy, name_of(reason), request.where);
  } else if (coherence_.has_copy()) {
    arrived = new_mirror(target, side, request.stream->timeline);
  }

  release(Side::host);
  release(Side::device);
  core_->residency.counters().count_status(status_, std::nullopt);
  target.residency.counters().count_status(std::nullopt, status_);
  core_->residency.registry().remove(registry_entry_);
  target.residency.registry().add(registry_entry_);
  core_ = request.stream->core;
  mirrors_ = {};
  last_used_.store(0, std::memory_order_relaxed);  // the ticks were the old runtime's
  spilled_ = false;

  if (arrived.data != nullptr) {
    install(side, arrived);
    coherence_ = Coherence{Coherence::State::unwritten};
    if (keep) coherence_.written(side);
  }
  publish_status();
}

Mirror BufferState::copy_to_peer(Core& target) {
  const Timelines& there = target.allocator.timelines();
  const Side from = coherence_.current(Side::device) ? Side::device : Side::host;
  Mirror& source = mirror(from);
  const std::vector<SyncPoint> writers = source.hazards(timelines(), nullptr, false);
  const Blockers blockers = core_->residency.transfers().blockers_of(writers);
  TransferStream& copier = target.residency.transfers().stream_to(Side::device, blockers);
  TransferStream& keeper = core_->residency.transfers().stream_to(Side::host, blockers);
  Mirror arrived = new_mirror(target, Side::device, copier.timeline());

  bool queued = false;
  try {
    follow_peer(there, copier.handle(), timelines(), writers);
    copier.record_waits(blockers);
    if (kind_of(from) == MemoryKind::device) {
      there.device().copy_from_peer(arrived.data, timelines().device(), source.data, bytes_, copier.handle());
    } else {
      there.device().copy(arrived.data, source.data, bytes_, copier.handle());
    }
    queued = true;
    arrived.writer = copier.timeline().sync_point();
    // The old pool knows only its own runtime's timelines, so a sync point on one of those represents the copy.
    follow_peer(timelines(), keeper.handle(), there, {&arrived.writer, 1});
    keeper.record_waits(blockers);
    source.read_by(keeper.timeline().sync_point());
    return arrived;
  } catch (const Error&) {
    target.allocator.pool(kind_of(Side::device)).free_after(arrived.data, {copier.timeline().sync_point()});
    if (queued) there.device().synchronize(copier.handle());
    throw;
  }
}

/// Between devices that share neither events nor copies. It blocks.
Mirror BufferState::copy_through_host(Core& target, Reason reason) {
  const Side side = only_side_.value_or(Side::host);
  if (!coherence_.current(side)) fetch(side, reason);
  timelines().await(timelines().fences_for(mirror(side).hazards(timelines(), nullptr, false)));
  Mirror arrived = new_mirror(target, side, target.allocator.timelines().context());
  std::memcpy(arrived.data, mirror(side).data, bytes_);
  return arrived;
}

}  // namespace tidemark::detail
