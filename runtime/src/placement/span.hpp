#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>

#include "tidemark/events.hpp"
#include "tidemark/label.hpp"
#include "tidemark/residency.hpp"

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

/// A position in the work of a stream (see StreamTimeline). Freed memory carries the sync point of its last use, and
/// may be in use on the device until the timeline has passed it. Memory whose sync point has no timeline is *clean*: no
/// queued work touches it, so any stream may take it and its pages may be unmapped.
struct SyncPoint {
  TimelineId timeline = no_timeline;
  std::uint64_t epoch = 0;

  bool operator==(const SyncPoint&) const = default;
};

/// What has been said of a block since it was allocated.
struct BlockMarks {
  bool shared : 1 = false;     ///< whether use_on has named another stream
  bool displaced : 1 = false;  ///< whether it has had a special page (see PageUse), which must not be reused
  bool asleep : 1 = false;     ///< whether it has such a page that is not mapped
  bool parked : 1 = false;     ///< whether a sleep has left it in host pages, where it stays until it is woken
  bool sleepless : 1 = false;  ///< whether the runtime itself may use it at any time
  Advice advice = Advice::none;

  /// Whether its stream may not reuse it as soon as it is freed.
  bool delay_reuse() const { return shared || displaced; }
};

/// What a pool records about a live block. The heap stores it and never reads it.
struct AllocationInfo {
  std::size_t requested = 0;
  Label label;
  std::source_location where;
  SyncPoint stream;  ///< where it was allocated
  ScopePath scope{};
  Provenance provenance{};
  std::uint32_t birth = 0;  ///< see BlockCounters::clock; it means nothing for a small block
  BlockMarks marks;
};

/// A contiguous range of a heap's offsets, all in one state. A heap's spans cover it without overlap. A live span is a
/// *block*, a free one a *hole*. The fields that decide whether two neighbours merge are in the first cache line.
struct alignas(64) Span {
  enum class State : std::uint8_t {
    gap,      ///< addresses with no memory mapped
    free,     ///< usable by its sync point's timeline, or by any if it is clean
    live,     ///< handed out
    pending,  ///< freed, but still in use by another stream or a graph
    kept,     ///< freed, and kept whole in a SizeClassCache
    lent,     ///< its pages are part of a stitched block, at another address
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
  SyncPoint sync_point;    ///< if free, its last use; if live, when and by which timeline it was taken
  AllocationInfo info;

  std::size_t end() const { return offset + size; }
  bool is_free() const { return state == State::free; }
  bool is_gap() const { return state == State::gap; }
};

/// The size and alignment of a request.
struct BlockShape {
  std::size_t size = min_alignment;
  std::size_t alignment = min_alignment;

  /// A span this large holds the shape wherever it starts.
  std::size_t padded_size() const { return size + alignment - min_alignment; }
  bool fits(const Span& span) const { return round_up(span.offset, alignment) + size <= span.end(); }
};

}  // namespace tidemark::detail
