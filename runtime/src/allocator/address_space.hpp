#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/backing_store.hpp"

namespace tidemark::detail {

/// The address ranges behind a PageStore's zones. The pool's lock guards it.
///
/// The named zones share one range, which is all that most programs ever use. But live blocks never move, so a few that
/// live long can leave no stretch wide enough for a large request. That request goes to an extra zone, whose range
/// is reserved when it is needed and released when it is empty.
///
/// An extra zone takes only blocks within a factor of two of one size. Small survivors therefore cannot scatter over
/// it too: a further one is added only when the others of its size are a third full, however long the program runs.
class AddressSpace {
 public:
  using Capacities = std::array<std::size_t, 3>;  ///< of the named zones

  /// Several times the limit, or a small share of what `ulimit -v` allows.
  static Capacities capacities_for(const Device& device, std::size_t limit);

  /// Reserves the named zones' range.
  AddressSpace(Device& device, std::size_t limit, const Capacities& capacities);

  /// Extra zones make up for what the named ones lack.
  void set_limit(std::size_t limit) { limit_ = limit; }

  std::span<std::byte> named_zones() const { return named_zones_; }
  std::span<std::byte> range_of(Zone zone) const { return ranges_.at(zone).addresses; }
  std::optional<Location> locate(const void* address) const;
  /// The large zone, and the extra zones that take a block of this size.
  std::vector<Zone> zones_for(std::size_t bytes) const;

  /// Reserves an extra zone with room for `bytes`. Nothing if the system refuses.
  std::optional<Zone> add_zone(std::size_t bytes);
  /// Nothing may be mapped in what these release.
  void release_zone(Zone zone) noexcept;
  void release_all() noexcept;

 private:
  struct Range {
    std::span<std::byte> addresses;
    std::optional<std::size_t> size_class;  ///< the only one that it takes
  };

  Device& device_;
  std::size_t limit_;
  std::span<std::byte> named_zones_;
  std::map<Zone, Range> ranges_;
  Zone last_zone_ = Zone::stitched;
};

}  // namespace tidemark::detail
