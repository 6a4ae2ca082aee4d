#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "tidemark/units.hpp"

#include "placement/heap.hpp"

namespace tidemark::detail {

/// Small blocks that have been freed and are kept whole, the latest of each size on top. Programs ask for the same few
/// sizes over and over, and this spares them the search, the split and the merge.
///
/// The blocks count as cached. They stand between holes that would otherwise merge, so all go back to their heap before
/// it grows or gives up pages, and whenever there are too many. The heap's lock guards them.
class Spares {
 public:
  static constexpr std::size_t largest = 64_KiB;
  static constexpr std::size_t most_bytes = 2_MiB;

  explicit Spares(Heap& heap) : heap_{heap} {}

  std::size_t bytes() const { return bytes_; }

  /// A live block of just that size, or null.
  Piece* take(std::size_t size) {
    if (size > largest || top(size) == nullptr) return nullptr;
    bytes_ -= size;
    return heap_.occupy(*std::exchange(top(size), top(size)->right));
  }

  /// `block` is pending, and no larger than `largest`.
  void keep(Piece& block) {
    if (bytes_ + block.size > most_bytes) [[unlikely]] {
      release();
    }
    bytes_ += block.size;
    block.state = Piece::State::spare;
    block.right = std::exchange(top(block.size), &block);
  }

  /// Makes holes of them all.
  void release() {
    if (bytes_ != 0) release_each();
  }

 private:
  [[gnu::noinline]] void release_each() {
    for (Piece*& block : tops_) {
      while (block != nullptr) heap_.release(*std::exchange(block, block->right), Stamp{});
    }
    bytes_ = 0;
  }

  Piece*& top(std::size_t size) { return tops_[size / grain - 1]; }

  Heap& heap_;
  std::size_t bytes_ = 0;
  std::array<Piece*, largest / grain> tops_{};  // by size; the rest hang from `right`
};

}  // namespace tidemark::detail
