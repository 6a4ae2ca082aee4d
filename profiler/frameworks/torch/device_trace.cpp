#include "frameworks/torch/device_trace.hpp"

#include <optional>
#include <utility>

#include <fmt/format.h>

#include "tidemark/events/watched_caches.hpp"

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
    : origins_{is_capturing},
      device_{fmt::format("cuda:{}", device)},
      lacks_segments_{is_late},
      heap_{{.device = device_,
             .kind = MemoryKind::device,
             .held_at_exit = true,
             .framework = torch_name,
             .library = torch_cache_library},
            [this] { return backlog_.catch_up(); }} {}

DeviceTrace::~DeviceTrace() { backlog_.catch_up(); }

[[gnu::hot, gnu::flatten]] void DeviceTrace::follow(const torch_abi::TraceEntry& entry) {
  using enum torch_abi::Action;
  if (const std::uintptr_t freed = std::exchange(just_freed_, 0); freed != 0) {
    if (entry.action == free_completed && entry.address == freed) return;
    add_rare({.action = free_withheld});
  }

  events::Origin origin{.where = {}, .scope = {}};
  if (entry.action == alloc) {
    origin = origins_.of(entry);
  } else if (entry.action == free_requested) {
    just_freed_ = entry.address;
  } else {
    return follow_rare(entry);
  }
  backlog_.add({entry.address, entry.bytes, origin.stream, origin.scope, origin.provenance, entry.action});
}

[[gnu::cold, gnu::noinline]] void DeviceTrace::add_rare(const Note& note) { backlog_.add(note); }

[[gnu::cold, gnu::noinline]] void DeviceTrace::follow_rare(const torch_abi::TraceEntry& entry) {
  using enum torch_abi::Action;
  if (entry.action == oom) refused_request = {entry.bytes, origins_.of(entry)};
  // Tidemark's backend has made room, and asked again.
  if (entry.action == segment_alloc || entry.action == segment_map) refused_request.reset();
  const bool is_foreign = entry.action == segment_alloc && entry.pool != torch_abi::PoolId{} &&
                          events::watched_caches::is_counted_elsewhere(reinterpret_cast<const void*>(entry.address));
  add_rare({.address = entry.address, .bytes = entry.bytes, .action = is_foreign ? segment_left_out : entry.action});
}

void DeviceTrace::replay(const Note& note) {
  using enum torch_abi::Action;
  const events::Mapping freed = std::exchange(last_freed_, {});
  if (note.action == free_withheld) return withhold(freed);
  sizes_.released(reinterpret_cast<std::uintptr_t>(freed.address), freed.bytes);
  lacks_segments_ |= note.action == segment_left_out;

  const auto* address = reinterpret_cast<const void*>(note.address);
  switch (note.action) {
    case alloc:
      allocated(note);
      break;
    case free_requested:
      last_freed_ = {address, note.bytes};
      heap_.freed(address, false);
      break;
    case free_completed:
      sizes_.released(note.address, note.bytes);
      heap_.settled(address);
      break;
    case segment_alloc:
      sizes_.segment_added(note.address, note.bytes);
      heap_.mapped(address, note.bytes);
      break;
    case segment_free:
      sizes_.segment_removed(note.address);
      heap_.unmapped(address, note.bytes);
      break;
    case segment_map:
      is_expandable_ = true;
      heap_.mapped(address, note.bytes, true);
      break;
    case segment_unmap:
      heap_.unmapped(address, note.bytes);
      break;
    default:  // OOMs, snapshots and annotations
      break;
  }
}

void DeviceTrace::allocated(const Note& note) {
  const auto* address = reinterpret_cast<const void*>(note.address);
  if (lacks_segments_ && !heap_.is_mapped(address, note.bytes)) return;
  const std::size_t padding = sizes_.taken(note.address, note.bytes) - note.bytes;
  heap_.allocated({address,
                   note.bytes,
                   padding,
                   {.stream = note.stream, .where = {}, .scope = note.scope, .provenance = note.provenance}});
}

void DeviceTrace::withhold(events::Mapping freed) {
  if (lacks_segments_ && !heap_.is_mapped(freed.address, freed.bytes)) return;
  heap_.withheld(freed.address, sizes_.size_of(reinterpret_cast<std::uintptr_t>(freed.address), freed.bytes));
}

void DeviceTrace::out_of_memory(std::size_t ceiling, std::size_t device_free) {
  const std::optional<RefusedRequest> request = std::exchange(refused_request, std::nullopt);
  if (!request) return;
  const PoolStats cache = heap_.stats();  // first, as `is_expandable_` is then up to date
  heap_.refused(request->bytes, request->origin,
                explain({.framework = torch_name,
                         .device = device_.text(),
                         .bytes = request->bytes,
                         .cache = cache,
                         .device_free = device_free,
                         .ceiling = ceiling,
                         .limit_setting = "per_process_memory_fraction",
                         .fragmentation_remedy = is_expandable_ ? "" : expandable_setting}));
}

}  // namespace tidemark::frameworks
