// The tracker's metrics, and its explanation of an OOM.

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "inject/tracker/driver_tracker.hpp"

namespace tidemark::inject {
namespace {

constexpr Sample::Metric ledger_stopped{"tidemark_ledger_stopped",
                                        "1 once the ledger no longer sees the driver's calls."};

/// A program that runs for longer than this after it has destroyed a context did not do that in order to exit.
constexpr std::chrono::seconds time_to_exit{2};

struct Request {
  Place place;
  std::size_t bytes = 0;
};

std::optional<Request> request_in(const DriverCall& call, int device) {
  const Place here{device, MemoryKind::device};
  if (const auto* plain = std::get_if<Allocation>(&call)) return Request{{device, plain->kind}, plain->bytes};
  if (const auto* pooled = std::get_if<PoolAllocation>(&call)) return Request{here, pooled->bytes};
  if (const auto* node = std::get_if<GraphAllocation>(&call)) return Request{{node->device}, node->bytes};
  if (const auto* array = std::get_if<ArrayCreation>(&call)) return Request{here, array->bytes};
  if (const auto* physical = std::get_if<HandleCreation>(&call)) return Request{physical->place, physical->bytes};
  return std::nullopt;
}

std::string size_if_known(std::optional<std::size_t> bytes, const std::string& remark) {
  return bytes ? format_size(*bytes) + remark : "unavailable";
}

std::string_view cause_of(std::size_t bytes, std::size_t reserved, const Gauges::Device& gpu) {
  if (gpu.total_bytes != 0 && bytes > gpu.total_bytes) return "the request is larger than the device";
  if (!gpu.free_bytes) return "unavailable";
  if (bytes <= *gpu.free_bytes) return "the device has room, so a pool's limit or the address space has run out";
  const std::size_t used = gpu.total_bytes - std::min(*gpu.free_bytes, gpu.total_bytes);
  const bool ours = 2 * gpu.process_bytes.value_or(reserved) >= used;
  return ours ? "this process holds most of what is in use" : "most of what is in use is held by others";
}

}  // namespace

void DriverTracker::read_gauges(int ordinal) {
  const std::scoped_lock first{gauges_mutex_};
  Device* gpu = nullptr;
  bool in_use = false;
  bool has_graphs = false;
  // No pool is destroyed meanwhile, as destroying one takes `gauges_mutex_`.
  std::map<Pool*, Handle> pools;
  {
    const auto access = calls_.access();
    gpu = &device(ordinal);
    if (closed_ || has_stopped_) {
      gpu->reading.free_bytes = gpu->reading.process_bytes = std::nullopt;
      return;
    }
    in_use = !gpu->contexts.empty();
    has_graphs = gpu->graphs.has_value();
    const auto note = [&](const std::shared_ptr<Pool>& pool) {
      if (pool->place().device == ordinal && pool->is_counted()) pools[pool.get()] = pool->handle;
    };
    for (const auto& [handle, pool] : pools_) note(pool);
    for (const auto& [place, pool] : default_pools_) note(pool);
  }

  std::map<Pool*, std::optional<std::size_t>> reserved;
  for (const auto& [pool, handle] : pools) reserved[pool] = gauges_->reserved_by_pool(ordinal, handle);
  const std::optional<Gauges::Graphs> graphs = has_graphs ? gauges_->graphs(ordinal) : std::nullopt;
  Gauges::Device reading = gauges_->device(ordinal, in_use);

  const auto access = calls_.access();
  for (const auto& [pool, bytes] : reserved) {
    if (bytes) pool->set_reserved(*bytes);
  }
  if (graphs && gpu->graphs) gpu->graphs->update(*graphs);
  gpu->reading = std::move(reading);
}

MemoryReport DriverTracker::report(int ordinal) {
  read_gauges(ordinal);
  const auto access = calls_.access();
  if (!closed_ && std::chrono::steady_clock::now() - last_context_destroyed_ > time_to_exit) {
    for_each_heap([](DriverHeap& one) { one.settle(); });
  }
  const Device& gpu = device(ordinal);
  MemoryReport all{.device = std::string{gpu.name.text()},
                   .model = gpu.reading.model,
                   .uuid = gpu.reading.uuid,
                   .total_bytes = gpu.reading.total_bytes,
                   .free_bytes = gpu.reading.free_bytes,
                   .process_bytes = gpu.reading.process_bytes};
  const bool has_stopped = has_stopped_;
  for (const auto& [kind, one] : gpu.heaps) {
    one.add_history_to(all);
    if (!has_stopped) one.add_present_to(all);
  }
  all.samples.push_back({ledger_stopped, {}, has_stopped ? 1U : 0U});
  gpu.copy_counters.add_to(all);
  return all;
}

void DriverTracker::report_oom(const DriverCall& call, const Caller& caller, std::string_view name) {
  const std::optional<Request> request = request_in(call, caller.device);
  if (!request || caller.self_reported) return;
  const events::Origin origin = origin_of_allocation(caller);
  // A cache frees what it can and asks again, and reports the OOM itself if that fails too.
  const bool may_be_a_segment =
      std::holds_alternative<Allocation>(call) || std::holds_alternative<HandleCreation>(call);
  if (may_be_a_segment && is_for_cache(request->place.kind, origin)) return;
  DriverHeap* exhausted = nullptr;
  {
    const auto access = calls_.access();
    exhausted = &heap(request->place);
    exhausted->count_oom();
  }
  if (!events::wanted()) return;

  events::flush();  // which has another thread read the gauges
  exhausted->report_oom(request->bytes, origin, explain(request->place, request->bytes, origin, name));
}

std::string DriverTracker::explain(Place place, std::size_t bytes, const events::Origin& origin,
                                   std::string_view name) {
  const auto access = calls_.access();
  const Device& gpu = device(place.device);
  const DriverHeap& exhausted = heap(place);
  std::string text = fmt::format("{}: {} found no room for {} of {} memory for {}", gpu.name.text(), name,
                                 format_size(bytes), to_string(place.kind), printable(origin.label.text()));
  const auto row = [&text](std::string_view title, std::string_view what) {
    text += fmt::format("\n  {:<10} {}", title, what);
  };
  const std::string libraries = exhausted.largest_libraries();
  row("libraries", libraries.empty() ? "none holds any" : libraries);
  if (place.kind == MemoryKind::device) {
    row("process", size_if_known(gpu.reading.process_bytes, " by the driver's count"));
    const std::size_t total = gpu.reading.total_bytes;
    row("free", size_if_known(gpu.reading.free_bytes, total != 0 ? " of " + format_size(total) : ""));
    row("cause", cause_of(bytes, exhausted.reserved_by_libraries(), gpu.reading));
  }
  return text + "\n  An allocator that keeps a cache may have emptied it, asked again and succeeded.";
}

}  // namespace tidemark::inject
