// Plain allocations, arrays, virtual memory and contexts.

#include "inject/tracker/driver_tracker.hpp"

#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/events/watched_caches.hpp"
#include "tidemark/limit_notice.hpp"

namespace tidemark::inject {
namespace {

constexpr std::size_t max_named_streams = 1024;
constinit LimitNotice stream_names_full;

}  // namespace

DriverTracker::Device::Device(int ordinal, DeferredCalls& calls)
    : name{fmt::format("cuda:{}", ordinal)}, pageable_copies{name, calls} {}

// A snapshot may be in progress, so the heaps are emptied under the lock, and destroyed outside it.
DriverTracker::~DriverTracker() {
  for (auto& [ordinal, gpu] : devices_) gpu.source.reset();
  const auto access = calls_.access();
  addresses_.clear();
  arrays_ = physical_ = {};
  pools_.clear();
  default_pools_ = chosen_pools_ = {};
  for (auto& [ordinal, gpu] : devices_) gpu.graphs.reset();
}

[[gnu::hot]] void DriverTracker::record(const DriverCall& call, const Caller& caller) {
  std::visit([&](const auto& what) { apply(what, caller); }, call);
}

void DriverTracker::replay(const DeferredCalls::Note& note) try {
  std::visit([this](const auto& what) { enter(what); }, note);
} catch (const std::exception&) {
  stop();
}

void DriverTracker::stop() noexcept {
  if (has_stopped_.exchange(true)) return;
  diagnose("following CUDA's calls has failed, so the figures stop here. The program runs on");
}

bool DriverTracker::counts(Address address) {
  const auto access = calls_.access();
  const MemoryRef* memory = addresses_.find(address);
  return memory != nullptr && !memory->is_for_cache;
}

void DriverTracker::context_created(Handle context, int ordinal) {
  const auto access = calls_.access();
  for_each_heap([](DriverHeap& one) { one.settle(); });
  device(ordinal).contexts.insert(context);
  heap({ordinal, MemoryKind::device});
}

void DriverTracker::context_destroyed(Handle context) {
  const auto access = calls_.access();
  if (closed_) return;
  for (auto& [ordinal, gpu] : devices_) gpu.contexts.erase(context);
  last_context_destroyed_ = std::chrono::steady_clock::now();
  for_each_heap([](DriverHeap& one) { one.defer_frees(true); });
  addresses_.release_context(context);
  arrays_.release_context(context);
  for_each_heap([](DriverHeap& one) { one.defer_frees(false); });
}

void DriverTracker::for_each_heap(void (*visit)(DriverHeap&)) {
  for (auto& [ordinal, gpu] : devices_) {
    for (auto& [kind, one] : gpu.heaps) visit(one);
  }
}

void DriverTracker::close() {
  const std::scoped_lock no_reading{gauges_mutex_};
  const auto access = calls_.access();
  closed_ = true;
  for (auto& [ordinal, gpu] : devices_) gpu.pageable_copies.settle();
}

bool DriverTracker::is_for_cache(MemoryKind kind, const events::Origin& origin) {
  return kind == MemoryKind::device && events::watched_caches::is_for_cache(origin.label);
}

DriverTracker::Device& DriverTracker::device(int ordinal) {
  Device& gpu = devices_.try_emplace(ordinal, ordinal, calls_).first->second;
  if (!gpu.source) gpu.source.emplace([this, ordinal] { return report(ordinal); });
  return gpu;
}

DriverHeap& DriverTracker::heap(Place place) {
  Device& gpu = device(place.device);
  return gpu.heaps.try_emplace(place.kind, gpu.name, place.kind, calls_, nodes_).first->second;
}

Label DriverTracker::stream_name(Handle stream) {
  if (const auto known = streams_.find(stream); known != streams_.end()) return known->second;
  if (streams_.size() == max_named_streams) {
    stream_names_full.send(max_named_streams, "named streams", "new ones are all \"(too many streams)\"");
    return "(too many streams)";
  }
  return streams_[stream] = stream == 0 ? "default" : fmt::format("stream {:#x}", stream);
}

MemoryRef DriverTracker::track(Place place, const events::Block& block, const Caller& caller, bool for_cache) {
  MemoryRef ref{.place = place,
                .context = caller.context,
                .ticket = tickets_++,
                .is_for_cache = for_cache && !caller.self_reported};
  if (caller.self_reported) return ref;
  if (for_cache) {
    ref.entry = std::make_shared<const DriverHeap::CacheSegment>(heap(place), block);
  } else {
    ref.entry = std::make_shared<const DriverHeap::TrackedBlock>(heap(place), block);
  }
  return ref;
}

void DriverTracker::apply(const Allocation& call, const Caller& caller) {
  if (call.bytes == 0) return;
  const events::Block block{reinterpret_cast<const void*>(call.address), call.bytes, call.padding,
                            origin_of_allocation(caller)};
  const auto access = calls_.access();
  addresses_.replace(call.address, call.bytes + call.padding, [&] {
    return track({caller.device, call.kind}, block, caller, is_for_cache(call.kind, block.origin));
  });
}

void DriverTracker::apply(const Release& call, const Caller& caller) {
  const auto access = calls_.access();
  addresses_.release(call.address, 1, caller.ticket);
}

void DriverTracker::apply(const ArrayCreation& call, const Caller& caller) {
  if (call.bytes == 0) return;
  const events::Block block{.bytes = call.bytes, .origin = origin_of_allocation(caller)};
  const auto access = calls_.access();
  arrays_.erase_stale(call.array);
  arrays_.add(call.array, track({caller.device, MemoryKind::device}, block, caller));
}

void DriverTracker::apply(const ArrayDestruction& call, const Caller& caller) {
  const auto access = calls_.access();
  arrays_.release(call.array, caller.ticket);
}

void DriverTracker::apply(const HandleCreation& call, const Caller& caller) {
  const events::Block block{.bytes = call.bytes, .origin = origin_of_allocation(caller)};
  const auto access = calls_.access();
  physical_.erase_stale(call.handle);
  physical_.add(call.handle, track(call.place, block, caller, is_for_cache(call.place.kind, block.origin)));
}

void DriverTracker::apply(const HandleRetention& call, const Caller& /*caller*/) {
  const auto access = calls_.access();
  if (const MemoryRef* mapped = addresses_.find(call.mapped_at)) physical_.add(call.handle, *mapped);
}

void DriverTracker::apply(const HandleRelease& call, const Caller& caller) {
  const auto access = calls_.access();
  physical_.release(call.handle, caller.ticket);
}

/// A handle that is not known was imported, and its memory is another process's.
void DriverTracker::apply(const Mapping& call, const Caller& caller) {
  const auto access = calls_.access();
  const MemoryRef* physical = physical_.find(call.handle);
  addresses_.replace(call.address, call.bytes, [&] {
    return MemoryRef{.entry = physical != nullptr ? physical->entry : nullptr,
                     .place = physical != nullptr ? physical->place : Place{caller.device, MemoryKind::device},
                     .ticket = tickets_++,
                     .is_for_cache = physical != nullptr && physical->is_for_cache};
  });
}

void DriverTracker::apply(const Unmapping& call, const Caller& caller) {
  const auto access = calls_.access();
  addresses_.release(call.address, call.bytes, caller.ticket);
}

}  // namespace tidemark::inject
