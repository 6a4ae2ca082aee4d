#include "bindings/torch/backend/snapshots.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <dlfcn.h>

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/segments.hpp"

namespace tidemark::pytorch {
namespace {

using detail::PoolSpan;

constinit thread_local bool snapshots_include_runtime = false;

/// A copy of PyTorch's own stack, which cannot be read. The thread's pointer to it has no destructor, as tensors are
/// still freed after a thread's objects have been destroyed.
struct CompileContext {
  std::string name;
  const CompileContext* outer;
};
constinit thread_local const CompileContext* compile_context = nullptr;

History::Caller describe_caller(const Gpu& gpu, abi::RecordContext level) {
  const LibTorch& torch = Backend::get().torch;
  History::Caller caller{gpu.history.gather(level)};
  if (compile_context != nullptr) caller.compile_context = compile_context->name;
  if (torch.has(abi::get_user_metadata)) caller.user_metadata = torch[abi::get_user_metadata](torch.allocator);
  return caller;
}

template <int minor>
abi::SegmentInfo<minor> describe_segment(const Gpu& gpu, const Segment& segment) {
  abi::SegmentInfo<minor> info{.device = gpu.index,
                               .address = segment.range.begin,
                               .total_size = segment.range.size(),
                               .stream = segment.stream,
                               .is_large = !segment.spans.front().is_small,
                               .is_expandable = true};
  for (const PoolSpan& span : segment.spans) {
    const bool is_live = span.state == PoolSpan::State::live;
    const bool is_active = span.state != PoolSpan::State::free;
    info.blocks.push_back({.size = span.size,
                           .requested_size = span.requested,
                           .allocated = is_live,
                           .active = is_active,
                           .context = is_live ? gpu.history.stack_of(span.start) : nullptr});
    info.requested_size += span.requested;
    info.allocated_size += is_live ? span.size : 0;
    info.active_size += is_active ? span.size : 0;
  }
  return info;
}

template <int minor>
void merge_history(const Gpu& gpu, std::vector<abi::HistoryEntry<minor>>& trace) {
  for (History::Entry& entry : gpu.history.entries()) {
    trace.push_back({.action = entry.action,
                     .device = gpu.index,
                     .address = entry.address,
                     .context = std::move(entry.caller.stack),
                     .stream = entry.stream,
                     .bytes = entry.bytes,
                     .time_us = entry.time_us,
                     .compile_context = std::move(entry.caller.compile_context)});
    if constexpr (minor >= 10) trace.back().user_metadata = std::move(entry.caller.user_metadata);
  }
  std::ranges::stable_sort(trace, {}, &abi::HistoryEntry<minor>::time_us);
  trace.erase(trace.begin(),
              trace.end() - static_cast<std::ptrdiff_t>(std::min(trace.size(), gpu.history.max_entries())));
}

template <int minor>
void add_runtimes(abi::SnapshotHead<minor>& snapshot, abi::PoolId pool, bool with_traces) {
  for (Gpu* gpu : Backend::get().gpus()) {
    const TensorMemory* memory = gpu->memory_in_use();
    if (memory == nullptr) continue;
    if (pool == abi::PoolId{}) {
      for (const Segment& segment : segments_of(memory->pool().spans())) {
        snapshot.segments.push_back(describe_segment<minor>(*gpu, segment));
      }
    }
    const auto device = static_cast<std::uint8_t>(gpu->index);
    if (!with_traces || !gpu->history.is_enabled() || device >= snapshot.device_traces.size()) continue;
    gpu->history.catch_up(memory->pool(), {});
    merge_history(*gpu, snapshot.device_traces[device]);
  }
  std::ranges::sort(snapshot.segments, {},
                    [](const auto& segment) { return std::pair{segment.device, segment.address}; });
}

template <std::size_t... release>
void add_runtimes_in_layout(void* snapshot, abi::PoolId pool, bool with_traces,
                            std::index_sequence<release...> /*all*/) {
  const auto add_if_loaded = [&]<int minor>() {
    if (Backend::get().torch.layout.minor == minor)
      add_runtimes(*static_cast<abi::SnapshotHead<minor>*>(snapshot), pool, with_traces);
  };
  (add_if_loaded.template operator()<abi::layouts[release].minor>(), ...);
}

bool is_in_pickler(const void* code) {
  Dl_info place{};
  return dladdr(code, &place) != 0 && place.dli_sname != nullptr &&
         std::string_view{place.dli_sname} == abi::pickle_snapshot.name;
}

void* complete_snapshot(void* snapshot, abi::PoolId pool, bool with_traces, const void* caller) {
  if (snapshots_include_runtime || is_in_pickler(caller))
    add_runtimes_in_layout(snapshot, pool, with_traces, std::make_index_sequence<abi::layouts.size()>{});
  return snapshot;
}

void* snapshot(void* result, abi::Allocator* self, abi::PoolId pool, bool with_traces) {
  Backend::get().torch[abi::snapshot](result, self, pool, with_traces);
  return complete_snapshot(result, pool, with_traces, __builtin_return_address(0));
}

void* short_snapshot(void* result, abi::Allocator* self, abi::PoolId pool) {
  Backend::get().torch[abi::short_snapshot](result, self, pool);
  return complete_snapshot(result, pool, true, __builtin_return_address(0));
}

void configure_histories(const History::Settings& settings, bool clear) {
  for (Gpu* gpu : Backend::get().gpus()) {
    const TensorMemory* memory = gpu->memory_in_use();
    gpu->history.configure(settings, clear, memory != nullptr ? &memory->pool() : nullptr);
  }
}

void record_history(abi::Allocator* self, bool enable, abi::GatherContext gather, std::size_t max_entries,
                    abi::RecordContext when, bool clear, const std::vector<std::string>& skipped) {
  Backend::get().torch[abi::record_history](self, enable, gather, max_entries, when, clear, skipped);
  configure_histories({enable, gather, max_entries, when, skipped}, clear);
}

void short_record_history(abi::Allocator* self, bool enable, abi::GatherContext gather, std::size_t max_entries,
                          abi::RecordContext when, bool clear) {
  Backend::get().torch[abi::short_record_history](self, enable, gather, max_entries, when, clear);
  configure_histories({enable, gather, max_entries, when}, clear);
}

void push_compile_context(abi::Allocator* self, std::string& context) {
  compile_context = new CompileContext{context, compile_context};
  Backend::get().torch[abi::push_compile_context](self, context);
}

void pop_compile_context(abi::Allocator* self) {
  if (compile_context != nullptr) delete std::exchange(compile_context, compile_context->outer);
  Backend::get().torch[abi::pop_compile_context](self);
}

abi::Context get_context_for_pointer(abi::Allocator* self, const void* address) {
  const Gpu* gpu = Backend::get().owner_of(address);
  if (gpu == nullptr) return Backend::get().torch[abi::get_context_for_pointer](self, address);
  const std::optional<PoolSpan> block = gpu->find_memory()->pool().find(address);
  return block ? gpu->history.stack_of(block->start) : nullptr;
}

void annotate_memory(abi::Allocator* self, const void* address, const std::string& text) {
  Gpu* gpu = Backend::get().owner_of(address);
  const std::optional<PoolSpan> block = gpu != nullptr ? gpu->memory().pool().find(address) : std::nullopt;
  if (!block || block->start != address) return Backend::get().torch[abi::annotate_memory](self, address, text);
  History::Caller caller = describe_caller(*gpu, abi::RecordContext::alloc);
  caller.user_metadata = text;
  gpu->history.add(abi::Action::annotate, range_of(*block).begin, block->requested, block->stream, std::move(caller));
}

}  // namespace

void report_allocation(Gpu& gpu, void* block) {
  const detail::FrameworkPool& pool = gpu.memory().pool();
  const std::optional<PoolSpan> span = pool.find(block);
  if (!span) return;
  if (gpu.history.is_enabled()) gpu.history.allocated(*span, describe_caller(gpu, abi::RecordContext::state), pool);
  const detail::PoolFigures figures = pool.figures();
  Backend::get().torch.report_usage(block, static_cast<std::int64_t>(span->size), figures.joint_occupied(),
                                    figures.joint_reserved(), {.index = gpu.index});
}

void report_free(Gpu& gpu, void* block) {
  const detail::FrameworkPool& pool = gpu.memory().pool();
  const std::optional<PoolSpan> span = pool.find(block);
  if (!span) return;
  if (gpu.history.is_enabled()) gpu.history.freed(*span, describe_caller(gpu, abi::RecordContext::all));
  const detail::PoolFigures figures = pool.figures();
  Backend::get().torch.report_usage(block, -static_cast<std::int64_t>(span->size),
                                    figures.joint_occupied() - span->size, figures.joint_reserved(),
                                    {.index = gpu.index});
}

void report_trim(Gpu& gpu) {
  if (gpu.history.is_enabled())
    gpu.history.catch_up(gpu.memory().pool(), describe_caller(gpu, abi::RecordContext::all));
}

void report_oom(Gpu& gpu, std::size_t bytes, StreamHandle stream, std::size_t device_free) {
  gpu.history.add(abi::Action::oom, device_free, bytes, stream, describe_caller(gpu, abi::RecordContext::state));
  const detail::PoolFigures figures = gpu.figures();
  Backend::get().torch.report_oom(static_cast<std::int64_t>(bytes), figures.joint_occupied(), figures.joint_reserved(),
                                  {.index = gpu.index});
}

void include_runtime_in_snapshots(bool include) { snapshots_include_runtime = include; }

void override_snapshots(Subclass& subclass) {
  if (Backend::get().torch.layout.minor >= abi::longer_signatures_since) {
    subclass.override_with(abi::snapshot, snapshot);
    subclass.override_with(abi::record_history, record_history);
  } else {
    subclass.override_with(abi::short_snapshot, short_snapshot);
    subclass.override_with(abi::short_record_history, short_record_history);
  }
  subclass.override_with(abi::push_compile_context, push_compile_context);
  subclass.override_with(abi::pop_compile_context, pop_compile_context);
  subclass.override_with(abi::get_context_for_pointer, get_context_for_pointer);
  subclass.override_with(abi::annotate_memory, annotate_memory);
}

}  // namespace tidemark::pytorch
