#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>

#include "tidemark/events.hpp"
#include "tidemark/label.hpp"

namespace tidemark::detail {

/// Every offset and size in a heap is a multiple of this.
inline constexpr std::size_t grain = 512;

constexpr std::size_t round_down(std::size_t value, std::size_t power_of_two) { return value & ~(power_of_two - 1); }
constexpr std::size_t round_up(std::size_t value, std::size_t power_of_two) {
  return round_down(value + power_of_two - 1, power_of_two);
}

/// Numbers a Lane: a stream, or something else that queues work in order.
using LaneId = std::uint32_t;
inline constexpr LaneId no_lane = 0;

/// A point in a lane's work. Memory that carries a stamp may be in use until the lane has passed that point. Memory
/// stamped with no lane is clean.
struct Stamp {
  LaneId lane = no_lane;
  std::uint64_t epoch = 0;

  bool operator==(const Stamp&) const = default;
};

/// What a pool remembers of a live block. Placement only carries it.
struct Tenant {
  std::size_t requested = 0;
  Label label;
  std::source_location where;
  Stamp stream;  ///< where it was allocated
  ScopePath scope{};
  bool shared = false;  ///< whether further streams use it
};

/// A stretch of a heap's offsets. The pieces of a heap cover it without overlap. Whether a neighbour can merge is
/// decided from its first cache line.
struct alignas(64) Piece {
  enum class State : std::uint8_t {
    gap,      ///< no memory behind it
    free,     ///< ready for the lane in its stamp, or for any if it is clean
    live,     ///< handed out
    pending,  ///< given back, but not yet free
    spare,    ///< given back, and kept whole for another request of its size
    lent,     ///< its memory is part of a block that lies elsewhere
  };

  std::size_t offset = 0;
  std::size_t size = 0;
  Piece* before = nullptr;  ///< the neighbours by offset
  Piece* after = nullptr;
  Piece* left = nullptr;  ///< the children in a Treap; see also BlockTable and Spares
  Piece* right = nullptr;
  State state = State::gap;
  bool indexed = false;
  std::uint16_t bin = 0;   ///< where in a FreeIndex
  std::uint32_t rank = 0;  ///< its priority in a Treap, drawn when it was made
  Stamp stamp;             ///< free: its last use. Live: the lane that took it, at that time
  Tenant tenant;

  std::size_t end() const { return offset + size; }
  bool is_free() const { return state == State::free; }
  bool is_gap() const { return state == State::gap; }
};

/// What is asked of a heap.
struct Shape {
  std::size_t size = grain;
  std::size_t alignment = grain;

  /// A piece this large holds the shape wherever it starts.
  std::size_t padded_size() const { return size + alignment - grain; }
  bool fits(const Piece& piece) const { return round_up(piece.offset, alignment) + size <= piece.end(); }
};

}  // namespace tidemark::detail
