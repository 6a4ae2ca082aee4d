#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "frameworks/cache_heap.hpp"

namespace tidemark::frameworks {

/// A framework's pool of which only totals can be read. Each owner's memory is a stack of synthetic blocks: growth
/// pushes one, and shrinking pops them. What is old stays old, so a leak looks as it does in any other heap. Memory
/// that has been replaced is popped and pushed again, so a loop that does not grow is seen to be at work.
///
/// One thread at a time may use it.
class SampledCache {
 public:
  /// What one stack of the program's has allocated, of all that is in use.
  struct Share {
    Provenance owner{};
    std::size_t bytes = 0;
    std::size_t new_bytes = 0;  ///< the part that it has allocated since the last reading
  };

  struct Reading {
    std::size_t in_use = 0;
    std::size_t peak_in_use = 0;
    std::size_t reserved = 0;
    /// Each owner at most once. If they exceed `in_use`, as views of one buffer do, the last ones are cut.
    std::span<const Share> shares;
  };

  explicit SampledCache(const events::HeapInfo& info) : heap_{info} {}

  /// Growth that is in no share is put down to `moment`. So is a new peak since the last reading, which appears as a
  /// block that is freed at once.
  void update(const Reading& reading, Provenance moment);

  CacheHeap& heap() noexcept { return heap_; }

 private:
  struct Stack {
    Label label;
    std::vector<events::Block> blocks;
    std::size_t bytes = 0;
  };

  void shrink(Stack& stack, std::size_t bytes);
  void grow(Stack& stack, std::size_t bytes, Provenance owner);
  void push(Stack& stack, std::size_t bytes, Provenance owner);
  events::Block pop(Stack& stack);
  /// Maps as much idle memory as makes up the reserved total.
  void balance();

  std::map<Provenance, Stack> by_owner_;
  Stack unowned_{.label = "(in no array)"};
  std::size_t live_ = 0;
  std::size_t peak_ = 0;
  std::size_t reserved_ = 0;
  std::size_t idle_ = 0;
  std::uintptr_t next_offset_ = 0;
  CacheHeap heap_;
};

}  // namespace tidemark::frameworks
