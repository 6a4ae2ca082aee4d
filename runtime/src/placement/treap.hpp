#pragma once

#include <cstddef>
#include <vector>

#include "placement/piece.hpp"

namespace tidemark::detail {

/// The order of best fit.
inline bool precedes(const Piece& a, const Piece& b) {
  return a.size != b.size ? a.size < b.size : a.offset < b.offset;
}

/// A search tree of pieces in the order of best fit, balanced by giving each a hash of its offset as its priority. It
/// links the pieces but does not own them, and a piece's size and offset may not change while it is here.
class Treap {
 public:
  bool empty() const { return root_ == nullptr; }

  void insert(Piece& piece) {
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
  }

  void erase(Piece& piece) {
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

  /// It may not be empty.
  const Piece& last() const {
    const Piece* node = root_;
    while (node->right != nullptr) node = node->right;
    return *node;
  }

  /// Appends every piece, parents before their children.
  void collect(std::vector<Piece*>& out) const {
    if (empty()) return;
    out.push_back(root_);
    for (std::size_t next = out.size() - 1; next < out.size(); ++next) {
      for (Piece* child : {out[next]->left, out[next]->right}) {
        if (child != nullptr) out.push_back(child);
      }
    }
  }

 private:
  static bool outranks(const Piece& a, const Piece& b) { return hash_offset(a.offset) > hash_offset(b.offset); }
  /// The child of `node` on the side where `piece` belongs.
  static Piece** toward(const Piece& piece, Piece& node) { return precedes(piece, node) ? &node.left : &node.right; }

  Piece* root_ = nullptr;
};

}  // namespace tidemark::detail
