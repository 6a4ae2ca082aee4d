#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compute/format.hpp"

namespace tidemark::viewer {

struct CacheCounts {
  struct Cache {
    std::string name;
    std::string device;
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
  };

  std::vector<Cache> caches;
  std::vector<recording::WorkspaceFigures> workspaces;
};

CacheCounts cache_counts(const HeapModel& model);

/// The share of one cache's requests that hit. A step with no requests has no point.
struct HitRateCurve {
  std::string name;
  std::string device;
  std::vector<double> seconds;
  std::vector<double> shares;   ///< since the point before
  std::vector<double> overall;  ///< since the allocator began
};

/// One for each cache that `latest` knows.
std::vector<HitRateCurve> hit_rate_curves(const History& history, const HeapModel& latest, Interval interval);

}  // namespace tidemark::viewer
