#include "bindings/torch/segments.hpp"

#include <algorithm>

namespace tidemark::pytorch {

std::vector<Segment> segments_of(std::span<const detail::PoolSpan> spans) {
  std::vector<Segment> segments;
  bool has_block = false;
  for (const detail::PoolSpan& span : spans) {
    const bool is_hole = span.state == detail::PoolSpan::State::free;
    const AddressRange range = range_of(span);
    if (segments.empty() || segments.back().range.end != range.begin ||
        segments.back().spans.back().is_small != span.is_small ||
        (has_block && !is_hole && segments.back().stream != span.stream)) {
      segments.push_back({.range = range});
      has_block = false;
    }

    Segment& segment = segments.back();
    segment.range.end = range.end;
    if (is_hole && !segment.spans.empty() && segment.spans.back().state == span.state) {
      segment.spans.back().size += span.size;
    } else {
      segment.spans.push_back(span);
    }
    if (!is_hole) segment.stream = span.stream;
    has_block |= !is_hole;
  }
  return segments;
}

std::vector<AddressRange> mapped_ranges(std::span<const detail::PoolSpan> spans) {
  std::vector<AddressRange> ranges;
  for (const detail::PoolSpan& span : spans) {
    const AddressRange range = range_of(span);
    if (ranges.empty() || ranges.back().end != range.begin) ranges.push_back(range);
    ranges.back().end = range.end;
  }
  return ranges;
}

std::vector<AddressRange> subtract(std::span<const AddressRange> ranges, std::span<const AddressRange> removed) {
  std::vector<AddressRange> left;
  for (AddressRange range : ranges) {
    auto cut = std::ranges::upper_bound(removed, range.begin, {}, &AddressRange::end);
    for (; cut != removed.end() && cut->begin < range.end; ++cut) {
      if (cut->begin > range.begin) left.push_back({range.begin, cut->begin});
      range.begin = cut->end;
    }
    if (range.begin < range.end) left.push_back(range);
  }
  return left;
}

}  // namespace tidemark::pytorch
