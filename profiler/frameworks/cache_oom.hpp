#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tidemark/memory_stats.hpp"

namespace tidemark::frameworks {

/// A request that a framework's own allocator has refused.
struct CacheOom {
  std::string_view framework;
  std::string_view device;
  std::size_t bytes = 0;
  PoolStats cache;
  std::size_t device_free = 0;
  std::size_t ceiling = 0;         ///< the most that the cache may reserve: its limit, or else the device's capacity
  std::string_view limit_setting;  ///< what sets such a limit
  std::string_view fragmentation_remedy;  ///< what to try against fragmentation, if anything
};

/// A headline, and indented rows with the cause and the figures behind it.
std::string explain(const CacheOom& oom);

}  // namespace tidemark::frameworks
