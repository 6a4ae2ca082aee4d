#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "placement/heap.hpp"

namespace tidemark::detail {

/// A place for a block that may span several free spans and gaps.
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
  /// The size of the pages that can fill gaps. If it is 0, gaps are out of scope.
  std::size_t page_size = 0;
  Effort effort = Effort::thorough;
};

/// The window that lacks the least memory; of those, the one in the tightest stretch, and then the lowest.
///
/// It looks only where spans of different kinds meet, so one stream's holes cost nothing, however many they are.
std::optional<Window> find_window(const Heap& heap, BlockShape shape, const SearchScope& scope);

}  // namespace tidemark::detail
