#include "bindings/torch/native_usage.hpp"

namespace tidemark::pytorch {

bool NativeUsage::follow(const frameworks::torch_abi::TraceEntry& entry) {
  using enum frameworks::torch_abi::Action;
  switch (entry.action) {
    case alloc:
      totals_.occupied += live_[entry.address] = sizes_.taken(entry.address, entry.bytes);
      totals_.requested += entry.bytes;
      return true;
    case free_requested:
      if (const auto block = live_.extract(entry.address)) {
        totals_.occupied -= block.mapped();
        totals_.requested -= entry.bytes;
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
