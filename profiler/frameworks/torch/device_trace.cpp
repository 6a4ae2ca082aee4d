#include "frameworks/torch/device_trace.hpp"

#include <optional>
#include <utility>

#include <fmt/format.h>

#include "frameworks/cache_oom.hpp"

namespace tidemark::frameworks {
namespace {

constexpr const char* torch_name = "PyTorch";
constexpr const char* expandable_setting = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";

struct RefusedRequest {
  std::size_t bytes;
  events::Origin origin;
};

/// PyTorch's observer is told neither the request's own size nor its stream.
constinit thread_local std::optional<RefusedRequest> refused_request;

}  // namespace

DeviceTrace::DeviceTrace(int device, bool is_late, TraceOrigins::IsCapturing is_capturing)
    : device_{fmt::format("cuda:{}", device)},
      is_late_{is_late},
      origins_{is_capturing},
      heap_{{.device = device_,
             .kind = MemoryKind::device,
             .held_at_exit = true,
             .framework = torch_name,
             .library = torch_cache_library}} {}

void DeviceTrace::follow(const torch_abi::TraceEntry& entry) {
  using enum torch_abi::Action;
  const auto* address = reinterpret_cast<const void*>(entry.address);
  const events::Mapping earlier = std::exchange(just_freed_, {});
  const bool completes_free = entry.action == free_completed && address == earlier.address;
  if (earlier.bytes != 0 && !completes_free) withhold(earlier);

  switch (entry.action) {
    case alloc:
      allocated(entry);
      break;
    case free_requested:
      heap_.freed(address, false);
      just_freed_ = {address, entry.bytes};
      break;
    case free_completed:
      sizes_.released(entry.address, entry.bytes);
      if (!completes_free) heap_.settled(address);
      break;
    case segment_alloc:
      refused_request.reset();  // Tidemark's backend has made room, and asked again
      sizes_.segment_added(entry.address, entry.bytes);
      heap_.mapped(address, entry.bytes);
      break;
    case segment_free:
      sizes_.segment_removed(entry.address);
      heap_.unmapped(address, entry.bytes);
      break;
    case segment_map:
      refused_request.reset();
      is_expandable_ = true;
      heap_.mapped(address, entry.bytes, true);
      break;
    case segment_unmap:
      heap_.unmapped(address, entry.bytes);
      break;
    case oom:
      refused_request = {entry.bytes, origins_.of(entry)};
      break;
    default:  // snapshots and annotations
      break;
  }
}

inline void DeviceTrace::allocated(const torch_abi::TraceEntry& entry) {
  const auto* address = reinterpret_cast<const void*>(entry.address);
  if (is_late_ && !heap_.is_mapped(address, entry.bytes)) return;
  const std::size_t padding = sizes_.taken(entry.address, entry.bytes) - entry.bytes;
  heap_.allocated({address, entry.bytes, padding, origins_.of(entry)});
}

void DeviceTrace::withhold(events::Mapping freed) {
  if (is_late_ && !heap_.is_mapped(freed.address, freed.bytes)) return;
  heap_.withheld(freed.address, sizes_.size_of(reinterpret_cast<std::uintptr_t>(freed.address), freed.bytes));
}

void DeviceTrace::out_of_memory(std::size_t ceiling, std::size_t device_free) {
  const std::optional<RefusedRequest> request = std::exchange(refused_request, std::nullopt);
  if (!request) return;
  heap_.refused(request->bytes, request->origin,
                explain({.framework = torch_name,
                         .device = device_.text(),
                         .bytes = request->bytes,
                         .cache = heap_.stats(),
                         .device_free = device_free,
                         .ceiling = ceiling,
                         .limit_setting = "per_process_memory_fraction",
                         .fragmentation_remedy = is_expandable_ ? "" : expandable_setting}));
}

}  // namespace tidemark::frameworks
