// Copies.

#include <algorithm>
#include <numeric>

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

/// Whether entering the copy may read the host's memory, which may have changed or gone by the time of a replay.
bool may_read_host(const Copy& copy, bool may_be_pageable) {
  using enum CopyEnd::Side;
  if (copy.from.side == either || copy.to.side == either) return may_be_pageable;
  return may_be_pageable && copy.from.side == host && copy.bytes >= LoopDetector::min_fingerprinted_bytes;
}

}  // namespace

// Only a pool's blocks are entered late, and their addresses are never pageable. So a "no" is certain.
bool DriverTracker::may_be_pageable(const CopyEnd& end) {
  if (end.side == CopyEnd::Side::device) return false;
  const auto lock = calls_.peek();
  return addresses_.find(end.address) == nullptr;
}

void DriverTracker::apply(const Copies& call, const Caller& caller) {
  if (caller.self_reported || caller.captured) return;
  const bool has_pageable = std::ranges::any_of(
      call.list, [this](const Copy& copy) { return may_be_pageable(copy.from) || may_be_pageable(copy.to); });
  const CallSite site = CallSite::of(origin_of(caller, has_pageable ? Unwind::whole_stack : Unwind::to_library));
  const std::size_t all_bytes =
      std::transform_reduce(call.list.begin(), call.list.end(), std::size_t{0}, std::plus{}, std::mem_fn(&Copy::bytes));
  for (const Copy& copy : call.list) {
    const double share = static_cast<double>(copy.bytes) / static_cast<double>(std::max<std::size_t>(all_bytes, 1));
    const CopyNote note{.copy = copy,
                        .stream = call.stream,
                        .site = site,
                        .stopwatch = call.stopwatch,
                        .duration = std::chrono::round<std::chrono::nanoseconds>(call.duration * share),
                        .ticket = caller.ticket,
                        .steps = static_cast<std::uint32_t>(events::steps_ended()),
                        .device = caller.device};
    if (may_read_host(copy, has_pageable)) {
      const auto access = calls_.access();
      enter(note, caller);
    } else {
      calls_.add(note);
    }
  }
}

CopyFacts DriverTracker::facts_of(const CopyNote& note, bool is_upload, const Caller& caller) const {
  const Copy& copy = note.copy;
  const Address on_device = is_upload ? copy.to.address : copy.from.address;
  const MemoryRef* const block = addresses_.find(on_device);
  return {.is_upload = is_upload,
          .bytes = copy.bytes,
          .on_device = on_device,
          .on_host = is_upload ? copy.from.address : copy.to.address,
          .block_ticket = block != nullptr ? std::optional{block->ticket} : std::nullopt,
          .ticket = note.ticket,
          .device_bytes = addresses_.device_bytes(),
          .uploaded_bytes = uploaded_bytes_,
          .steps = note.steps,
          .fingerprint = caller.fingerprint};
}

void DriverTracker::enter(const CopyNote& note, const Caller& caller) {
  const std::size_t bytes = note.copy.bytes;
  const Route route = route_of(note.copy, addresses_, caller);
  const bool is_upload = route.direction == Route::Direction::upload;
  Device& gpu = device(note.device);
  gpu.copy_counters.count(route, bytes);
  if (is_upload) uploaded_bytes_ += bytes;

  const std::optional<events::Activity::Kind> kind = activity_of(route.direction);
  if (!kind) return;
  events::Origin origin = note.site.origin();
  if (note.stopwatch.is_running()) origin.stream = stream_name(note.stream);
  if (route.memory == MemoryKind::pageable && bytes > 0) {
    gpu.pageable_copies.add(facts_of(note, is_upload, caller), origin, note.duration);
    if (closed_) gpu.pageable_copies.settle();
  }
  note.stopwatch.report({*kind, to_string(route.memory), gpu.name, origin, bytes});
}

}  // namespace tidemark::inject
