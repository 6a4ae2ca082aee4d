#include "allocator/miss.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "allocator/census.hpp"
#include "allocator/stitcher.hpp"

namespace tidemark::detail {
namespace {

/// How much a pool reserves before it looks harder for memory that it has already.
std::size_t with_slack(std::size_t peak) { return peak + peak / 8 + 32_MiB; }

/// A stitched block is a whole number of pages, which would waste too much of a smaller one.
constexpr std::size_t smallest_stitched = 32_MiB;

/// The least growth that a new alias has to spare the pool, while it could as well grow.
std::size_t worth_stitching(std::size_t peak) { return std::max(peak / 128, smallest_stitched); }

/// After this many, the host waits with the lock held, so that other threads cannot keep undoing its progress.
constexpr unsigned polite_waits = 32;

std::optional<Growth> growth_at_end(const Heap& heap, std::size_t bytes) {
  Piece* gap = heap.gaps().rbegin()->second;
  if (gap->offset + bytes > heap.capacity()) return std::nullopt;
  return Growth{Zone::large, {bytes}, bytes, {.first = gap, .offset = gap->offset, .size = bytes, .missing = bytes}};
}

}  // namespace

Miss::Miss(Stock& stock, const Policy& policy, std::unique_lock<SpinLock>& lock, const Request& request)
    : stock_{stock},
      policy_{policy},
      lock_{lock},
      request_{request},
      cache_{request.zone == Zone::small && stock.caches().enabled() ? &stock.caches().ensure(request.lane.id())
                                                                     : nullptr},
      stitcher_{request.shape.size >= smallest_stitched ? stock.store().stitcher() : nullptr},
      shape_{cache_ != nullptr ? Shape{stock.page_size(), stock.page_size()} : request.shape},
      block_{.zone = request.zone} {}

Block Miss::resolve() {
  do {
    if (take_without_waiting() || hopeless() || take_after_waiting()) return block_;
  } while (wait_on_host());

  if (!recycle_idle(policy_.limit, true)) borrow();
  return block_;
}

Shortage Miss::shortage() const {
  if (out_of_addresses_) return Shortage::addresses;
  return refused_ ? Shortage::device_memory : Shortage::limit;
}

bool Miss::take_without_waiting() {
  if (take_finished()) return true;
  // A small request does not justify an event for the whole context, as long as the pool can stay near its peak.
  const bool is_large = shape_.size >= worth_stitching(request_.peak);
  if (is_large ? take_from_frameworks() || grow_near_peak() : grow_near_peak() || take_from_frameworks()) return true;
  return compact() || grow_within(policy_.limit) || stitch(stitchable(), policy_.limit, 0) ||
         recycle_idle(policy_.limit, false);
}

bool Miss::grow_near_peak() {
  const std::size_t ceiling = with_slack(request_.peak);
  return stitch(stitchable(), ceiling, worth_stitching(request_.peak)) || grow_within(ceiling);
}

/// The lane whose holes may be stitched along with the clean ones. A framework's own pool never joins separate holes,
/// so its programs may still be using them on another stream.
LaneId Miss::stitchable() const {
  return request_.stream.kind() == Lane::Kind::framework ? no_lane : request_.lane.id();
}

/// A further lane whose free memory the request may take with no wait, or no_lane. Once a capture without a scope has
/// begun, its stream's earlier work cannot be fenced. A framework's own pool hands the capture that stream's cached
/// blocks regardless, so a program that is correct there launches the graph only after that work.
LaneId Miss::inherited() const {
  const Lane& stream = request_.stream;
  return stream.kind() == Lane::Kind::framework && stream.capture() != CaptureId::none ? stream.id() : no_lane;
}

std::optional<Growth> Miss::plan(Effort effort) {
  Store& store = stock_.store();
  out_of_addresses_ = false;
  if (std::optional<Growth> growth = store.plan(request_.zone, shape_, request_.lane.id(), effort)) return growth;
  const bool added = store.add_addresses(request_.zone, shape_);
  out_of_addresses_ = !added && request_.zone != Zone::small;
  return added ? store.plan(request_.zone, shape_, request_.lane.id(), effort) : std::nullopt;
}

/// Takes `piece` as the result, or as the page that the result is cut from.
bool Miss::found(Piece& piece, Zone zone) {
  block_ = {&piece, zone};
  if (cache_ != nullptr) {
    const std::scoped_lock lock{cache_->lock};
    stock_.caches().add_page(*cache_, piece.offset);
    block_ = {cache_->heap.take(request_.shape, no_lane), Zone::small, cache_};
  }
  return true;
}

bool Miss::take_ready() {
  if (cache_ != nullptr) {
    const std::scoped_lock lock{cache_->lock};
    cache_->spares.release();
    block_ = {cache_->heap.take(request_.shape, no_lane), Zone::small, cache_};
    if (block_.piece != nullptr) return true;
  }
  return std::ranges::any_of(stock_.store().zones_for(request_.zone, shape_), [&](Zone zone) {
    Piece* piece = stock_.store().heap(zone).take(shape_, request_.lane.id());
    return piece != nullptr && found(*piece, zone);
  });
}

/// Whatever the window covers of other lanes' memory, the requesting stream is made to wait for.
bool Miss::take_window(const Reach& reach) {
  return std::ranges::any_of(stock_.store().zones_for(request_.zone, shape_),
                             [&](Zone zone) { return take_window_in(zone, reach); });
}

bool Miss::take_window_in(Zone zone, const Reach& reach) {
  Heap& heap = stock_.store().heap(zone);
  const std::optional<Window> window = find_window(heap, shape_, reach);
  if (!window) return false;

  std::map<LaneId, std::uint64_t> last_uses;
  for (const Piece* piece = window->first; piece->offset < window->end(); piece = piece->after) {
    const auto [lane, epoch] = piece->stamp;
    if (lane == no_lane || lane == request_.lane.id() || lane == inherited()) continue;
    last_uses[lane] = std::max(last_uses[lane], epoch);
  }
  for (const auto& [lane, epoch] : last_uses) {
    const std::optional<Fences> fences = stock_.lanes()[lane].fences_for(epoch);
    if (!fences) return false;
    request_.lane.wait(*fences);
  }
  return found(heap.take_at(*window->first, window->offset, window->size), zone);
}

bool Miss::take_finished() {
  stock_.collect_pending();
  if (take_ready()) return true;
  if (cache_ != nullptr) {
    stock_.drain_caches(Stock::cache_floor_pages * stock_.page_size());
    if (take_ready()) return true;
  }

  for (const Zone zone : stock_.store().zones_for(request_.zone, shape_)) {
    for (const LaneId lane : stock_.store().heap(zone).lanes()) {
      if (lane == no_lane || lane == request_.lane.id()) continue;
      stock_.settle(lane);
      if (take_ready()) return true;
    }
  }
  return take_own_window() || take_stitched(stitchable());
}

/// The stream's own memory is worth asking about only if it could be stitched.
bool Miss::take_from_frameworks() {
  const auto may_help = [&](LaneId lane) { return lane != request_.lane.id() || stitcher_ != nullptr; };
  if (stock_.frameworks_keep_memory() || std::ranges::none_of(stock_.framework_lanes(), may_help)) return false;
  stock_.settle_frameworks();
  return take_ready() || take_own_window() || take_stitched(stitchable());
}

bool Miss::take_own_window() {
  return take_window({.lanes = [&](LaneId lane) { return lane == request_.lane.id() || lane == inherited(); }});
}

bool Miss::take_stitched(LaneId lane) {
  Piece* piece = stitcher_ != nullptr ? stitcher_->take(shape_.size, lane) : nullptr;
  return piece != nullptr && found(*piece, Zone::stitched);
}

/// What the holes lack comes from new pages at the end of the heap, which make one more hole. Streams that take
/// turns are left out: their holes do not come back the same, and the fringes that stitching leaves would add up.
bool Miss::stitch(LaneId lane, std::size_t ceiling, std::size_t least_saving) {
  if (stitcher_ == nullptr || !request_.alone || shape_.size < least_saving) return false;
  Store& store = stock_.store();
  const std::optional<Growth> plain = store.plan(Zone::large, shape_, request_.lane.id(), Effort::quick);
  if (!plain) return false;
  const std::size_t otherwise_moved = plain->bytes - (refused_ ? 0 : std::min(plain->bytes, room_below(policy_.limit)));
  std::optional<Stitcher::Plan> alias = stitcher_->plan(shape_.size, lane, otherwise_moved);
  if (!alias) return false;
  const std::size_t lacking = round_up(shape_.size - std::min(shape_.size, alias->bytes), stock_.page_size());
  if (lacking > (refused_ ? 0 : room_below(ceiling)) || lacking + least_saving >= plain->bytes) return false;

  try {
    if (lacking != 0) {
      const std::optional<Growth> end = growth_at_end(store.heap(Zone::large), lacking);
      if (!end) return false;
      alias->runs.push_back({end->window.offset, lacking});
      alias->bytes += lacking;
      Heap& heap = store.heap(Zone::large);
      heap.release(*heap.retire(store.grow(*end, 0).offset), Stamp{});
    }
    store.count_remapped(stitcher_->map(*alias));
  } catch (const OutOfMemory&) {
    refused_ = true;
    return false;
  }
  grew_ = true;
  return take_stitched(lane);
}

bool Miss::take_after_waiting() {
  if (!policy_.stream_ordered() || !policy_.cross_stream_waits) return false;
  const auto needs_wait = [&](Stamp stamp) { return stamp.lane != stitchable(); };
  if (std::ranges::none_of(stock_.outstanding(), needs_wait) || !request_.lane.can_wait()) return false;

  while (stock_.adopt_pending(request_.lane, request_.zone)) {
    if (take_ready() || take_stitched(stitchable())) return true;
  }
  return take_window({.lanes = [&](LaneId lane) { return !stock_.lanes()[lane].is_held(); }}) || stitch_after_waiting();
}

/// A framework's stream may stitch its own holes once it follows all of the context's work.
bool Miss::stitch_after_waiting() {
  Lane& lane = request_.lane;
  if (stitcher_ == nullptr || lane.kind() != Lane::Kind::framework) return false;
  const std::optional<Fences> fences = lane.fences_for(lane.stamp().epoch);
  if (!fences) return false;
  lane.wait(*fences);
  return take_stitched(lane.id()) || stitch(lane.id(), policy_.limit, 0);
}

std::size_t Miss::room_below(std::size_t ceiling) const {
  ceiling = round_down(std::min(ceiling, policy_.limit), stock_.page_size());
  return ceiling - std::min(ceiling, stock_.store().reserved());
}

bool Miss::grow_within(std::size_t ceiling) {
  if (refused_ || room_below(ceiling) == 0) return false;
  const std::optional<Growth> growth = plan(Effort::quick);
  return growth && growth->bytes <= room_below(ceiling) && grow(*growth, 0);
}

bool Miss::grow(const Growth& growth, std::size_t recycle) {
  try {
    grew_ = found(stock_.store().grow(growth, recycle), growth.zone);
  } catch (const OutOfMemory&) {
    refused_ = true;
  }
  return grew_;
}

/// One stream's heap stops growing by itself, as its placement repeats. Streams that prefer their own holes do not:
/// they would drift apart until the device was full.
bool Miss::compact() {
  if (policy_.backing != Backing::pages || !request_.contested || stock_.frameworks_keep_memory()) return false;
  const std::size_t ceiling = with_slack(request_.peak) + request_.peak / 8;
  return grow_within(ceiling) || recycle_idle(ceiling, false);
}

/// Once the driver has refused, it is asked for part of the memory again only as a last chance.
bool Miss::recycle_idle(std::size_t ceiling, bool last_chance) {
  stock_.reclaim_all();
  if (take_ready() || take_own_window()) return true;

  const Effort effort = last_chance ? Effort::thorough : Effort::quick;
  std::optional<Growth> growth = plan(effort);
  if (out_of_addresses_) {
    // Overflow zones that hold only idle pages give their addresses back.
    stock_.store().shrink(policy_.limit);
    growth = plan(effort);
  }
  if (!growth) return false;
  // Giving back a segment waits for the device, which a capture does not allow.
  const bool frozen = policy_.backing == Backing::segments && stock_.lanes().capturing();
  const std::size_t idle = frozen ? 0 : stock_.store().idle_bytes(*growth);
  const std::size_t lacking = growth->bytes - std::min(growth->bytes, room_below(ceiling));
  if (idle < lacking) return false;
  if (!refused_) return grow(*growth, lacking);
  return (last_chance || idle >= growth->bytes) && grow(*growth, std::min(idle, growth->bytes));
}

/// Whether the live blocks alone leave no room, so that waiting would only delay the error.
bool Miss::hopeless() const {
  const Ledger ledger = take_census(stock_).ledger;
  return ledger.requested + ledger.padding + request_.shape.size > policy_.limit;
}

bool Miss::wait_on_host() {
  for (const Stamp all : stock_.outstanding()) {
    const Stamp stamp = stock_.oldest_pending(all.lane).value_or(all);
    Lane& lane = stock_.lanes()[stamp.lane];
    std::optional<Fences> fences = lane.fences_for(stamp.epoch);
    if (!fences) {
      fences = lane.newest_fence();
      if (fences->empty()) continue;
    }
    if (++host_waits_ <= polite_waits) {
      stock_.lanes().await(*fences, lock_);
    } else {
      stock_.lanes().await(*fences);
    }
    return true;
  }
  return false;
}

bool Miss::borrow() {
  // A borrowed block is stamped by its lender, which would hide from a later free that a graph holds it.
  if (cache_ == nullptr || request_.lane.kind() == Lane::Kind::graph) return false;
  std::deque<StreamCache*> lenders;  // those that are idle first
  for (StreamCache& cache : stock_.caches().all()) {
    Lane& lane = stock_.lanes()[cache.lane];
    const std::uint64_t epoch = lane.stamp().epoch;
    if (!lane.is_held()) lenders.insert(lane.poll() >= epoch ? lenders.begin() : lenders.end(), &cache);
  }
  return std::ranges::any_of(lenders, [&](StreamCache* lender) { return borrow_from(*lender); });
}

bool Miss::borrow_from(StreamCache& lender) {
  Lane& lane = stock_.lanes()[lender.lane];
  std::unique_lock lender_lock{lender.lock};
  lender.spares.release();
  Piece* piece = lender.heap.take(request_.shape, no_lane);
  lender_lock.unlock();
  if (piece == nullptr) return false;

  const auto give_back = [&] {
    lender_lock.lock();
    lender.heap.release(*lender.heap.retire(piece->offset), Stamp{});
  };
  try {
    // The pool stays locked, as the block is in no account yet.
    if (const std::optional<Fences> fences = lane.fences_for(lane.stamp().epoch)) {
      stock_.lanes().await(*fences);
      block_ = {piece, Zone::small, &lender};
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
