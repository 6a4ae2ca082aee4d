#pragma once

#include <cstddef>
#include <vector>

#include "placement/piece.hpp"

namespace tidemark::detail {

/// The order of best fit.
inline bool precedes(const Piece& a, const Piece& b) {
  return a.size != b.size ? a.size < b.size : a.offset < b.offset;
}

/// A search tree of pieces in the order of best fit, balanced by their random ranks. It
/// links the pieces but does not own them, and a piece's size and offset may not change while it is here.
class Treap {
 public:
  /// Returns whether it is the only piece.
  bool insert(Piece& piece) {
    if (root_ == nullptr) {
      piece.left = piece.right = nullptr;
      root_ = &piece;
      return true;
    }
    Piece** link = &root_;
    while (*link != nullptr && outranks(**link, piece)) link = toward(piece, **link);

    // What hung here is split around the new piece.
    Piece** smaller = &piece.left;
    Piece** larger = &piece.right;
    for (Piece* rest = *link; rest != nullptr;) {
      if (precedes(*rest, piece)) {
        *smaller = rest;
        smaller = &rest->right;
        rest = rest->right;
      } else {
        *larger = rest;
        larger = &rest->left;
        rest = rest->left;
      }
    }
    *smaller = *larger = nullptr;
    *link = &piece;
    return false;
  }

  /// Returns whether it was the only piece.
  bool erase(Piece& piece) {
    if (root_ == &piece && piece.left == piece.right) {
      root_ = nullptr;
      return true;
    }
    Piece** link = &root_;
    while (*link != &piece) link = toward(piece, **link);

    // Its two subtrees are zipped together in its place.
    Piece* smaller = piece.left;
    Piece* larger = piece.right;
    while (smaller != nullptr && larger != nullptr) {
      if (outranks(*smaller, *larger)) {
        *link = smaller;
        link = &smaller->right;
        smaller = smaller->right;
      } else {
        *link = larger;
        link = &larger->left;
        larger = larger->left;
      }
    }
    *link = smaller != nullptr ? smaller : larger;
    return false;
  }

  /// The first piece that is larger than `size`, or as large and at `offset` or above. Null if there is none.
  Piece* first(std::size_t size, std::size_t offset) const {
    Piece* best = nullptr;
    for (Piece* node = root_; node != nullptr;) {
      const bool fits = node->size != size ? node->size > size : node->offset >= offset;
      if (fits) best = node;
      node = fits ? node->left : node->right;
    }
    return best;
  }

  /// For these two it may not be empty.
  Piece& first() const {
    Piece* node = root_;
    while (node->left != nullptr) node = node->left;
    return *node;
  }
  const Piece& last() const {
    const Piece* node = root_;
    while (node->right != nullptr) node = node->right;
    return *node;
  }

  /// Appends every piece, parents before their children.
  void collect(std::vector<Piece*>& out) const {
    if (root_ == nullptr) return;
    out.push_back(root_);
    for (std::size_t next = out.size() - 1; next < out.size(); ++next) {
      for (Piece* child : {out[next]->left, out[next]->right}) {
        if (child != nullptr) out.push_back(child);
      }
    }
  }

 private:
  static bool outranks(const Piece& a, const Piece& b) { return a.rank > b.rank; }
  /// The child of `node` on the side where `piece` belongs.
  static Piece** toward(const Piece& piece, Piece& node) { return precedes(piece, node) ? &node.left : &node.right; }

  Piece* root_ = nullptr;
};

}  // namespace tidemark::detail
