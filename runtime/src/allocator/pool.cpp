#include "allocator/pool.hpp"

#include <algorithm>
#include <functional>
#include <memory>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/units.hpp"

#include "allocator/oom_report.hpp"
#include "allocator/page_store.hpp"
#include "allocator/segment_store.hpp"
#include "allocator/slow_path.hpp"

namespace tidemark::detail {
namespace {

std::unique_ptr<BackingStore> make_store(Device& device, const Policy& policy, const events::HeapReporter* reporter,
                                         SanitizerAnnotations* annotations) {
  if (policy.backing == Backing::pages) return std::make_unique<PageStore>(device, policy, reporter);
  return std::make_unique<SegmentStore>(device, policy.kind, reporter, annotations);
}

}  // namespace

Pool::Pool(Timelines& timelines, const Policy& policy)
    : policy_{policy},
      small_size_{std::min(1_MiB, timelines.device().info().page_size / 2)},
      annotations_{policy.debug ? std::make_unique<SanitizerAnnotations>(timelines.device()) : nullptr},
      state_{timelines, make_store(timelines.device(), policy, &reporter_, annotations_.get()),
             policy.backing == Backing::pages},
      large_zone_{state_.store().large_zone()},
      reporter_{{.device = timelines.device().info().name,
                 .kind = policy.kind,
                 .limit = policy.limit,
                 .held_at_exit = policy.held_at_exit},
                [this] { return snapshot(); }} {}

[[gnu::noinline]] void* Pool::allocate_slowly(std::size_t bytes, const StreamTimeline& stream,
                                              const AllocationOptions& options, OnShortage on_shortage,
                                              std::size_t host_room) {
  AllocationInfo info = info_for(bytes, stream, options);
  Lock lock{lock_};
  if (bytes > policy_.limit + host_room) return refuse(info, Shortage::limit, on_shortage);
  const StreamTimeline& timeline = stream.active();
  const BlockShape shape = shape_for(bytes, options);
  const Zone zone = state_.store().small_zone_is_full() ? Zone::large : zone_for(shape);
  const std::size_t peak = std::max(peak_.bytes(), requested_outside_caches() + info.requested);
  if (zone == Zone::large && timeline.kind() != StreamTimeline::Kind::graph) {
    if (first_to_miss_ == no_timeline) first_to_miss_ = timeline.id();
    contested_ |= timeline.id() != first_to_miss_;
  }
  SlowPath search{state_, policy_, lock, {stream, state_.timelines()[timeline.id()], zone, shape, peak, contested_}};
  const Block block = host_room == 0 ? search.resolve() : search.resolve_on_host(host_room);
  if (block.span == nullptr) return refuse(info, search.shortage(), on_shortage);
  std::byte* address = state_.store().address({block.zone, block.span->offset});
  info.marks.displaced = search.on_host() != 0;
  {
    const auto cache_lock = block.lock_cache();
    const StreamTimeline& owner = block.cache != nullptr ? state_.timelines()[block.cache->timeline] : timeline;
    BlockCounters& counters = state_.counters(block);
    block.span->sync_point = owner.sync_point();
    block.span->info = info;
    counters.count_allocation(*block.span);
    block.span->info.birth = counters.clock();
    ++(search.grew() ? counters.misses : counters.hits);
    hand_out(address, *block.span);
  }
  if (search.on_host() != 0) note_move(events::Move::Kind::overflow, info, &info, search.on_host(), {});
  recount_peaks(block.cache);
  return address;
}

void* Pool::refuse(const AllocationInfo& info, Shortage shortage, OnShortage on_shortage) {
  if (on_shortage == OnShortage::return_null) return nullptr;
  ++ooms_;
  throw OutOfMemory{explain_oom(state_, policy_, info, shortage)};
}

/// As in PyTorch, a graph's output that is dropped between captures serves the next capture into the same memory.
bool Pool::returns_to_graph(const Span& block) const {
  const StreamTimeline& taker = state_.timelines()[block.sync_point.timeline];
  return policy_.stream_ordered() && taker.is_held() && taker.sync_point() == block.sync_point &&
         state_.timelines()[block.info.stream.timeline].kind() == StreamTimeline::Kind::framework;
}

[[gnu::noinline]] void Pool::defer_free(Span& span, Zone zone, StreamCache* cache) {
  std::vector<SyncPoint> waits;
  if (span.info.marks.shared) waits = std::move(sharers_.extract(&span).mapped());
  waits.push_back(span.info.stream);
  if (state_.timelines()[span.sync_point.timeline].kind() == StreamTimeline::Kind::graph)
    waits.push_back(span.sync_point);

  // A stream may have used the block until now. A graph's sync point already covers its whole life.
  for (SyncPoint& use : waits) {
    const StreamTimeline& timeline = state_.timelines().following(use);
    if (timeline.kind() != StreamTimeline::Kind::graph) use = timeline.active().sync_point();
  }
  const StreamTimeline* timeline = reusing_timeline(span);
  SyncPoint freed_at = timeline != nullptr ? timeline->sync_point() : SyncPoint{};
  if (returns_to_graph(span)) freed_at = span.sync_point;
  // It waits for its own stream too, so that its pages are idle, and are dropped, before anybody can reuse them.
  if (span.info.marks.displaced) freed_at = {};
  std::erase_if(waits, [&](SyncPoint use) { return use.timeline == freed_at.timeline; });
  std::ranges::sort(waits, std::greater{}, &SyncPoint::timeline);
  keep_pending({{&span, zone, cache}, freed_at, std::move(waits)});
}

void Pool::keep_pending(PendingBlock pending) {
  if (annotations_ == nullptr) return state_.keep_pending(std::move(pending));
  const Block& block = pending.block;
  // A graph's kernels are launched after the free.
  const auto is_graph = [&](SyncPoint use) {
    return state_.timelines()[use.timeline].kind() == StreamTimeline::Kind::graph;
  };
  if (std::ranges::none_of(pending.waits, is_graph)) {
    annotations_->hide(state_.store().address({block.zone, block.span->offset}), block.span->size);
  }
  state_.quarantine(std::move(pending));
}

void Pool::free_after(void* address, std::vector<SyncPoint> uses) noexcept {
  const Lock lock{lock_};
  const std::optional<Location> location = state_.store().locate(address);
  if (!location) broken_invariant("a buffer's memory is its pool's", std::source_location::current());
  Block block{.zone = location->zone, .cache = state_.caches().holding(address)};
  {
    const auto cache_lock = block.lock_cache();
    block.span = state_.heap(block).retire(location->offset);
    if (block.span == nullptr) {
      diagnose("a buffer's memory had been given to free_raw");
      return;
    }
    state_.counters(block).count_free(*block.span);
    state_.counters(block).count_pending(*block.span);
    note_free(address, true);
  }
  sharers_.erase(block.span);

  // The latest use on each timeline, the lowest timeline last.
  std::ranges::sort(uses, std::greater{}, [](SyncPoint use) { return std::pair{use.timeline, use.epoch}; });
  uses.erase(std::ranges::unique(uses, {}, &SyncPoint::timeline).begin(), uses.end());
  const auto reuser = std::ranges::find_if(uses, [&](SyncPoint use) {
    const StreamTimeline& user = state_.timelines()[use.timeline];
    const bool is_own_capture = user.is_held() && user.sync_point() == use && &user == reusing_timeline(*block.span);
    return policy_.stream_ordered() && !block.span->info.marks.displaced &&
           (user.kind() == StreamTimeline::Kind::stream || is_own_capture) &&
           (block.cache == nullptr || block.cache->timeline == use.timeline);
  });
  SyncPoint freed_at;
  if (reuser != uses.end()) {
    freed_at = *reuser;
    uses.erase(reuser);
  }
  keep_pending({block, freed_at, std::move(uses)});
  if (policy_.max_cached) enforce_max_cached();
}

BlockStatus Pool::use_on(const void* address, const StreamTimeline& stream) {
  if (!state_.store().may_hold(address)) return BlockStatus::foreign;
  const Lock lock{lock_};
  const std::optional<Location> location = state_.store().locate(address);
  if (!location) return BlockStatus::foreign;

  const Block place{.zone = location->zone, .cache = state_.caches().holding(address)};
  const auto cache_lock = place.lock_cache();
  Span* span = state_.heap(place).find(location->offset);
  if (span == nullptr) return BlockStatus::not_live;

  // A framework may name a block's own stream through a borrowed wrapper, which has another timeline.
  const StreamTimeline& own = state_.timelines().following(span->info.stream);
  const bool same_stream = own.kind() == StreamTimeline::Kind::framework &&
                           stream.kind() == StreamTimeline::Kind::stream && own.handle() == stream.handle();
  for (const SyncPoint use : {stream.sync_point(), stream.active().sync_point()}) {
    if (use.timeline == span->info.stream.timeline || (same_stream && use.timeline == stream.id())) continue;
    span->info.marks.shared = true;
    std::vector<SyncPoint>& uses = sharers_[span];
    // A stream's first sync point leads to all its later work, but each graph that has had a timeline needs its own.
    const bool graph = state_.timelines()[use.timeline].kind() == StreamTimeline::Kind::graph;
    if (graph) std::erase_if(uses, [&](SyncPoint earlier) { return earlier.timeline == use.timeline; });
    if (std::ranges::find(uses, use.timeline, &SyncPoint::timeline) == uses.end()) uses.push_back(use);
  }
  return BlockStatus::found;
}

}  // namespace tidemark::detail
