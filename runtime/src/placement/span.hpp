#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>

#include "tidemark/events.hpp"
#include "tidemark/label.hpp"

namespace tidemark::detail {

/// Every offset and size in a heap is a multiple of this.
inline constexpr std::size_t min_alignment = 512;

constexpr std::size_t round_down(std::size_t value, std::size_t power_of_two) { return value & ~(power_of_two - 1); }
constexpr std::size_t round_up(std::size_t value, std::size_t power_of_two) {
  return round_down(value + power_of_two - 1, power_of_two);
}

/// Numbers a StreamTimeline: a stream, or something else that queues work in order.
using TimelineId = std::uint32_t;
inline constexpr TimelineId no_timeline = 0;

/// A point in a timeline's work. Memory that carries a sync point may be in use until the timeline has passed that
/// point. Memory marked with no timeline is clean.
struct SyncPoint {
  TimelineId timeline = no_timeline;
  std::uint64_t epoch = 0;

  bool operator==(const SyncPoint&) const = default;
};

/// What a pool remembers of a live block. Placement only carries it.
struct AllocationInfo {
  std::size_t requested = 0;
  Label label;
  std::source_location where;
  SyncPoint stream;  ///< where it was allocated
  ScopePath scope{};
  bool shared = false;  ///< whether further streams use it
};

/// A stretch of a heap's offsets. The spans of a heap cover it without overlap. Whether a neighbour can merge is
/// decided from its first cache line.
struct alignas(64) Span {
  enum class State : std::uint8_t {
    gap,      ///< no memory behind it
    free,     ///< ready for the timeline in its sync point, or for any if it is clean
    live,     ///< handed out
    pending,  ///< given back, but not yet free
    kept,     ///< given back, and kept whole for another request of its size
    lent,     ///< its memory is part of a block that lies elsewhere
  };

  std::size_t offset = 0;
  std::size_t size = 0;
  Span* before = nullptr;  ///< the neighbours by offset
  Span* after = nullptr;
  Span* left = nullptr;  ///< the children in a Treap; see also BlockTable and SizeClassCache
  Span* right = nullptr;
  State state = State::gap;
  bool indexed = false;
  std::uint16_t bin = 0;   ///< where in a FreeIndex
  std::uint32_t rank = 0;  ///< its priority in a Treap, drawn when it was made
  SyncPoint sync_point;    ///< free: its last use. Live: the timeline that took it, at that time
  AllocationInfo info;

  std::size_t end() const { return offset + size; }
  bool is_free() const { return state == State::free; }
  bool is_gap() const { return state == State::gap; }
};

/// What is asked of a heap.
struct BlockShape {
  std::size_t size = min_alignment;
  std::size_t alignment = min_alignment;

  /// A span this large holds the shape wherever it starts.
  std::size_t padded_size() const { return size + alignment - min_alignment; }
  bool fits(const Span& span) const { return round_up(span.offset, alignment) + size <= span.end(); }
};

}  // namespace tidemark::detail
