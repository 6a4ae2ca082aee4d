#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "placement/heap.hpp"

namespace tidemark::detail {

/// A range of offsets for a block, which may cover several free spans and unmapped gaps.
struct Window {
  Span* first = nullptr;  ///< holds `offset`; valid until the heap changes
  std::size_t offset = 0;
  std::size_t size = 0;
  std::size_t missing = 0;  ///< the whole pages that its gaps lack, in bytes

  std::size_t end() const { return offset + size; }
};

/// How many of a heap's gaps to look at.
enum class Effort : std::uint8_t {
  quick,  ///< the lowest few hundred and the last, and the rest only if those have no window
  thorough,
};

/// What a window may cover, besides clean spans.
struct SearchScope {
  std::function<bool(TimelineId)> timelines;
  /// The size of the pages that can fill gaps. If it is 0, a window covers no gap.
  std::size_t page_size = 0;
  Effort effort = Effort::thorough;
};

/// The window that needs the fewest new pages. Ties go to the smallest free range, and then to the lowest offset.
///
/// The search visits only places where spans of different timelines or gaps meet, so its time does not depend on the
/// number of one stream's holes.
std::optional<Window> find_window(const Heap& heap, BlockShape shape, const SearchScope& scope);

}  // namespace tidemark::detail
