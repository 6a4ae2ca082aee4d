#include "frameworks/cache_oom.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

namespace tidemark::frameworks {
namespace {

std::size_t room_below_ceiling(const CacheOom& oom) { return sub_sat(oom.ceiling, oom.cache.bytes.reserved); }

/// With no limit, the room below the ceiling includes all that is free.
bool has_met_a_limit(const CacheOom& oom) { return room_below_ceiling(oom) < oom.device_free; }

bool is_fragmented(const CacheOom& oom) {
  const std::size_t room = std::min(room_below_ceiling(oom), oom.device_free);
  return oom.bytes > room && oom.bytes - room <= oom.cache.bytes.cached;
}

std::string cause_of(const CacheOom& oom) {
  const Ledger& bytes = oom.cache.bytes;
  const bool is_limited = has_met_a_limit(oom);
  const std::size_t room = std::min(room_below_ceiling(oom), oom.device_free);
  const std::string_view bound = is_limited ? "the limit" : "the device";

  if (oom.bytes > oom.ceiling) return fmt::format("the request is larger than {}", bound);
  if (oom.bytes <= room) return "the request fits, but not the larger segment that the cache takes for it";
  if (is_fragmented(oom)) {
    return oom.bytes <= oom.cache.largest_hole
               ? "fragmentation: a hole is large enough, but is kept for another stream, pool or size"
               : "fragmentation: enough memory is unused, but no hole is large enough";
  }
  if (oom.bytes - room <= bytes.cached + bytes.pending) return "freed memory is still in use on other streams";
  if (!is_limited && sub_sat(oom.ceiling, oom.device_free) > 2 * bytes.reserved) {
    return "other processes and libraries hold most of what is in use";
  }
  return fmt::format("live memory and the request together exceed {}", is_limited ? bound : "what the device has left");
}

}  // namespace

std::string explain(const CacheOom& oom) {
  const Ledger& bytes = oom.cache.bytes;
  std::string text =
      fmt::format("out of memory on {}: {} cannot allocate {}", oom.device, oom.framework, format_size(oom.bytes));
  const auto row = [&text](std::string_view name, std::string_view value) {
    fmt::format_to(std::back_inserter(text), "\n  {:<13}{}", name, value);
  };

  row("cause", cause_of(oom));
  if (is_fragmented(oom) && !oom.fragmentation_remedy.empty()) row("try", oom.fragmentation_remedy);
  if (has_met_a_limit(oom)) row("limit", fmt::format("{}, set by {}", format_size(oom.ceiling), oom.limit_setting));
  row("reserved", format_size(bytes.reserved));
  row("live", fmt::format("{}, and {} of padding", format_size(bytes.requested), format_size(bytes.padding)));
  row("pending", format_size(bytes.pending));
  row("cached", format_size(bytes.cached));
  row("largest hole", format_size(oom.cache.largest_hole));
  row("device", format_size(oom.device_free) + " free");
  return text;
}

}  // namespace tidemark::frameworks
