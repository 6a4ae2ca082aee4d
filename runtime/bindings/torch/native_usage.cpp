#include "bindings/torch/native_usage.hpp"

namespace tidemark::pytorch {

bool NativeUsage::follow(const frameworks::torch_abi::TraceEntry& entry) {
  using enum frameworks::torch_abi::Action;
  detail::BlockSum& live = entry.bytes <= frameworks::torch_abi::max_small_bytes ? totals_.small : totals_.large;
  switch (entry.action) {
    case alloc: {
      const std::size_t size = live_[entry.address] = sizes_.taken(entry.address, entry.bytes);
      live = live + detail::BlockSum{1, entry.bytes, size};
      count_unused(entry.pool, 0, size);
      return true;
    }
    case free_requested:
      if (const auto block = live_.extract(entry.address)) {
        live = live - detail::BlockSum{1, entry.bytes, block.mapped()};
        count_unused(entry.pool, block.mapped(), 0);
      }
      return true;
    case free_completed:
      sizes_.released(entry.address, entry.bytes);
      return false;
    case segment_alloc:
      sizes_.segment_added(entry.address, entry.bytes);
      [[fallthrough]];
    case segment_map:
      totals_.reserved += entry.bytes;
      count_unused(entry.pool, entry.bytes, 0);
      return true;
    case segment_free:
      sizes_.segment_removed(entry.address);
      [[fallthrough]];
    case segment_unmap:
      totals_.reserved -= entry.bytes;
      count_unused(entry.pool, 0, entry.bytes);
      return true;
    default:
      return false;
  }
}

void NativeUsage::count_unused(frameworks::torch_abi::PoolId pool, std::size_t added, std::size_t removed) {
  const auto entry = unused_.try_emplace({pool.of_graph, pool.of_user}).first;
  entry->second += added - removed;
  if (entry->second == 0) unused_.erase(entry);
}

std::size_t NativeUsage::unused_in(frameworks::torch_abi::PoolId pool) const {
  const auto entry = unused_.find({pool.of_graph, pool.of_user});
  return entry != unused_.end() ? entry->second : 0;
}

}  // namespace tidemark::pytorch
