#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "tidemark/events/buffer_reporter.hpp"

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

/// Counts the copies made in one device's contexts. The caller holds `guard` around every call but the destructor.
class CopyCounters {
 public:
  CopyCounters(Label device, std::mutex& guard);

  void count(Route route, std::size_t bytes);
  /// Adds an upload or a download to the locality finding for the origin's library and scopes.
  void flag_pageable(const Copy& copy, Route::Direction direction, const events::Origin& origin);
  void add_to(MemoryReport& report) const;

 private:
  struct Total {
    std::uint64_t copies = 0;
    std::uint64_t bytes = 0;
  };

  /// Records the copy, and returns whether it is one that the program keeps repeating.
  bool repeats(const Copy& copy, Route::Direction direction);

  std::map<std::pair<Route, std::string_view>, Total> totals_;                            // by route and size
  std::map<std::tuple<std::string_view, ScopePath, bool>, events::CheckTotal> pageable_;  // the last is `repeats`
  std::unordered_map<Address, std::uint64_t> uploads_to_;
  std::unordered_map<Address, std::uint64_t> downloads_from_;
  events::BufferReporter reporter_;  // last, as a snapshot may begin at once
};

}  // namespace tidemark::inject
