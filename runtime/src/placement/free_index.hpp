#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "placement/piece.hpp"

namespace tidemark::detail {

/// Free pieces in order of size and then offset, for exact best fit. It links the pieces but does not own them, and a
/// piece's size and offset may not change while it is here.
///
/// Sizes fall into bins about 3% wide, which two levels of bitmaps search in constant time. A bin is a treap, usually
/// of one piece, so that the fit is exact and thousands of equal holes cost only their logarithm.
class FreeIndex {
 public:
  /// No piece or request may be this large.
  static constexpr std::size_t size_bound = std::size_t{1} << 48;

  static bool precedes(const Piece& a, const Piece& b) {
    return a.size != b.size ? a.size < b.size : a.offset < b.offset;
  }

  std::size_t count() const { return count_; }

  void insert(Piece& piece) {
    const std::size_t bin = bin_of(piece.size);
    Piece** link = &roots_[bin];
    while (*link != nullptr && (*link)->priority > piece.priority) link = toward(piece, **link);

    // What hung here is split around the new piece.
    Piece** smaller = &piece.left;
    Piece** larger = &piece.right;
    for (Piece* rest = *link; rest != nullptr;) {
      Piece**& side = precedes(*rest, piece) ? smaller : larger;
      *side = rest;
      side = toward(piece, *rest);
      rest = *side;
    }
    *smaller = *larger = nullptr;
    *link = &piece;

    filled_bins_[bin / 64] |= bit(bin % 64);
    filled_words_ |= bit(bin / 64);
    ++count_;
  }

  void erase(Piece& piece) {
    const std::size_t bin = bin_of(piece.size);
    Piece** link = &roots_[bin];
    while (*link != &piece) link = toward(piece, **link);

    // Its two subtrees are zipped together in its place.
    Piece* smaller = piece.left;
    Piece* larger = piece.right;
    while (smaller != nullptr && larger != nullptr) {
      Piece*& top = smaller->priority > larger->priority ? smaller : larger;
      *link = top;
      link = toward(piece, *top);
      top = *link;
    }
    *link = smaller != nullptr ? smaller : larger;

    if (roots_[bin] == nullptr && (filled_bins_[bin / 64] &= ~bit(bin % 64)) == 0) filled_words_ &= ~bit(bin / 64);
    --count_;
  }

  /// The first piece of at least `size`, or null.
  Piece* best_fit(std::size_t size) const {
    const std::size_t bin = bin_of(size);
    Piece* best = nullptr;
    for (Piece* node = roots_[bin]; node != nullptr;) {
      if (node->size >= size) best = node;
      node = node->size >= size ? node->left : node->right;
    }
    if (best != nullptr) return best;

    best = roots_[next_filled(bin)];
    while (best != nullptr && best->left != nullptr) best = best->left;
    return best;
  }

  /// The size of the last piece, or 0.
  std::size_t largest() const {
    if (count_ == 0) return 0;
    const std::size_t word = highest(filled_words_);
    const Piece* node = roots_[word * 64 + highest(filled_bins_[word])];
    while (node->right != nullptr) node = node->right;
    return node->size;
  }

  /// Appends the pieces of at least `size`, in no particular order.
  void collect(std::size_t size, std::vector<Piece*>& out) const {
    const auto first = static_cast<std::ptrdiff_t>(out.size());
    for (std::size_t bin = bin_of(size); bin != no_bin; bin = next_filled(bin)) {
      if (roots_[bin] != nullptr) out.push_back(roots_[bin]);
    }
    for (auto next = static_cast<std::size_t>(first); next < out.size(); ++next) {
      for (Piece* child : {out[next]->left, out[next]->right}) {
        if (child != nullptr) out.push_back(child);
      }
    }
    out.erase(std::remove_if(out.begin() + first, out.end(), [&](const Piece* piece) { return piece->size < size; }),
              out.end());
  }

 private:
  static constexpr unsigned fine_bits = 5;  // 32 bins to each doubling
  static constexpr std::size_t words = 18;
  static constexpr std::size_t no_bin = words * 64 - 1;  // beyond size_bound, so always empty

  static std::uint64_t bit(std::size_t position) { return std::uint64_t{1} << position; }
  static std::uint64_t above(std::size_t position) { return ~std::uint64_t{1} << position; }
  static std::size_t lowest(std::uint64_t bits) { return static_cast<std::size_t>(std::countr_zero(bits)); }
  static std::size_t highest(std::uint64_t bits) { return static_cast<std::size_t>(63 - std::countl_zero(bits)); }

  static std::size_t bin_of(std::size_t size) {
    const std::size_t grains = size / grain;
    const std::size_t shift = highest(grains | bit(fine_bits)) - fine_bits;
    return (shift << fine_bits) + (grains >> shift);
  }

  /// The child of `node` on the side where `piece` belongs.
  static Piece** toward(const Piece& piece, Piece& node) { return precedes(piece, node) ? &node.left : &node.right; }

  std::size_t next_filled(std::size_t bin) const {
    const std::size_t word = bin / 64;
    if (const std::uint64_t bins = filled_bins_[word] & above(bin % 64)) return word * 64 + lowest(bins);
    const std::uint64_t later = filled_words_ & above(word);
    return later == 0 ? no_bin : lowest(later) * 64 + lowest(filled_bins_[lowest(later)]);
  }

  std::size_t count_ = 0;
  std::uint64_t filled_words_ = 0;
  std::array<std::uint64_t, words> filled_bins_{};
  std::array<Piece*, words * 64> roots_{};
};

}  // namespace tidemark::detail
