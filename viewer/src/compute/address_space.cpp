#include "compute/address_space.hpp"

#include <algorithm>
#include <span>

namespace tidemark::viewer {
namespace {

using Region = AddressSpace::Region;

std::span<const Inventory::Item> blocks_of(const Inventory& inventory) {
  return {inventory.items.data(), inventory.blocks};
}

std::uint64_t end_of(const Inventory::Item& block) { return block.address + block.bytes + block.padding; }
std::uint64_t end_of(const Region& region) { return region.address + region.bytes; }

/// Of a space that has some.
const Region& region_from(const AddressSpace& space, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(space.regions, address, {}, &Region::address);
  return after == space.regions.begin() ? *after : *(after - 1);
}

/// Blocks count as well as mappings, since a program's own allocator need not report the latter.
std::vector<Region> regions_of(const Inventory& inventory) {
  std::vector<Region> regions;
  const auto cover = [&](std::uint64_t begin, std::uint64_t end) {
    if (regions.empty() || begin > end_of(regions.back())) regions.push_back({begin});
    if (end > end_of(regions.back())) regions.back().bytes = end - regions.back().address;
  };
  auto mapping = inventory.mappings.begin();
  const auto cover_mappings_up_to = [&](std::uint64_t address) {
    for (; mapping != inventory.mappings.end() && mapping->address <= address; ++mapping) {
      cover(mapping->address, mapping->address + mapping->bytes);
    }
  };
  for (const Inventory::Item& block : blocks_of(inventory)) {
    cover_mappings_up_to(block.address);
    cover(block.address, end_of(block));
  }
  cover_mappings_up_to(UINT64_MAX);
  return regions;
}

void count_holes(AddressSpace& space) {
  const auto blocks = blocks_of(*space.inventory);
  auto block = blocks.begin();
  for (const Region& region : space.regions) {
    std::uint64_t reached = region.address;
    const auto skip_to = [&](std::uint64_t address) {
      if (address <= reached) return;
      ++space.holes;
      space.largest_hole = std::max(space.largest_hole, address - reached);
    };
    for (; block != blocks.end() && block->address <= end_of(region); ++block) {
      skip_to(block->address);
      reached = std::max(reached, end_of(*block));
    }
    skip_to(end_of(region));
  }
}

}  // namespace

std::optional<std::uint64_t> AddressSpace::address_at(double position) const {
  const auto after = std::ranges::upper_bound(regions, position, {}, &Region::position);
  if (after == regions.begin()) return std::nullopt;
  const Region& region = *(after - 1);
  const double offset = position - region.position;
  if (offset >= static_cast<double>(region.bytes)) return std::nullopt;
  return region.address + static_cast<std::uint64_t>(offset);
}

double AddressSpace::position_of(std::uint64_t address) const {
  const Region& region = region_from(*this, address);
  return region.position + static_cast<double>(address - region.address);
}

std::optional<std::size_t> AddressSpace::block_at(double position, double reach) const {
  const std::optional<std::uint64_t> address = address_at(position);
  if (!address) return std::nullopt;
  const auto blocks = blocks_of(*inventory);
  const auto after = static_cast<std::size_t>(
      std::ranges::upper_bound(blocks, *address, {}, &Inventory::Item::address) - blocks.begin());
  if (after > 0 && *address < end_of(blocks[after - 1])) return after - 1;
  if (after < blocks.size() && static_cast<double>(blocks[after].address - *address) <= reach) return after;
  return std::nullopt;
}

Region AddressSpace::hole_at(std::uint64_t address) const {
  const Region& region = region_from(*this, address);
  const auto blocks = blocks_of(*inventory);
  const auto after = std::ranges::upper_bound(blocks, address, {}, &Inventory::Item::address);
  const std::uint64_t begin = after == blocks.begin() ? region.address : std::max(region.address, end_of(*(after - 1)));
  const std::uint64_t end = after == blocks.end() ? end_of(region) : std::min(end_of(region), after->address);
  return {begin, end - begin, position_of(begin)};
}

AddressSpace address_space_of(const Shared<Inventory>& inventory) {
  AddressSpace space{.inventory = inventory, .regions = regions_of(*inventory)};
  double mapped = 0;
  for (const Region& region : space.regions) mapped += static_cast<double>(region.bytes);
  // Together the gaps take at most an eighth as much room as the memory does.
  const double longest_gap = mapped / std::max(8 * static_cast<double>(space.regions.size()), 200.0);

  const Region* before = nullptr;
  for (Region& region : space.regions) {
    if (before != nullptr) space.length += std::min(static_cast<double>(region.address - end_of(*before)), longest_gap);
    region.position = space.length;
    space.length += static_cast<double>(region.bytes);
    before = &region;
  }
  count_holes(space);
  return space;
}

}  // namespace tidemark::viewer
