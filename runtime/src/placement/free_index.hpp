#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "placement/piece.hpp"
#include "placement/treap.hpp"

namespace tidemark::detail {

/// Free pieces in order of size and then offset, for exact best fit. Sizes must be below 2^48.
///
/// Each size up to 2 MiB has a bin of its own, and larger ones share bins that are 0.05% wide. Three levels of bitmaps
/// find the next bin that holds anything in constant time. A bin is a treap, usually of one piece, so that the fit is
/// exact and even thousands of equal holes cost only their logarithm.
class FreeIndex {
 public:
  std::size_t count() const { return count_; }

  void insert(Piece& piece) {
    const std::size_t bin = bin_of(piece.size);
    std::unique_ptr<Group>& group = groups_[bin / 64];
    if (!group) [[unlikely]] {
      group = std::make_unique<Group>();
    }
    group->bins[bin % 64].insert(piece);
    group->filled |= bit(bin);
    filled_groups_[bin / 4096] |= bit(bin / 64);
    filled_words_ |= bit(bin / 4096);
    ++count_;
  }

  void erase(Piece& piece) {
    const std::size_t bin = bin_of(piece.size);
    Group& group = *groups_[bin / 64];
    group.bins[bin % 64].erase(piece);
    // Multiplying by the conditions avoids three branches that no predictor could learn.
    group.filled ^= bit(bin) * group.bins[bin % 64].empty();
    filled_groups_[bin / 4096] ^= bit(bin / 64) * (group.filled == 0);
    filled_words_ ^= bit(bin / 4096) * (filled_groups_[bin / 4096] == 0);
    --count_;
  }

  /// The first piece of at least `size`, or null. Those of just that size are passed over if they lie below `offset`.
  Piece* best_fit(std::size_t size, std::size_t offset = 0) const {
    // Only the first bin can hold pieces that are all too small.
    for (std::size_t bin = first_filled(bin_of(size)); bin != no_bin; bin = first_filled(bin + 1)) {
      if (Piece* piece = at(bin).first(size, offset)) return piece;
    }
    return nullptr;
  }

  /// The size of the last piece, or 0.
  std::size_t largest() const {
    if (count_ == 0) return 0;
    const std::size_t word = highest(filled_words_);
    const std::size_t group = word * 64 + highest(filled_groups_[word]);
    return at(group * 64 + highest(groups_[group]->filled)).last().size;
  }

  /// The pieces of at least `size`, in no particular order.
  std::vector<Piece*> collect(std::size_t size) const {
    std::vector<Piece*> pieces;
    for (std::size_t bin = first_filled(bin_of(size)); bin != no_bin; bin = first_filled(bin + 1))
      at(bin).collect(pieces);
    std::erase_if(pieces, [&](const Piece* piece) { return piece->size < size; });
    return pieces;
  }

 private:
  /// 64 neighbouring bins, made when first needed.
  struct Group {
    std::uint64_t filled = 0;
    std::array<Treap, 64> bins;
  };

  static constexpr unsigned fine_bits = 11;  // 2,048 bins to each doubling
  static constexpr std::size_t words = 15;
  static constexpr std::size_t no_bin = words * 4096;

  static std::uint64_t bit(std::size_t position) { return std::uint64_t{1} << position % 64; }
  static std::uint64_t from(std::size_t position) { return ~std::uint64_t{0} << position % 64; }
  static std::uint64_t above(std::size_t position) { return from(position) << 1; }
  static std::size_t lowest(std::uint64_t bits) { return static_cast<std::size_t>(std::countr_zero(bits)); }
  static std::size_t highest(std::uint64_t bits) { return static_cast<std::size_t>(63 - std::countl_zero(bits)); }

  static std::size_t bin_of(std::size_t size) {
    const std::size_t grains = size / grain;
    const std::size_t shift = highest(grains | bit(fine_bits)) - fine_bits;
    return (shift << fine_bits) + (grains >> shift);
  }

  const Treap& at(std::size_t bin) const { return groups_[bin / 64]->bins[bin % 64]; }

  /// The first bin from `bin` on that holds anything, or no_bin.
  std::size_t first_filled(std::size_t bin) const {
    std::size_t group = bin / 64;
    if (const std::uint64_t bins = groups_[group] ? groups_[group]->filled & from(bin) : 0)
      return group * 64 + lowest(bins);

    std::size_t word = group / 64;
    std::uint64_t later_groups = filled_groups_[word] & above(group);
    if (later_groups == 0) {
      const std::uint64_t later_words = filled_words_ & above(word);
      if (later_words == 0) return no_bin;
      word = lowest(later_words);
      later_groups = filled_groups_[word];
    }
    group = word * 64 + lowest(later_groups);
    return group * 64 + lowest(groups_[group]->filled);
  }

  std::size_t count_ = 0;
  std::uint64_t filled_words_ = 0;
  std::array<std::uint64_t, words> filled_groups_{};
  std::array<std::unique_ptr<Group>, words * 64> groups_;
};

}  // namespace tidemark::detail
