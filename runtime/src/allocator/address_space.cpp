#include "allocator/address_space.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

#include <sys/resource.h>

#include "tidemark/error.hpp"
#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

/// The least sizes of the named zones, as multiples of the limit.
constexpr AddressSpace::Capacities shares{1, 4, 2};
constexpr std::size_t all_shares = std::accumulate(shares.begin(), shares.end(), std::size_t{0});

/// A loop over huge blocks of many sizes keeps aliases of over 20 times its live peak, so the stitched zone gets more
/// where it can. The bound in bytes leaves ThreadSanitizer room for a host device of the default capacity.
constexpr std::size_t ample_stitched_share = 32;
constexpr std::size_t ample_stitched_bytes = 512_GiB;

/// Under `ulimit -v`, each runtime starts with this fraction of what the process may have.
constexpr std::size_t runtimes_per_ulimit = 16;

std::size_t size_class_of(std::size_t bytes) { return std::bit_floor(bytes); }

}  // namespace

AddressSpace::Capacities AddressSpace::capacities_for(const Device& device, std::size_t limit) {
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &addresses);
  const std::size_t page = device.info().page_size;
  const std::size_t affordable = addresses.rlim_cur / runtimes_per_ulimit;
  const std::size_t share = round_up(std::max(std::min(limit, affordable / all_shares), std::size_t{1}), page);
  const std::size_t rest = round_down(sub_sat(affordable, (shares[0] + shares[1]) * share), page);
  const std::size_t ample = std::min({ample_stitched_share * share, ample_stitched_bytes, rest});
  return {shares[0] * share, shares[1] * share, std::max(shares[2] * share, ample)};
}

AddressSpace::AddressSpace(Device& device, std::size_t limit, const Capacities& capacities)
    : device_{device}, limit_{limit} {
  const std::size_t bytes = std::accumulate(capacities.begin(), capacities.end(), std::size_t{0});
  named_zones_ = {device.reserve_range(bytes), bytes};
  std::span<std::byte> rest = named_zones_;
  for (const Zone zone : {Zone::small, Zone::large, Zone::stitched}) {
    const std::size_t capacity = capacities.at(static_cast<std::size_t>(zone));
    ranges_.emplace(zone, Range{rest.first(capacity)});
    rest = rest.subspan(capacity);
  }
}

std::optional<Location> AddressSpace::locate(const void* address) const {
  for (const auto& [zone, range] : ranges_) {
    const std::size_t offset = distance(range.addresses.data(), address);
    if (offset < range.addresses.size()) return Location{zone, offset};
  }
  return std::nullopt;
}

std::vector<Zone> AddressSpace::zones_for(std::size_t bytes) const {
  std::vector<Zone> zones;
  for (const auto& [zone, range] : ranges_) {
    if (zone == Zone::small || zone == Zone::stitched) continue;
    if (!range.size_class || *range.size_class == size_class_of(bytes)) zones.push_back(zone);
  }
  return zones;
}

std::optional<Zone> AddressSpace::add_zone(std::size_t bytes) {
  const std::size_t page = device_.info().page_size;
  const std::size_t least = round_up(bytes, page);
  const std::size_t usual = round_up(range_of(Zone::large).size() / 4, page);

  // Under `ulimit -v` the large zone can be smaller than the limit. Zones of the usual size make up for that, and take
  // blocks of any size.
  std::size_t for_any_size = 0;
  for (const Zone zone : zones_for(0)) for_any_size += range_of(zone).size();
  const bool takes_any = for_any_size < limit_ && least <= usual;
  const std::optional size_class = takes_any ? std::nullopt : std::optional{size_class_of(bytes)};

  for (const std::size_t size : {std::max(usual, least), least}) {
    try {
      const Range range{{device_.reserve_range(size), size}, size_class};
      last_zone_ = Zone{static_cast<std::uint32_t>(last_zone_) + 1};
      ranges_.emplace(last_zone_, range);
      return last_zone_;
    } catch (const OutOfMemory&) {
      continue;
    }
  }
  return std::nullopt;
}

void AddressSpace::release_zone(Zone zone) noexcept {
  const std::span<std::byte> addresses = ranges_.extract(zone).mapped().addresses;
  device_.release_range(addresses.data(), addresses.size());
}

void AddressSpace::release_all() noexcept {
  while (ranges_.rbegin()->first > Zone::stitched) release_zone(ranges_.rbegin()->first);
  device_.release_range(named_zones_.data(), named_zones_.size());
}

}  // namespace tidemark::detail
