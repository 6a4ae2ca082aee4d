#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "tidemark/units.hpp"

#include "placement/heap.hpp"

namespace tidemark::detail {

/// Keeps freed small blocks whole, in a stack for each size. Programs ask for the same few sizes over and over, and a
/// hit here needs no search, split or merge. The heap's lock guards it.
///
/// The blocks count as cached. They lie between holes that would otherwise merge, so they are all returned to the heap
/// when there are too many, before the heap gives up pages, and before its last block would reach into a further page.
/// That last rule applies whether or not the page is mapped already, so that placement does not depend on how far the
/// heap once grew, and a program that repeats itself does not grow it again.
class SizeClassCache {
 public:
  static constexpr std::size_t largest = 64_KiB;
  static constexpr std::size_t most_bytes = 2_MiB;

  SizeClassCache(Heap& heap, std::size_t page_size) : heap_{heap}, page_{page_size} {}

  std::size_t bytes() const { return bytes_; }

  /// A live block: one of these, or else from the heap. Null if that has no room as it is.
  Span* take(BlockShape shape) {
    if (shape.alignment == min_alignment && shape.size <= largest && top(shape.size) != nullptr) {
      bytes_ -= shape.size;
      return heap_.occupy(*std::exchange(top(shape.size), top(shape.size)->right));
    }
    Span* block = heap_.take(shape, no_timeline);
    if (block != nullptr && opens_page(*block) && bytes_ != 0 && heap_.is_last(*block)) [[unlikely]] {
      return take_after_release(shape, *block);
    }
    return block;
  }

  /// `block` is pending, and no larger than `largest`.
  void keep(Span& block) {
    if (bytes_ + block.size > most_bytes) [[unlikely]] {
      release();
    }
    bytes_ += block.size;
    block.state = Span::State::kept;
    block.right = std::exchange(top(block.size), &block);
  }

  /// Returns all the blocks to the heap.
  void release() {
    if (bytes_ != 0) release_each();
  }

 private:
  bool opens_page(const Span& block) const { return ((block.offset - 1) ^ (block.end() - 1)) >= page_; }

  [[gnu::noinline]] Span* take_after_release(BlockShape shape, const Span& first_try) {
    heap_.release(*heap_.retire(first_try.offset), SyncPoint{});
    release_each();
    return heap_.take(shape, no_timeline);
  }

  [[gnu::noinline]] void release_each() {
    for (Span*& block : tops_) {
      while (block != nullptr) heap_.release(*std::exchange(block, block->right), SyncPoint{});
    }
    bytes_ = 0;
  }

  Span*& top(std::size_t size) { return tops_[size / min_alignment - 1]; }

  Heap& heap_;
  std::size_t page_;
  std::size_t bytes_ = 0;
  std::array<Span*, largest / min_alignment> tops_{};  // by size; the rest hang from `right`
};

}  // namespace tidemark::detail
