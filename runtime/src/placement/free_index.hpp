#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "placement/span.hpp"
#include "placement/treap.hpp"

namespace tidemark::detail {

/// Free spans in order of size and then offset, for exact best fit. Sizes must be below 2^48.
///
/// Each doubling of the size has 64 bins, so that every size up to 64 KiB has one of its own, and two levels of bitmaps
/// find the next bin that holds anything in constant time. A bin is a treap, usually of one span, so that the fit is
/// exact and even thousands of like holes cost only their logarithm.
class FreeIndex {
 public:
  std::size_t count() const { return count_; }

  void insert(Span& span) {
    const std::size_t bin = bin_of(span.size);
    span.bin = static_cast<std::uint16_t>(bin);
    ++count_;
    if (!bins_[bin].insert(span)) return;
    filled_bins_[bin / 64] |= bit(bin);
    filled_doublings_ |= bit(bin / 64);
  }

  void erase(Span& span) {
    const std::size_t bin = span.bin;
    --count_;
    if (!bins_[bin].erase(span)) return;
    filled_bins_[bin / 64] ^= bit(bin);
    // Shifting the condition into place avoids a branch that no predictor could learn.
    filled_doublings_ ^= std::uint64_t{filled_bins_[bin / 64] == 0} << bin / 64;
  }

  /// The first span of at least `size`, or null. Those of just that size are passed over if they lie below `offset`.
  Span* best_fit(std::size_t size, std::size_t offset = 0) const {
    // Only the first bin can hold spans that are too small.
    const std::size_t bin = bin_of(size);
    if (Span* span = bins_[bin].first(size, offset)) return span;
    const std::size_t next = filled_after(bin);
    return next != no_bin ? &bins_[next].first() : nullptr;
  }

  /// The size of the last span, or 0.
  std::size_t largest() const {
    if (count_ == 0) return 0;
    const std::size_t doubling = highest(filled_doublings_);
    return bins_[doubling * 64 + highest(filled_bins_[doubling])].last().size;
  }

  /// The spans of at least `size`, in no particular order.
  std::vector<Span*> collect(std::size_t size) const {
    std::vector<Span*> spans;
    for (std::size_t bin = bin_of(std::max(size, min_alignment)); bin != no_bin; bin = filled_after(bin)) {
      bins_[bin].collect(spans);
    }
    std::erase_if(spans, [&](const Span* span) { return span->size < size; });
    return spans;
  }

 private:
  static constexpr std::size_t doublings = 48 - std::countr_zero(min_alignment);
  static constexpr std::size_t no_bin = doublings * 64;

  static std::uint64_t bit(std::size_t position) { return std::uint64_t{1} << position % 64; }
  static std::uint64_t above(std::size_t position) { return ~std::uint64_t{1} << position % 64; }
  static std::size_t lowest(std::uint64_t bits) { return static_cast<unsigned>(std::countr_zero(bits)); }
  static std::size_t highest(std::uint64_t bits) { return static_cast<unsigned>(63 - std::countl_zero(bits)); }

  /// A double starts with the number of the doubling, and the next six bits divide that into 64.
  static constexpr std::size_t leading_bits(std::size_t size) {
    return std::bit_cast<std::uint64_t>(static_cast<double>(static_cast<std::int64_t>(size))) >> 46;
  }
  static std::size_t bin_of(std::size_t size) { return leading_bits(size) - leading_bits(min_alignment); }

  /// The first bin after `bin` that holds anything, or no_bin.
  std::size_t filled_after(std::size_t bin) const {
    std::size_t doubling = bin / 64;
    std::uint64_t bins = filled_bins_[doubling] & above(bin);
    if (bins == 0) {
      const std::uint64_t later = filled_doublings_ & above(doubling);
      if (later == 0) return no_bin;
      doubling = lowest(later);
      bins = filled_bins_[doubling];
    }
    return doubling * 64 + lowest(bins);
  }

  std::size_t count_ = 0;
  std::uint64_t filled_doublings_ = 0;
  std::array<std::uint64_t, doublings> filled_bins_{};
  std::array<Treap, no_bin> bins_;
};

}  // namespace tidemark::detail
