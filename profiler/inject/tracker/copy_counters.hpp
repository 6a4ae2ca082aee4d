#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "inject/tracker/driver_call.hpp"
#include "inject/tracker/memory_refs.hpp"

namespace tidemark::inject {

/// The direction of a copy, and the kind of host memory that it involves.
struct Route {
  enum class Direction : std::uint8_t { upload, download, peer, device, host };

  Direction direction{};
  MemoryKind memory{};  ///< of the end on the host; `device` if there is none

  auto operator<=>(const Route&) const = default;
};

/// Classifies a copy. Host memory counts as pageable unless the driver has been seen to pin it.
Route route_of(const Copy& copy, const AddressMap& addresses, const Caller& caller);

/// Counts the copies made in one device's contexts.
class CopyCounters {
 public:
  void count(Route route, std::size_t bytes);
  void add_to(MemoryReport& report) const;

 private:
  struct Total {
    std::uint64_t copies = 0;
    std::uint64_t bytes = 0;
  };

  std::map<std::pair<Route, std::string_view>, Total> totals_;  // by route and size
};

}  // namespace tidemark::inject
