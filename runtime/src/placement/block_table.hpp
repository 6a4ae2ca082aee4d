#pragma once

#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "placement/span.hpp"

namespace tidemark::detail {

/// Live blocks by offset. It chains them through `left`, which only free spans need otherwise, so entering one is two
/// stores. Young blocks, the likeliest to be freed, are first in their chains.
class BlockTable {
 public:
  std::size_t count() const { return count_; }

  void insert(Span& block) {
    if (++count_ > crowded_) [[unlikely]] {
      grow();
    }
    link(block);
  }

  /// Null if there is none.
  Span* find(std::size_t offset) const {
    Span* block = chains_[chain_of(offset)];
    while (block != nullptr && block->offset != offset) block = block->left;
    return block;
  }

  /// The same, and takes it out.
  Span* extract(std::size_t offset) {
    for (Span** link = &chains_[chain_of(offset)]; *link != nullptr; link = &(*link)->left) {
      if ((*link)->offset != offset) continue;
      --count_;
      return std::exchange(*link, (*link)->left);
    }
    return nullptr;
  }

 private:
  /// The top bits of its units of min_alignment times the golden ratio, which spreads regular strides evenly.
  std::size_t chain_of(std::size_t offset) const { return offset * (0x9e3779b97f4a7c15 / min_alignment) >> shift_; }
  void link(Span& block) { block.left = std::exchange(chains_[chain_of(block.offset)], &block); }

  [[gnu::noinline]] void grow() {
    const std::vector<Span*> old = std::exchange(chains_, std::vector<Span*>(2 * chains_.size()));
    --shift_;
    crowded_ *= 2;
    for (Span* block : old) {
      while (block != nullptr) link(*std::exchange(block, block->left));
    }
  }

  std::vector<Span*> chains_ = std::vector<Span*>(16);
  int shift_ = 64 - std::countr_zero(chains_.size());
  std::size_t crowded_ = chains_.size() / 4;
  std::size_t count_ = 0;
};

}  // namespace tidemark::detail
