#include "allocator/sanitizer_annotations.hpp"

#include <iterator>

namespace tidemark::detail {

void SanitizerAnnotations::add_segment(const std::byte* start, std::size_t bytes) {
  segments_.emplace(start, Segment{bytes, device_.divide(start, bytes)});
}

void SanitizerAnnotations::remove_segment(const std::byte* start) noexcept {
  hide(start, segments_.extract(start).mapped().bytes);
}

[[gnu::noinline]] void SanitizerAnnotations::show(const std::byte* block, std::size_t bytes, std::size_t extent) {
  hide(block, extent);
  blocks_.emplace(block + bytes, block);
  device_.show_block(std::prev(segments_.upper_bound(block))->second.division, block, bytes);
}

void SanitizerAnnotations::hide(const std::byte* start, std::size_t extent) noexcept {
  for (auto block = blocks_.upper_bound(start); block != blocks_.end() && block->second < start + extent;) {
    device_.hide_block(block->second);
    block = blocks_.erase(block);
  }
}

}  // namespace tidemark::detail
