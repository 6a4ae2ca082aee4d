#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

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
  /// What a pool has reserved that no live block occupies.
  std::size_t unused_in(frameworks::torch_abi::PoolId pool) const;

 private:
  void count_unused(frameworks::torch_abi::PoolId pool, std::size_t added, std::size_t removed);

  detail::OutsideMemory totals_;
  frameworks::BlockSizes sizes_;
  std::unordered_map<std::uintptr_t, std::size_t> live_;                   // each block's size
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> unused_;  // by pool, unless it is 0
};

}  // namespace tidemark::pytorch
