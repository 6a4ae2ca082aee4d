#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "tidemark/pool_figures.hpp"
#include "tidemark/torch/block_sizes.hpp"
#include "tidemark/torch/layouts.hpp"

namespace tidemark::pytorch {

/// Adds up what PyTorch's own allocator holds on one device, from its trace. Not thread-safe.
class NativeUsage {
 public:
  /// Returns whether the totals may have changed.
  bool follow(const frameworks::torch_abi::TraceEntry& entry);
  const detail::OutsideMemory& totals() const { return totals_; }

 private:
  detail::OutsideMemory totals_;
  frameworks::BlockSizes sizes_;
  std::unordered_map<std::uintptr_t, std::size_t> live_;  // each block's size
};

}  // namespace tidemark::pytorch
