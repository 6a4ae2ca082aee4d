// Stream-ordered pools, and the memory of graphs.

#include <algorithm>
#include <utility>

#include "inject/tracker/driver_tracker.hpp"

namespace tidemark::inject {

const std::shared_ptr<Pool>& DriverTracker::default_pool(Place place) {
  std::shared_ptr<Pool>& pool = default_pools_[place];
  if (pool == nullptr) pool = std::make_shared<Pool>(place, heap(place));
  return pool;
}

/// A pool that was not seen to be created is a default pool. The host has several, one for each NUMA node.
const std::shared_ptr<Pool>& DriverTracker::pool_of(Handle handle, Place place) {
  std::shared_ptr<Pool>& pool = pools_[handle];
  if (pool != nullptr) return pool;
  pool = default_pool(place)->handle == 0 ? default_pool(place) : std::make_shared<Pool>(place, heap(place));
  pool->handle = handle;
  return pool;
}

[[gnu::hot]] void DriverTracker::apply(const PoolAllocation& call, const Caller& caller) {
  if (call.bytes == 0) return;
  if (caller.captured) return apply(GraphAllocation{caller.device, call.address, call.bytes}, caller);
  calls_.add(AllocationNote{call, CallSite::of(origin_of(caller)), tickets_++, caller.device, caller.self_reported});
}

[[gnu::hot]] void DriverTracker::apply(const QueuedRelease& call, const Caller& caller) {
  if (!caller.captured) calls_.add(ReleaseNote{call.address, caller.ticket});
}

void DriverTracker::enter(const AllocationNote& note) {
  const PoolAllocation& call = note.call;
  const Place here{note.device, MemoryKind::device};
  const auto chosen = chosen_pools_.find(here);
  const std::shared_ptr<Pool>& pool = call.pool != 0                  ? pool_of(call.pool, here)
                                      : chosen != chosen_pools_.end() ? chosen->second
                                                                      : default_pool(here);
  events::Block block{reinterpret_cast<const void*>(call.address), call.bytes, 0, with_category(note.site.origin())};
  block.origin.stream = stream_name(call.stream);
  const std::pmr::polymorphic_allocator<> nodes{&nodes_};
  addresses_.replace(call.address, call.bytes, [&] {
    return MemoryRef{
        .entry = note.self_reported ? nullptr : std::allocate_shared<Pool::TrackedBlock>(nodes, pool, block),
        .place = pool->place(),
        .ticket = note.ticket};
  });
}

void DriverTracker::enter(const ReleaseNote& note) { addresses_.release(note.address, 1, note.ticket); }

void DriverTracker::apply(const GraphAllocation& call, const Caller& caller) {
  const events::Origin origin = origin_of_allocation(caller);
  const Place place{call.device, MemoryKind::device};
  const auto access = calls_.access();
  Device& gpu = device(call.device);
  if (!gpu.graphs && !caller.self_reported) gpu.graphs.emplace(heap(place), origin);
  addresses_.replace(call.address, call.bytes, [&] { return MemoryRef{.place = place, .ticket = never_released}; });
}

void DriverTracker::apply(const PoolCreation& call, const Caller& /*caller*/) {
  const auto access = calls_.access();
  auto pool = std::make_shared<Pool>(call.place, heap(call.place));
  pool->handle = call.pool;
  pools_[call.pool] = std::move(pool);
}

void DriverTracker::apply(const PoolLookup& call, const Caller& /*caller*/) {
  const auto access = calls_.access();
  pool_of(call.pool, call.place);
}

void DriverTracker::apply(const PoolChoice& call, const Caller& /*caller*/) {
  const auto access = calls_.access();
  if (const auto known = pools_.find(call.pool); known != pools_.end()) {
    chosen_pools_[known->second->place()] = known->second;
  }
}

/// A destroyed pool's memory stays until its last block is freed.
void DriverTracker::apply(const PoolDestruction& call, const Caller& /*caller*/) {
  const std::scoped_lock first{gauges_mutex_};
  const auto access = calls_.access();
  const auto known = pools_.find(call.pool);
  if (known == pools_.end()) return;
  const auto is_this_one = [&](const auto& entry) { return entry.second == known->second; };
  if (std::ranges::any_of(default_pools_, is_this_one)) return;  // the driver will refuse
  std::erase_if(chosen_pools_, is_this_one);
  pools_.erase(known);
}

}  // namespace tidemark::inject
