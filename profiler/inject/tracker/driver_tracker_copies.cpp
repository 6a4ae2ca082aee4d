// Copies.

#include <algorithm>
#include <vector>

#include "tidemark/events/annotations.hpp"

#include "inject/tracker/driver_tracker.hpp"

namespace tidemark::inject {
namespace {

std::optional<events::Activity::Kind> activity_of(Route::Direction direction) {
  using enum events::Activity::Kind;
  if (direction == Route::Direction::upload) return upload;
  if (direction == Route::Direction::download) return download;
  return direction == Route::Direction::peer ? std::optional{peer_copy} : std::nullopt;
}

/// A copy that has a place on the timeline.
struct Transfer {
  const Copy* copy;
  Route route;
  events::Activity::Kind kind;

  bool is_pageable() const { return route.memory == MemoryKind::pageable; }
};

}  // namespace

CopyFacts DriverTracker::facts_of(const Copy& copy, bool is_upload, const Caller& caller) const {
  const Address on_device = is_upload ? copy.to.address : copy.from.address;
  const MemoryRef* const block = addresses_.find(on_device);
  return {.is_upload = is_upload,
          .bytes = copy.bytes,
          .on_device = on_device,
          .on_host = is_upload ? copy.from.address : copy.to.address,
          .block_ticket = block != nullptr ? std::optional{block->ticket} : std::nullopt,
          .ticket = caller.ticket,
          .device_bytes = addresses_.device_bytes(),
          .uploaded_bytes = uploaded_bytes_,
          .steps = events::steps_ended(),
          .fingerprint = caller.fingerprint};
}

// How far to unwind depends on the routes, so the lock is taken twice.
void DriverTracker::apply(const Copies& call, const Caller& caller) {
  if (caller.self_reported || caller.captured) return;
  std::vector<Transfer> transfers;
  std::size_t all_bytes = 0;
  std::unique_lock lock{mutex_};
  Device& gpu = device(caller.device);
  for (const Copy& copy : call.list) {
    const Route route = route_of(copy, addresses_, caller);
    gpu.copy_counters.count(route, copy.bytes);
    all_bytes += copy.bytes;
    if (route.direction == Route::Direction::upload) uploaded_bytes_ += copy.bytes;
    if (const auto kind = activity_of(route.direction)) transfers.push_back({&copy, route, *kind});
  }
  lock.unlock();

  const bool has_pageable = std::ranges::any_of(transfers, &Transfer::is_pageable);
  if (!has_pageable && (transfers.empty() || !caller.stopwatch.is_running())) return;
  events::Origin origin = origin_of(caller, has_pageable ? Unwind::whole_stack : Unwind::to_library);
  lock.lock();
  if (caller.stopwatch.is_running()) origin.stream = stream_name(call.stream);
  for (const Transfer& transfer : transfers) {
    const Copy& copy = *transfer.copy;
    if (transfer.is_pageable() && copy.bytes > 0) {
      const double share = static_cast<double>(copy.bytes) / static_cast<double>(all_bytes);
      gpu.pageable_copies.add(facts_of(copy, transfer.route.direction == Route::Direction::upload, caller), origin,
                              std::chrono::round<std::chrono::nanoseconds>(caller.duration * share));
    }
    caller.stopwatch.report({transfer.kind, to_string(transfer.route.memory), gpu.name, origin, copy.bytes});
  }
  if (closed_) gpu.pageable_copies.settle();
}

}  // namespace tidemark::inject
