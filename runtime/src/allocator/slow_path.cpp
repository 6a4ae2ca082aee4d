#include "allocator/slow_path.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "tidemark/error.hpp"
#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

#include "allocator/pool_totals.hpp"
#include "allocator/stitcher.hpp"

namespace tidemark::detail {
namespace {

/// How much a pool reserves before it looks harder for memory that it has already.
std::size_t with_slack(std::size_t peak) { return peak + peak / 8 + 32_MiB; }

/// A stitched block is a whole number of pages, which would waste too much of a smaller one.
constexpr std::size_t smallest_stitched = 32_MiB;

/// The least growth that a new alias must save, as long as the pool has room to grow instead.
std::size_t worth_stitching(std::size_t peak) { return std::max(peak / 128, smallest_stitched); }

/// The least growth or movement that a new alias must save in any case. The driver's time goes by the pages that are
/// mapped, so a large block that lacks little is better served by mapping just that.
std::size_t worth_mapping(std::size_t size) { return size > 256_MiB ? size / 16 : 0; }

/// An alias of this size takes the driver 70 ms. A larger block is stitched only to keep the pool near its peak.
constexpr std::size_t largest_stitched_by_choice = 4_GiB;

/// With more streams than this, a miss does not look at them all until memory is short.
constexpr std::size_t caches_drained_per_miss = 16;

/// After this many, the host waits with the lock held, so that other threads cannot keep undoing its progress.
constexpr unsigned polite_waits = 32;

std::optional<Growth> growth_at_end(const Heap& heap, std::size_t bytes) {
  Span* gap = heap.gaps().rbegin()->second;
  if (gap->offset + bytes > heap.capacity()) return std::nullopt;
  return Growth{Zone::large, {bytes}, bytes, {.first = gap, .offset = gap->offset, .size = bytes, .missing = bytes}};
}

}  // namespace

SlowPath::SlowPath(PoolState& state, const Policy& policy, std::unique_lock<SpinLock>& lock, const Request& request)
    : state_{state},
      policy_{policy},
      lock_{lock},
      request_{request},
      limit_{sub_sat(policy.overflow != 0 ? state.device_room(policy) : policy.limit, policy.promised)},
      cache_{request.zone == Zone::small && state.caches().enabled() ? &state.caches().ensure(request.timeline.id())
                                                                     : nullptr},
      stitcher_{request.shape.size >= smallest_stitched ? state.store().stitcher() : nullptr},
      shape_{cache_ != nullptr ? BlockShape{state.page_size(), state.page_size()} : request.shape},
      block_{.zone = request.zone} {}

Block SlowPath::resolve() {
  do {
    if (take_without_waiting() || hopeless() || take_after_waiting()) return block_;
  } while (wait_on_host());

  if (!recycle_idle(limit_, true)) borrow();
  return block_;
}

Block SlowPath::resolve_on_host(std::size_t host_room) {
  // If the driver refuses the first attempt, the second asks it for no device memory.
  if (!take_without_waiting() && !grow_on_host(host_room) && refused_) grow_on_host(host_room);
  return block_;
}

bool SlowPath::grow_on_host(std::size_t host_room) {
  state_.reclaim_all();
  std::optional<Growth> growth = plan(Effort::thorough);
  if (!growth) return false;
  const std::size_t lacking = sub_sat(growth->bytes, refused_ ? 0 : room_below(limit_));
  const std::size_t recycle = std::min(lacking, state_.store().idle_bytes(*growth));
  growth->on_host = lacking - recycle;
  if (growth->on_host > host_room || !grow(*growth, recycle)) return false;
  on_host_ = growth->on_host;
  return true;
}

Shortage SlowPath::shortage() const {
  if (out_of_addresses_) return Shortage::addresses;
  return refused_ || limit_ < round_down(policy_.limit, state_.page_size()) ? Shortage::device_memory : Shortage::limit;
}

bool SlowPath::take_without_waiting() {
  if (take_finished()) return true;
  // A small request does not justify an event for the whole context, as long as the pool can stay near its peak.
  const bool is_large = shape_.size >= worth_stitching(request_.peak);
  if (is_large ? take_from_frameworks() || grow_near_peak() : grow_near_peak() || take_from_frameworks()) return true;
  return compact() || grow_within(limit_) || stitch(stitchable(), limit_, 0) || recycle_idle(limit_, false);
}

bool SlowPath::grow_near_peak() {
  const std::size_t ceiling = with_slack(request_.peak);
  if (shape_.size > largest_stitched_by_choice && grow_within(ceiling)) return true;
  return stitch(stitchable(), ceiling, worth_stitching(request_.peak)) || grow_within(ceiling);
}

/// The timeline whose holes may be stitched along with the clean ones. A framework's own pool never joins separate
/// holes, so its programs may still be using them on another stream.
TimelineId SlowPath::stitchable() const {
  return request_.stream.kind() == StreamTimeline::Kind::framework ? no_timeline : request_.timeline.id();
}

/// A further timeline whose free memory the request may take with no wait, or no_timeline. Once a capture without a
/// scope has begun, its stream's earlier work cannot be fenced. A framework's own pool hands the capture that stream's
/// cached blocks regardless, so a program that is correct there launches the graph only after that work.
TimelineId SlowPath::inherited() const {
  const StreamTimeline& stream = request_.stream;
  return stream.kind() == StreamTimeline::Kind::framework && stream.capture() != CaptureId::none ? stream.id()
                                                                                                 : no_timeline;
}

std::optional<Growth> SlowPath::plan(Effort effort) {
  BackingStore& store = state_.store();
  out_of_addresses_ = false;
  if (std::optional<Growth> growth = store.plan(request_.zone, shape_, request_.timeline.id(), effort)) return growth;
  const bool added = store.add_addresses(request_.zone, shape_);
  out_of_addresses_ = !added && request_.zone != Zone::small;
  return added ? store.plan(request_.zone, shape_, request_.timeline.id(), effort) : std::nullopt;
}

/// Takes `span` as the result, or as the page that the result is cut from.
bool SlowPath::found(Span& span, Zone zone) {
  block_ = {&span, zone};
  if (cache_ != nullptr) {
    const std::scoped_lock lock{cache_->lock};
    state_.caches().add_page(*cache_, span.offset);
    block_ = {cache_->heap.take(request_.shape, no_timeline), Zone::small, cache_};
  }
  return true;
}

bool SlowPath::take_ready() {
  if (cache_ != nullptr) {
    const std::scoped_lock lock{cache_->lock};
    cache_->size_classes.release();
    block_ = {cache_->heap.take(request_.shape, no_timeline), Zone::small, cache_};
    if (block_.span != nullptr) return true;
  }
  return std::ranges::any_of(state_.store().zones_for(request_.zone, shape_), [&](Zone zone) {
    Span* span = state_.store().heap(zone).take(shape_, request_.timeline.id());
    return span != nullptr && found(*span, zone);
  });
}

/// If the window covers other timelines' memory, the requesting stream is made to wait for their work.
bool SlowPath::take_window(const SearchScope& scope) {
  return std::ranges::any_of(state_.store().zones_for(request_.zone, shape_),
                             [&](Zone zone) { return take_window_in(zone, scope); });
}

bool SlowPath::take_window_in(Zone zone, const SearchScope& scope) {
  Heap& heap = state_.store().heap(zone);
  const std::optional<Window> window = find_window(heap, shape_, scope);
  if (!window) return false;

  std::map<TimelineId, std::uint64_t> last_uses;
  for (const Span* span = window->first; span->offset < window->end(); span = span->after) {
    const auto [timeline, epoch] = span->sync_point;
    if (timeline == no_timeline || timeline == request_.timeline.id() || timeline == inherited()) continue;
    last_uses[timeline] = std::max(last_uses[timeline], epoch);
  }
  for (const auto& [timeline, epoch] : last_uses) {
    const std::optional<Fences> fences = state_.timelines()[timeline].fences_for(epoch);
    if (!fences) return false;
    request_.timeline.wait(*fences);
  }
  return found(heap.take_at(*window->first, window->offset, window->size), zone);
}

bool SlowPath::take_finished() {
  state_.collect_pending();
  if (take_ready()) return true;
  if (cache_ != nullptr) {
    state_.drain_caches(PoolState::cache_floor_pages * state_.page_size(), caches_drained_per_miss);
    if (take_ready()) return true;
  }

  for (const Zone zone : state_.store().zones_for(request_.zone, shape_)) {
    for (const TimelineId timeline : state_.store().heap(zone).timelines()) {
      if (timeline == no_timeline || timeline == request_.timeline.id()) continue;
      state_.reclaim_completed(zone, timeline);
      if (take_ready()) return true;
    }
  }
  return take_own_window() || take_stitched(stitchable());
}

/// The stream's own memory is worth asking about only if it could be stitched.
bool SlowPath::take_from_frameworks() {
  const auto may_help = [&](TimelineId timeline) { return timeline != request_.timeline.id() || stitcher_ != nullptr; };
  if (state_.frameworks_keep_memory() || std::ranges::none_of(state_.framework_timelines(), may_help)) return false;
  state_.reclaim_from_frameworks();
  return take_ready() || take_own_window() || take_stitched(stitchable());
}

bool SlowPath::take_own_window() {
  return take_window({.timelines = [&](TimelineId timeline) {
    return timeline == request_.timeline.id() || timeline == inherited();
  }});
}

bool SlowPath::take_stitched(TimelineId timeline) {
  Span* span = stitcher_ != nullptr ? stitcher_->take(shape_.size, timeline) : nullptr;
  if (span == nullptr) return false;
  if (request_.timeline.kind() == StreamTimeline::Kind::graph) stitcher_->note_capture(*span, request_.timeline.id());
  return found(*span, Zone::stitched);
}

/// Stitches a block from holes, plus new pages at the end of the heap if the holes are too small.
bool SlowPath::stitch(TimelineId timeline, std::size_t ceiling, std::size_t least_saving) {
  if (stitcher_ == nullptr || shape_.size < least_saving) return false;
  BackingStore& store = state_.store();
  const std::optional<Growth> plain = store.plan(Zone::large, shape_, request_.timeline.id(), Effort::quick);
  least_saving = std::max(least_saving, worth_mapping(shape_.size));
  if (!plain || least_saving >= plain->bytes) return false;
  std::optional<Stitcher::Plan> alias = stitcher_->plan(shape_.size, timeline);
  if (!alias) return false;
  const std::size_t lacking = round_up(sub_sat(shape_.size, alias->bytes), state_.page_size());
  if (lacking > (refused_ ? 0 : room_below(ceiling)) || lacking + least_saving >= plain->bytes) return false;

  try {
    if (lacking != 0) {
      const std::optional<Growth> end = growth_at_end(store.heap(Zone::large), lacking);
      if (!end) return false;
      alias->runs.push_back({end->window.offset, lacking});
      alias->bytes += lacking;
      Heap& heap = store.heap(Zone::large);
      heap.release(*heap.retire(store.grow(*end, 0).offset), SyncPoint{});
    }
    store.count_remapped(stitcher_->map(*alias));
  } catch (const OutOfMemory&) {
    refused_ = true;
    return false;
  }
  grew_ = true;
  return take_stitched(timeline);
}

bool SlowPath::take_after_waiting() {
  if (!policy_.stream_ordered() || !policy_.cross_stream_waits) return false;
  const auto needs_wait = [&](SyncPoint sync_point) { return sync_point.timeline != stitchable(); };
  if (std::ranges::none_of(state_.outstanding(), needs_wait) || !request_.timeline.can_wait()) return false;

  while (state_.adopt_pending(request_.timeline, request_.zone)) {
    if (take_ready() || take_stitched(stitchable())) return true;
  }
  return take_window({.timelines = [&](TimelineId timeline) { return !state_.timelines()[timeline].is_held(); }}) ||
         stitch_after_waiting();
}

/// A framework's stream may stitch its own holes once it follows all of the context's work.
bool SlowPath::stitch_after_waiting() {
  StreamTimeline& timeline = request_.timeline;
  if (stitcher_ == nullptr || timeline.kind() != StreamTimeline::Kind::framework) return false;
  const std::optional<Fences> fences = timeline.fences_for(timeline.sync_point().epoch);
  if (!fences) return false;
  timeline.wait(*fences);
  return take_stitched(timeline.id()) || stitch(timeline.id(), limit_, 0);
}

std::size_t SlowPath::room_below(std::size_t ceiling) const {
  ceiling = round_down(std::min(ceiling, limit_), state_.page_size());
  return sub_sat(ceiling, state_.store().resident());
}

bool SlowPath::grow_within(std::size_t ceiling) {
  if (refused_ || room_below(ceiling) == 0) return false;
  std::optional<Growth> growth = plan(Effort::quick);
  if (!growth || growth->bytes > room_below(ceiling)) return false;
  growth->optional = room_below(ceiling) - growth->bytes;
  return grow(*growth, 0);
}

bool SlowPath::grow(const Growth& growth, std::size_t recycle) {
  try {
    grew_ = found(state_.store().grow(growth, recycle), growth.zone);
  } catch (const OutOfMemory&) {
    refused_ = true;
  }
  return grew_;
}

/// Recycles idle pages rather than grow far beyond the peak. With one stream this is needless, as its placement
/// repeats. Several streams each prefer their own holes, and would drift apart until the device was full.
bool SlowPath::compact() {
  if (policy_.backing != Backing::pages || !request_.contested || state_.frameworks_keep_memory()) return false;
  const std::size_t ceiling = with_slack(request_.peak) + request_.peak / 8;
  return grow_within(ceiling) || recycle_idle(ceiling, false);
}

/// Moves idle pages under the request, and adds new ones up to `ceiling`. Once the driver has refused memory, it is
/// asked for more only as the `last_chance`.
bool SlowPath::recycle_idle(std::size_t ceiling, bool last_chance) {
  state_.reclaim_all();
  if (take_ready() || take_own_window()) return true;

  const Effort effort = last_chance ? Effort::thorough : Effort::quick;
  std::optional<Growth> growth = plan(effort);
  if (out_of_addresses_) {
    // Extra zones that hold only idle pages give their addresses back.
    state_.store().shrink(limit_);
    growth = plan(effort);
  }
  if (!growth) return false;
  // Giving back a segment waits for the device, which a capture does not allow.
  const bool frozen = policy_.backing == Backing::segments && state_.timelines().capturing();
  const std::size_t idle = frozen ? 0 : state_.store().idle_bytes(*growth);
  const std::size_t lacking = sub_sat(growth->bytes, room_below(ceiling));
  if (idle < lacking) return false;
  if (!refused_) return grow(*growth, lacking);
  return (last_chance || idle >= growth->bytes) && grow(*growth, std::min(idle, growth->bytes));
}

/// Whether the live blocks alone leave no room, so that waiting would only delay the error.
bool SlowPath::hopeless() const {
  const Ledger usage = count_totals(state_).usage;
  const std::size_t off_device = usage.reserved - state_.store().resident();
  return usage.requested + usage.padding + request_.shape.size > limit_ + off_device;
}

bool SlowPath::wait_on_host() {
  for (const SyncPoint all : state_.outstanding()) {
    const SyncPoint sync_point = state_.oldest_pending(all.timeline).value_or(all);
    StreamTimeline& timeline = state_.timelines()[sync_point.timeline];
    std::optional<Fences> fences = timeline.fences_for(sync_point.epoch);
    if (!fences) {
      fences = timeline.newest_fence();
      if (fences->empty()) continue;
    }
    if (++host_waits_ <= polite_waits) {
      state_.timelines().await(*fences, lock_);
    } else {
      state_.timelines().await(*fences);
    }
    return true;
  }
  return false;
}

bool SlowPath::borrow() {
  // A borrowed block carries its lender's sync point, so its free would not see that a graph holds it.
  if (cache_ == nullptr || request_.timeline.kind() == StreamTimeline::Kind::graph) return false;
  std::deque<StreamCache*> lenders;  // those that are idle first
  for (StreamCache& cache : state_.caches().all()) {
    StreamTimeline& timeline = state_.timelines()[cache.timeline];
    const std::uint64_t epoch = timeline.sync_point().epoch;
    if (!timeline.is_held()) lenders.insert(timeline.poll() >= epoch ? lenders.begin() : lenders.end(), &cache);
  }
  return std::ranges::any_of(lenders, [&](StreamCache* lender) { return borrow_from(*lender); });
}

bool SlowPath::borrow_from(StreamCache& lender) {
  StreamTimeline& timeline = state_.timelines()[lender.timeline];
  std::unique_lock lender_lock{lender.lock};
  lender.size_classes.release();
  Span* span = lender.heap.take(request_.shape, no_timeline);
  lender_lock.unlock();
  if (span == nullptr) return false;

  const auto give_back = [&] {
    lender_lock.lock();
    lender.heap.release(*lender.heap.retire(span->offset), SyncPoint{});
  };
  try {
    // The pool stays locked, as no counter includes the block yet.
    if (const std::optional<Fences> fences = timeline.fences_for(timeline.sync_point().epoch)) {
      state_.timelines().await(*fences);
      block_ = {span, Zone::small, &lender};
      return true;
    }
  } catch (...) {
    give_back();
    throw;
  }
  give_back();
  return false;
}

}  // namespace tidemark::detail
