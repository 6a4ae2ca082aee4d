#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "placement/piece.hpp"

namespace tidemark::detail {

/// Live blocks by offset. It chains them through `left`, which only free pieces need otherwise, so entering one is two
/// stores. Young blocks, the likeliest to be freed, are first in their chains.
class BlockTable {
 public:
  std::size_t count() const { return count_; }

  void insert(Piece& block) {
    if (++count_ > mask_ / 4) [[unlikely]] {
      grow();
    }
    link(block);
  }

  /// Null if there is none.
  Piece* find(std::size_t offset) const {
    Piece* block = chains_[hash_offset(offset) & mask_];
    while (block != nullptr && block->offset != offset) block = block->left;
    return block;
  }

  /// The same, and takes it out.
  Piece* extract(std::size_t offset) {
    for (Piece** link = &chains_[hash_offset(offset) & mask_]; *link != nullptr; link = &(*link)->left) {
      if ((*link)->offset != offset) continue;
      --count_;
      return std::exchange(*link, (*link)->left);
    }
    return nullptr;
  }

 private:
  void link(Piece& block) { block.left = std::exchange(chains_[hash_offset(block.offset) & mask_], &block); }

  [[gnu::noinline]] void grow() {
    const std::vector<Piece*> old = std::exchange(chains_, std::vector<Piece*>(2 * chains_.size()));
    mask_ = chains_.size() - 1;
    for (Piece* block : old) {
      while (block != nullptr) link(*std::exchange(block, block->left));
    }
  }

  std::vector<Piece*> chains_ = std::vector<Piece*>(16);
  std::size_t mask_ = chains_.size() - 1;
  std::size_t count_ = 0;
};

}  // namespace tidemark::detail
