#include "bindings/torch/native_usage.hpp"

namespace tidemark::pytorch {

bool NativeUsage::follow(const frameworks::torch_abi::TraceEntry& entry) {
  using enum frameworks::torch_abi::Action;
  detail::BlockSum& live = entry.bytes <= frameworks::torch_abi::max_small_bytes ? totals_.small : totals_.large;
  switch (entry.action) {
    case alloc:
      live = live + detail::BlockSum{1, entry.bytes, live_[entry.address] = sizes_.taken(entry.address, entry.bytes)};
      return true;
    case free_requested:
      if (const auto block = live_.extract(entry.address))
        live = live - detail::BlockSum{1, entry.bytes, block.mapped()};
      return true;
    case free_completed:
      sizes_.released(entry.address, entry.bytes);
      return false;
    case segment_alloc:
      sizes_.segment_added(entry.address, entry.bytes);
      [[fallthrough]];
    case segment_map:
      totals_.reserved += entry.bytes;
      return true;
    case segment_free:
      sizes_.segment_removed(entry.address);
      [[fallthrough]];
    case segment_unmap:
      totals_.reserved -= entry.bytes;
      return true;
    default:
      return false;
  }
}

}  // namespace tidemark::pytorch
