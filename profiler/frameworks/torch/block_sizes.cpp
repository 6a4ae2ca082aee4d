#include "frameworks/torch/block_sizes.hpp"

#include <algorithm>
#include <iterator>

#include "frameworks/torch/layouts.hpp"

namespace tidemark::frameworks {

void BlockSizes::segment_added(std::uintptr_t address, std::size_t bytes) {
  segments_[address] = {address + bytes, {}};
}

void BlockSizes::segment_removed(std::uintptr_t address) { segments_.erase(address); }

BlockSizes::Segment* BlockSizes::segment_of_large(std::uintptr_t address, std::size_t requested) {
  if (requested <= torch_abi::max_small_bytes) return nullptr;
  const auto later = segments_.upper_bound(address);
  if (later == segments_.begin()) return nullptr;
  Segment& segment = std::prev(later)->second;
  return address < segment.end ? &segment : nullptr;
}

std::size_t BlockSizes::taken(std::uintptr_t address, std::size_t requested) {
  constexpr std::size_t unit = torch_abi::min_block_bytes;
  const std::size_t rounded = std::max(unit, (requested + unit - 1) / unit * unit);
  Segment* segment = segment_of_large(address, requested);
  if (segment == nullptr) return rounded;

  const auto next = std::ranges::upper_bound(segment->blocks, address);
  const std::size_t hole = (next != segment->blocks.end() ? *next : segment->end) - address;
  segment->blocks.insert(next, address);
  return hole >= rounded && hole - rounded <= torch_abi::max_small_bytes ? hole : rounded;
}

void BlockSizes::released(std::uintptr_t address, std::size_t requested) {
  if (Segment* segment = segment_of_large(address, requested)) {
    const auto [first, last] = std::ranges::equal_range(segment->blocks, address);
    segment->blocks.erase(first, last);
  }
}

}  // namespace tidemark::frameworks
