#include "allocator/pool.hpp"

#include <algorithm>
#include <functional>
#include <memory>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/units.hpp"

#include "allocator/miss.hpp"
#include "allocator/oom_report.hpp"
#include "allocator/page_store.hpp"
#include "allocator/segment_store.hpp"

namespace tidemark::detail {
namespace {

std::unique_ptr<Store> make_store(Device& device, const Policy& policy, const events::HeapReporter* reporter,
                                  Outline* outline) {
  if (policy.backing == Backing::pages) return std::make_unique<PageStore>(device, policy, reporter);
  return std::make_unique<SegmentStore>(device, policy.kind, reporter, outline);
}

}  // namespace

Pool::Pool(Lanes& lanes, const Policy& policy)
    : policy_{policy},
      small_size_{std::min(1_MiB, lanes.device().info().page_size / 2)},
      outline_{policy.debug ? std::make_unique<Outline>(lanes.device()) : nullptr},
      stock_{lanes, make_store(lanes.device(), policy, &reporter_, outline_.get()), policy.backing == Backing::pages},
      large_zone_{stock_.store().large_zone()},
      reporter_{{.device = lanes.device().info().name,
                 .kind = policy.kind,
                 .limit = policy.limit,
                 .held_at_exit = policy.held_at_exit},
                [this] { return snapshot(); }} {}

[[gnu::noinline]] void* Pool::allocate_missed(std::size_t bytes, const Lane& stream, const AllocationOptions& options,
                                              OnShortage on_shortage) {
  const Tenant tenant = tenant_for(bytes, stream, options);
  Lock lock{lock_};
  if (bytes > policy_.limit) return refuse(tenant, Shortage::limit, on_shortage);
  const Lane& lane = stream.active();
  const Shape shape = shape_for(bytes, options);
  const Zone zone = stock_.store().small_zone_is_full() ? Zone::large : zone_for(shape);
  const std::size_t peak = std::max(peak_.bytes(), requested_outside_caches() + tenant.requested);
  bool alone = true;
  if (zone == Zone::large && lane.kind() != Lane::Kind::graph) {
    alone = last_to_miss_ == no_lane || last_to_miss_ == lane.id();
    contested_ |= !alone;
    last_to_miss_ = lane.id();
  }
  Miss miss{stock_, policy_, lock, {stream, stock_.lanes()[lane.id()], zone, shape, peak, contested_, alone}};
  const Block block = miss.resolve();
  if (block.piece == nullptr) return refuse(tenant, miss.shortage(), on_shortage);
  std::byte* address = stock_.store().address({block.zone, block.piece->offset});
  {
    const auto cache_lock = block.lock_cache();
    const Lane& owner = block.cache != nullptr ? stock_.lanes()[block.cache->lane] : lane;
    Account& account = stock_.account(block);
    block.piece->stamp = owner.stamp();
    block.piece->tenant = tenant;
    account.admit(*block.piece);
    ++(miss.grew() ? account.misses : account.hits);
    hand_out(address, *block.piece);
  }
  peak_.recount(requested_outside_caches(), stock_.caches(), block.cache);
  peak_reserved_ = std::max(peak_reserved_, stock_.store().reserved());
  return address;
}

void* Pool::refuse(const Tenant& tenant, Shortage shortage, OnShortage on_shortage) {
  if (on_shortage == OnShortage::return_null) return nullptr;
  ++ooms_;
  throw OutOfMemory{explain_oom(stock_, policy_, tenant, shortage)};
}

/// As in PyTorch, a graph's output that is dropped between captures serves the next capture into the same memory.
bool Pool::returns_to_graph(const Piece& block) const {
  const Lane& taker = stock_.lanes()[block.stamp.lane];
  return policy_.stream_ordered() && taker.is_held() && taker.stamp() == block.stamp &&
         stock_.lanes()[block.tenant.stream.lane].kind() == Lane::Kind::framework;
}

[[gnu::noinline]] void Pool::park_freed(Piece& piece, Zone zone, StreamCache* cache) {
  std::vector<Stamp> waits;
  if (piece.tenant.shared) waits = std::move(sharers_.extract(&piece).mapped());
  waits.push_back(piece.tenant.stream);
  if (stock_.lanes()[piece.stamp.lane].kind() == Lane::Kind::graph) waits.push_back(piece.stamp);

  // A stream may have used the block until now. A graph's stamp already covers its whole life.
  for (Stamp& use : waits) {
    const Lane& lane = stock_.lanes().following(use);
    if (lane.kind() != Lane::Kind::graph) use = lane.active().stamp();
  }
  const Lane* lane = heir(piece);
  Stamp home = lane != nullptr ? lane->stamp() : Stamp{};
  if (returns_to_graph(piece)) home = piece.stamp;
  std::erase_if(waits, [&](Stamp use) { return use.lane == home.lane; });
  std::ranges::sort(waits, std::greater{}, &Stamp::lane);
  park({{&piece, zone, cache}, home, std::move(waits)});
}

void Pool::park(PendingBlock pending) {
  if (outline_ == nullptr) return stock_.park(std::move(pending));
  const Block& block = pending.block;
  // A graph's kernels are launched after the free.
  const auto is_graph = [&](Stamp use) { return stock_.lanes()[use.lane].kind() == Lane::Kind::graph; };
  if (std::ranges::none_of(pending.waits, is_graph)) {
    outline_->hide(stock_.store().address({block.zone, block.piece->offset}), block.piece->size);
  }
  stock_.quarantine(std::move(pending));
}

void Pool::free_after(void* address, std::vector<Stamp> uses) noexcept {
  const Lock lock{lock_};
  const std::optional<Location> location = stock_.store().locate(address);
  if (!location) broken_invariant("a buffer's memory is its pool's", std::source_location::current());
  Block block{.zone = location->zone, .cache = stock_.caches().holding(address)};
  {
    const auto cache_lock = block.lock_cache();
    block.piece = stock_.heap(block).retire(location->offset);
    if (block.piece == nullptr) {
      diagnose("a buffer's memory had been given to free_raw");
      return;
    }
    stock_.account(block).dismiss(*block.piece);
    stock_.account(block).pending += block.piece->size;
    note_free(address, true);
  }
  sharers_.erase(block.piece);

  // The latest use on each lane, the lowest lane last.
  std::ranges::sort(uses, std::greater{}, [](Stamp use) { return std::pair{use.lane, use.epoch}; });
  uses.erase(std::ranges::unique(uses, {}, &Stamp::lane).begin(), uses.end());
  const auto heir = std::ranges::find_if(uses, [&](Stamp use) {
    return policy_.stream_ordered() && stock_.lanes()[use.lane].kind() == Lane::Kind::stream &&
           (block.cache == nullptr || block.cache->lane == use.lane);
  });
  Stamp home;
  if (heir != uses.end()) {
    home = *heir;
    uses.erase(heir);
  }
  park({block, home, std::move(uses)});
  if (policy_.max_cached) enforce_max_cached();
}

Lookup Pool::use_on(const void* address, const Lane& stream) {
  if (!stock_.store().may_hold(address)) return Lookup::foreign;
  const Lock lock{lock_};
  const std::optional<Location> location = stock_.store().locate(address);
  if (!location) return Lookup::foreign;

  const Block place{.zone = location->zone, .cache = stock_.caches().holding(address)};
  const auto cache_lock = place.lock_cache();
  Piece* piece = stock_.heap(place).find(location->offset);
  if (piece == nullptr) return Lookup::not_live;

  // A framework may name a block's own stream through a borrowed wrapper, which has another lane.
  const Lane& own = stock_.lanes().following(piece->tenant.stream);
  const bool same_stream =
      own.kind() == Lane::Kind::framework && stream.kind() == Lane::Kind::stream && own.handle() == stream.handle();
  for (const Stamp use : {stream.stamp(), stream.active().stamp()}) {
    if (use.lane == piece->tenant.stream.lane || (same_stream && use.lane == stream.id())) continue;
    piece->tenant.shared = true;
    std::vector<Stamp>& uses = sharers_[piece];
    // A stream's first stamp leads to all its later work, but each graph that has had a lane needs its own.
    const bool graph = stock_.lanes()[use.lane].kind() == Lane::Kind::graph;
    if (graph) std::erase_if(uses, [&](Stamp earlier) { return earlier.lane == use.lane; });
    if (std::ranges::find(uses, use.lane, &Stamp::lane) == uses.end()) uses.push_back(use);
  }
  return Lookup::found;
}

}  // namespace tidemark::detail
