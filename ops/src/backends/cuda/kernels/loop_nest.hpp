#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

// How a kernel finds its elements. nvcc reads this too, so it includes little.
namespace tidemark::ops {

using Index = std::int64_t;

/// The most bytes that a thread can load or store at once.
inline constexpr Index widest_access = 16;
/// The least that memory reads or writes at once.
inline constexpr Index sector_bytes = 32;
/// Of the cache, and across all the banks of shared memory.
inline constexpr Index line_bytes = 128;
inline constexpr int bank_bytes = 4;
inline constexpr int warp_threads = 32;
inline constexpr int block_threads = 256;

constexpr Index divide_up(Index dividend, Index divisor) { return (dividend + divisor - 1) / divisor; }

/// Divides by multiplying, as a GPU has no instruction for it. Exact for every Index that is not negative.
class Divisor {
 public:
  constexpr Divisor() = default;
  /// `value` is positive.
  constexpr explicit Divisor(Index value)
      : value_{value}, shift_{static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value - 1)))} {
    const auto divisor = static_cast<std::uint64_t>(value);
    multiplier_ = static_cast<std::uint64_t>((((__uint128_t{1} << shift_) - divisor) << 64) / divisor) + 1;
    narrow_multiplier_ = static_cast<std::uint32_t>((multiplier_ - 1) >> 32) + 1;
  }

  constexpr Index value() const { return value_; }
  constexpr Index quotient(Index dividend) const {
    const auto bits = static_cast<std::uint64_t>(dividend);
    return static_cast<Index>((static_cast<std::uint64_t>(__uint128_t{bits} * multiplier_ >> 64) + bits) >> shift_);
  }
  /// In a quarter of the instructions, if the divisor fits 32 bits too.
  constexpr std::int32_t quotient(std::int32_t dividend) const {
    const auto bits = static_cast<std::uint32_t>(dividend);
    const auto high = static_cast<std::uint32_t>(std::uint64_t{bits} * narrow_multiplier_ >> 32);
    return static_cast<std::int32_t>((high + bits) >> shift_);
  }

 private:
  Index value_ = 1;
  std::uint64_t multiplier_ = 1;
  std::uint32_t narrow_multiplier_ = 1;
  int shift_ = 0;
};

/// Nested loops over `count` arrays at once, in the form that a kernel takes. The innermost is the first.
template <std::size_t count>
struct LoopNest {
  using Offsets = std::array<Index, count>;

  struct Loop {
    Divisor extent;
    Offsets strides{};
  };

  /// Puts a loop around those that it has.
  constexpr void enclose(Index extent, const Offsets& strides) {
    loops[depth++] = {Divisor{extent}, strides};
    size *= extent;
    narrow = narrow && size <= INT32_MAX;
    Index longest = 0;
    for (const Index stride : strides) longest = std::max({longest, stride, -stride});
    narrow = narrow && longest <= INT32_MAX && longest * (extent - 1) <= INT32_MAX - reach;
    if (narrow) reach += static_cast<std::int32_t>(longest * (extent - 1));
  }

  std::array<Loop, 8> loops{};
  unsigned depth = 0;
  bool narrow = true;      ///< whether its size and offsets fit 32 bits
  std::int32_t reach = 0;  ///< if so, a bound on the offsets
  Index size = 1;
};

}  // namespace tidemark::ops
