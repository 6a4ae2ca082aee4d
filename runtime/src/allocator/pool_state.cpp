#include "allocator/pool_state.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

#include "allocator/page_store.hpp"
#include "allocator/stitcher.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t quarantine_bytes = 256_MiB;
/// The fraction of the device that overflow leaves to the driver.
constexpr std::size_t headroom_share = 128;

}  // namespace

void PoolState::Queue::push(PendingBlock pending) {
  bytes += pending.block.span->size;
  blocks.push_back(std::move(pending));
}

PendingBlock PoolState::Queue::pop() {
  PendingBlock pending = std::move(blocks.front());
  blocks.pop_front();
  bytes -= pending.block.span->size;
  return pending;
}

PoolState::PoolState(Timelines& timelines, std::unique_ptr<BackingStore> store, bool with_caches)
    : timelines_{timelines},
      store_{std::move(store)},
      page_{timelines.device().info().page_size},
      caches_{with_caches ? store_->address({Zone::small, 0}) : nullptr,
              with_caches ? store_->heap(Zone::small).capacity() : 0, page_} {}

std::size_t PoolState::device_room(const Policy& policy) const {
  Device& device = timelines_.device();
  const std::size_t headroom = std::min(device.info().capacity / headroom_share, policy.overflow / 2);
  const std::size_t within_reach = store_->resident() + device.free_bytes();
  return round_down(std::min(policy.limit, sub_sat(within_reach, headroom)), page_);
}

void PoolState::drop_idle_special() const noexcept {
  try {
    store_->as_page_store()->drop_idle_special();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the pages are still sound, and reclaim_all tries again
  }
}

void PoolState::release_stitched(Span& block, SyncPoint sync_point, Heap::Merge merge) const {
  for (Span* span : store_->stitcher()->unstitch(block)) store_->heap(Zone::large).release(*span, sync_point, merge);
}

void PoolState::keep_pending(PendingBlock pending) {
  while (!pending.waits.empty() && timelines_.passed(pending.waits.back())) pending.waits.pop_back();
  if (!pending.waits.empty()) {
    const TimelineId timeline = pending.waits.back().timeline;
    pending_[timeline].push(std::move(pending));
    if (timelines_[timeline].kind() == StreamTimeline::Kind::stream)
      awaits_streams_.store(true, std::memory_order_relaxed);
    return;
  }

  const auto lock = pending.block.lock_cache();
  if (pending.block.span->info.marks.asleep) return keep_sleeping(std::move(pending));
  settle(pending);
}

std::size_t PoolState::sleeping_bytes() const {
  std::size_t bytes = 0;
  for (const PendingBlock& pending : sleeping_) bytes += pending.block.span->size;
  return bytes;
}

void PoolState::free_sleeping() {
  // The scratch memory of a graph that has been destroyed meanwhile is idle too.
  for (PendingBlock& pending : sleeping_) {
    const auto [timeline, epoch] = pending.freed_at;
    const bool is_graphs = timeline != no_timeline && timelines_[timeline].kind() == StreamTimeline::Kind::graph;
    if (is_graphs && !timelines_.capturing() && timelines_[timeline].poll() >= epoch) pending.freed_at = {};
  }
  for (const PendingBlock& pending : std::exchange(sleeping_, {})) settle(pending);
}

/// Frees a block whose waits are over. Its cache must be locked.
void PoolState::settle(const PendingBlock& pending) {
  const Block& block = pending.block;
  const BlockMarks marks = block.span->info.marks;
  counters(block).count_settled(*block.span);
  if (events::wanted()) [[unlikely]] {
    store_->reporter().settled(store_->address({block.zone, block.span->offset}));
  }
  if (block.cache != nullptr) {
    block.cache->heap.release(*block.span, SyncPoint{});
  } else {
    release(block.zone, *block.span, pending.freed_at);
    if (marks.displaced) drop_idle_special();
  }
}

void PoolState::quarantine(PendingBlock pending) {
  quarantined_.push(std::move(pending));
  const auto freed_since_oldest = [&] { return quarantined_.bytes - quarantined_.blocks.front().block.span->size; };
  while (freed_since_oldest() >= quarantine_bytes) keep_pending(quarantined_.pop());
}

void PoolState::pass_on_finished(Queue& queue) {
  while (!queue.blocks.empty() && timelines_.passed(queue.blocks.front().waits.back())) keep_pending(queue.pop());
}

void PoolState::collect_pending() {
  // A block moves on only to timelines with higher ids, so one pass takes it as far as it can go.
  for (auto entry = pending_.begin(); entry != pending_.end();) {
    auto& [timeline, queue] = *entry;
    if (!queue.blocks.empty()) timelines_[timeline].poll();
    pass_on_finished(queue);
    entry = queue.blocks.empty() ? pending_.erase(entry) : std::next(entry);
  }
}

void PoolState::collect_from_streams() {
  bool any_left = false;
  for (auto& [timeline, queue] : pending_) {
    if (queue.blocks.empty() || timelines_[timeline].kind() != StreamTimeline::Kind::stream) continue;
    timelines_[timeline].poll_for(queue.blocks.back().waits.back().epoch);
    pass_on_finished(queue);
    any_left |= !queue.blocks.empty();
  }
  awaits_streams_.store(any_left, std::memory_order_relaxed);
}

bool PoolState::adopt_pending(StreamTimeline& timeline, Zone zone) {
  const auto wait_for = [&](SyncPoint sync_point) {
    const std::optional<Fences> fences = timelines_[sync_point.timeline].fences_for(sync_point.epoch);
    if (fences) timeline.wait(*fences);
    return fences.has_value();
  };
  for (auto& [other, queue] : pending_) {
    if (timelines_[other].is_held()) continue;
    const auto found = std::ranges::find_if(queue.blocks, [&](const PendingBlock& pending) {
      return pending.freed_at.timeline == timeline.id() &&
             (pending.block.zone == Zone::small) == (zone == Zone::small) &&
             std::ranges::all_of(pending.waits, wait_for);
    });
    if (found == queue.blocks.end()) continue;

    const Block block = found->block;
    queue.bytes -= block.span->size;
    queue.blocks.erase(found);
    // Marked after the waits, so whoever follows this timeline follows them too.
    keep_pending({.block = block, .freed_at = timeline.sync_point()});
    return true;
  }
  return false;
}

void PoolState::drain(StreamCache& cache, std::size_t keep, bool clean) {
  const std::scoped_lock lock{cache.lock};
  const SyncPoint sync_point = clean ? SyncPoint{} : timelines_[cache.timeline].sync_point();
  for (const std::size_t offset : caches_.remove_empty_pages(cache, keep)) {
    release(Zone::small, *store_->heap(Zone::small).retire(offset), sync_point);
  }
}

void PoolState::drop_from_cache(StreamCache& cache, std::size_t offset) {
  caches_.remove_page(cache, offset);
  release(Zone::small, *store_->heap(Zone::small).retire(offset), SyncPoint{});
  drop_idle_special();
}

void PoolState::drain_caches(std::size_t keep, std::size_t count) {
  std::deque<StreamCache>& all = caches_.all();
  const std::size_t first = count < all.size() ? std::exchange(next_to_drain_, next_to_drain_ + count) : 0;
  for (std::size_t index = 0; index < std::min(count, all.size()); ++index) {
    StreamCache& cache = all[(first + index) % all.size()];
    const StreamTimeline& timeline = timelines_[cache.timeline];
    // A bare stream's blocks are pending until they are clean.
    if (!timeline.is_held())
      drain(cache, timeline.is_open() ? keep : 0, timeline.kind() == StreamTimeline::Kind::context);
  }
}

void PoolState::reclaim_completed(Zone zone, TimelineId timeline) const {
  if (timeline != no_timeline && timelines_[timeline].kind() != StreamTimeline::Kind::framework)
    store_->heap(zone).reclaim_completed(timeline, timelines_[timeline].poll());
}

std::size_t PoolState::reclaim_from_streams() {
  const bool may_ask = !timelines_.capturing();
  if (may_ask) collect_from_streams();
  const std::vector<TimelineId> owners = store_->heap(Zone::large).timelines();
  for (const TimelineId timeline : owners) {
    if (may_ask && timeline != no_timeline && timelines_[timeline].kind() == StreamTimeline::Kind::stream)
      reclaim_completed(Zone::large, timeline);
  }
  return owners.size();
}

std::vector<TimelineId> PoolState::framework_timelines() const {
  std::vector<TimelineId> found;
  for (const Zone zone : store_->zones()) {
    std::ranges::copy_if(store_->heap(zone).timelines(), std::back_inserter(found), [&](TimelineId timeline) {
      return timeline != no_timeline && timelines_[timeline].kind() == StreamTimeline::Kind::framework;
    });
  }
  return found;
}

void PoolState::reclaim_from_frameworks() const {
  const std::vector<TimelineId> frameworks = framework_timelines();
  if (frameworks.empty()) return;
  const std::uint64_t completed = timelines_.context().poll();
  for (const Zone zone : store_->zones()) {
    for (const TimelineId timeline : frameworks) store_->heap(zone).reclaim_completed(timeline, completed);
  }
}

void PoolState::reclaim_all() {
  while (!quarantined_.blocks.empty()) keep_pending(quarantined_.pop());
  collect_pending();
  drain_caches(0);
  reclaim_from_frameworks();
  for (const Zone zone : store_->zones()) {
    for (const TimelineId timeline : store_->heap(zone).timelines()) reclaim_completed(zone, timeline);
  }
  if (PageStore* pages = store_->as_page_store()) pages->drop_idle_special();
}

std::vector<SyncPoint> PoolState::outstanding() const {
  std::map<TimelineId, std::size_t> bytes;
  for (const auto& [timeline, queue] : pending_) {
    if (!queue.blocks.empty()) bytes[timeline] += queue.bytes;
  }
  for (const Zone zone : store_->zones()) {
    for (const TimelineId timeline : store_->heap(zone).timelines())
      bytes[timeline] += store_->heap(zone).free_bytes(timeline);
  }

  std::vector<SyncPoint> sync_points;
  for (const auto& [timeline, size] : bytes) {
    if (timeline != no_timeline && !timelines_[timeline].is_held())
      sync_points.push_back(timelines_[timeline].sync_point());
  }
  std::ranges::stable_sort(sync_points, std::greater{},
                           [&](SyncPoint sync_point) { return bytes.at(sync_point.timeline); });
  return sync_points;
}

std::optional<SyncPoint> PoolState::oldest_pending(TimelineId timeline) const {
  const auto entry = pending_.find(timeline);
  if (entry == pending_.end() || entry->second.blocks.empty()) return std::nullopt;
  return entry->second.blocks.front().waits.back();
}

}  // namespace tidemark::detail
