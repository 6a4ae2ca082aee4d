#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compute/inventory.hpp"

namespace tidemark::viewer {

/// A heap's addresses laid end to end. The stretches with no memory behind them can be terabytes long, so they are
/// shortened. A position is a distance in bytes along the result.
struct AddressSpace {
  /// Addresses that all have memory.
  struct Region {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    double position = 0;
  };

  Shared<Inventory> inventory;
  std::vector<Region> regions;  ///< in order
  double length = 0;
  std::uint64_t largest_hole = 0;  ///< within a region
  std::uint64_t holes = 0;

  /// Nothing between regions.
  std::optional<std::uint64_t> address_at(double position) const;
  /// Of an address in a region.
  double position_of(std::uint64_t address) const;
  /// The item of the inventory that covers the position, or else one that begins within `reach` after it.
  std::optional<std::size_t> block_at(double position, double reach) const;
  /// The stretch of cached memory around an address that lies in a region, and in no block.
  Region hole_at(std::uint64_t address) const;
};

AddressSpace address_space_of(const Shared<Inventory>& inventory);

}  // namespace tidemark::viewer
