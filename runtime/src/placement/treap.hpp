#pragma once

#include <cstddef>
#include <vector>

#include "placement/span.hpp"

namespace tidemark::detail {

/// The order of best fit.
inline bool precedes(const Span& a, const Span& b) { return a.size != b.size ? a.size < b.size : a.offset < b.offset; }

/// A search tree of spans in the order of best fit, balanced by their random ranks. It
/// links the spans but does not own them, and a span's size and offset may not change while it is here.
class Treap {
 public:
  /// Returns whether it is the only span.
  bool insert(Span& span) {
    if (root_ == nullptr) {
      span.left = span.right = nullptr;
      root_ = &span;
      return true;
    }
    Span** link = &root_;
    while (*link != nullptr && outranks(**link, span)) link = toward(span, **link);

    // What hung here is split around the new span.
    Span** smaller = &span.left;
    Span** larger = &span.right;
    for (Span* rest = *link; rest != nullptr;) {
      if (precedes(*rest, span)) {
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
    *link = &span;
    return false;
  }

  /// Returns whether it was the only span.
  bool erase(Span& span) {
    if (root_ == &span && span.left == span.right) {
      root_ = nullptr;
      return true;
    }
    Span** link = &root_;
    while (*link != &span) link = toward(span, **link);

    // Its two subtrees are zipped together in its place.
    Span* smaller = span.left;
    Span* larger = span.right;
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

  /// The first span that is larger than `size`, or as large and at `offset` or above. Null if there is none.
  Span* first(std::size_t size, std::size_t offset) const {
    Span* best = nullptr;
    for (Span* node = root_; node != nullptr;) {
      const bool fits = node->size != size ? node->size > size : node->offset >= offset;
      if (fits) best = node;
      node = fits ? node->left : node->right;
    }
    return best;
  }

  /// For these two it may not be empty.
  Span& first() const {
    Span* node = root_;
    while (node->left != nullptr) node = node->left;
    return *node;
  }
  const Span& last() const {
    const Span* node = root_;
    while (node->right != nullptr) node = node->right;
    return *node;
  }

  /// Appends every span, parents before their children.
  void collect(std::vector<Span*>& out) const {
    if (root_ == nullptr) return;
    out.push_back(root_);
    for (std::size_t next = out.size() - 1; next < out.size(); ++next) {
      for (Span* child : {out[next]->left, out[next]->right}) {
        if (child != nullptr) out.push_back(child);
      }
    }
  }

 private:
  static bool outranks(const Span& a, const Span& b) { return a.rank > b.rank; }
  /// The child of `node` on the side where `span` belongs.
  static Span** toward(const Span& span, Span& node) { return precedes(span, node) ? &node.left : &node.right; }

  Span* root_ = nullptr;
};

}  // namespace tidemark::detail
