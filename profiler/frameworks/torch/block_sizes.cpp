#include "tidemark/torch/block_sizes.hpp"

#include <algorithm>

#include "tidemark/torch/layouts.hpp"

namespace tidemark::frameworks {
namespace {

std::size_t rounded_size(std::size_t requested) {
  constexpr std::size_t unit = torch_abi::min_block_bytes;
  return std::max(unit, (requested + unit - 1) / unit * unit);
}

}  // namespace

void BlockSizes::segment_added(std::uintptr_t address, std::size_t bytes) {
  segments_.insert(std::ranges::upper_bound(segments_, address, {}, &Segment::begin), {address, address + bytes, {}});
}

void BlockSizes::segment_removed(std::uintptr_t address) {
  const auto [first, last] = std::ranges::equal_range(segments_, address, {}, &Segment::begin);
  segments_.erase(first, last);
}

BlockSizes::Segment* BlockSizes::segment_of_large(std::uintptr_t address, std::size_t requested) {
  if (requested <= torch_abi::max_small_bytes) return nullptr;
  const auto segment = std::ranges::upper_bound(segments_, address, {}, &Segment::end);
  return segment != segments_.end() && segment->begin <= address ? &*segment : nullptr;
}

std::size_t BlockSizes::taken(std::uintptr_t address, std::size_t requested) {
  const std::size_t rounded = rounded_size(requested);
  Segment* segment = segment_of_large(address, requested);
  if (segment == nullptr) return rounded;

  const auto next = std::ranges::upper_bound(segment->blocks, address, {}, &Block::address);
  const std::size_t hole = (next != segment->blocks.end() ? next->address : segment->end) - address;
  const std::size_t bytes = hole >= rounded && hole - rounded <= torch_abi::max_small_bytes ? hole : rounded;
  segment->blocks.insert(next, {address, bytes});
  return bytes;
}

std::size_t BlockSizes::size_of(std::uintptr_t address, std::size_t requested) {
  if (const Segment* segment = segment_of_large(address, requested)) {
    const auto found = std::ranges::equal_range(segment->blocks, address, {}, &Block::address);
    if (!found.empty()) return found.front().bytes;
  }
  return rounded_size(requested);
}

void BlockSizes::released(std::uintptr_t address, std::size_t requested) {
  if (Segment* segment = segment_of_large(address, requested)) {
    const auto [first, last] = std::ranges::equal_range(segment->blocks, address, {}, &Block::address);
    segment->blocks.erase(first, last);
  }
}

}  // namespace tidemark::frameworks
