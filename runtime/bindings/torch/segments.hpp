#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tidemark/pool_figures.hpp"

namespace tidemark::pytorch {

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  std::size_t size() const { return end - begin; }
  bool operator==(const AddressRange&) const = default;
};

inline AddressRange range_of(const detail::PoolSpan& span) {
  const auto begin = reinterpret_cast<std::uintptr_t>(span.start);
  return {begin, begin + span.size};
}

/// What PyTorch calls a segment: neighbouring spans, all small or all large, whose blocks are of one stream.
struct Segment {
  AddressRange range;
  StreamHandle stream{};
  std::vector<detail::PoolSpan> spans;  ///< no two holes are neighbours
};

// The spans and ranges that these take and give are in order of address.

std::vector<Segment> segments_of(std::span<const detail::PoolSpan> spans);
/// The longest stretches that the spans cover.
std::vector<AddressRange> mapped_ranges(std::span<const detail::PoolSpan> spans);
std::vector<AddressRange> subtract(std::span<const AddressRange> ranges, std::span<const AddressRange> removed);

}  // namespace tidemark::pytorch
