#pragma once

#include <cstdint>

#include "tidemark/call_stats.hpp"

namespace tidemark::replay {

/// How many calls this process has made through the device seam. If it is being `scraped`, the one that a scrape
/// makes, for the device's free memory, is left out.
inline std::uint64_t count_driver_calls(bool scraped = false) {
  std::uint64_t count = 0;
  for (const CallStats& call : call_stats()) {
    const bool of_a_scrape = scraped && (call.name == "cuMemGetInfo" || call.name == "host.free_bytes");
    if (call.kind == CallKind::driver && !of_a_scrape) count += call.count;
  }
  return count;
}

}  // namespace tidemark::replay
