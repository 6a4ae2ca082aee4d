// Compares the backend's layouts, signatures and slots with one PyTorch's real headers. check_torch.py compiles and
// runs it, and it prints what allocator.cpp does.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdio>
#include <type_traits>

#include <c10/core/impl/GPUTrace.h>
#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include "bindings/torch/abi_methods.hpp"

namespace {

namespace ours = tidemark::pytorch::abi;
namespace theirs = c10::cuda::CUDACachingAllocator;
using theirs::CUDAAllocator;
using MempoolId = decltype(theirs::SegmentInfo::owner_private_pool_id);

static_assert(ours::find_layout(TORCH_MAJOR, TORCH_MINOR) != nullptr, "layouts.hpp lacks this version");
constexpr const ours::Layout& layout = *ours::find_layout(TORCH_MAJOR, TORCH_MINOR);

// Layouts.

#define SAME_FIELD(Ours, our_field, Theirs, their_field)                     \
  static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field)); \
  static_assert(sizeof(Ours::our_field) == sizeof(Theirs::their_field))
#define SAME_NAME(Ours, Theirs, field) SAME_FIELD(Ours, field, Theirs, field)

static_assert(ours::Device::cuda == static_cast<int>(c10::kCUDA));
SAME_FIELD(ours::Device, type, c10::Device, type_);
SAME_FIELD(ours::Device, index, c10::Device, index_);
SAME_FIELD(ours::CudaStream, device, c10::Stream, device_);
SAME_FIELD(ours::CudaStream, id, c10::Stream, id_);
static_assert(std::is_trivially_copyable_v<c10::cuda::CUDAStream> &&
              sizeof(c10::cuda::CUDAStream) == sizeof(ours::CudaStream));
static_assert(std::is_trivially_copy_constructible_v<MempoolId> && sizeof(MempoolId) == sizeof(ours::PoolId));
SAME_FIELD(ours::DataPtr, device, c10::DataPtr, device_);
static_assert(sizeof(ours::DataPtr) == sizeof(c10::DataPtr));
SAME_FIELD(ours::CheckpointDelta, allocated, theirs::CheckpointDelta, dataptrs_allocd);
static_assert(std::is_same_v<decltype(theirs::CheckpointDelta::dataptrs_allocd), std::vector<c10::DataPtr>>);
SAME_NAME(ours::ShareableHandle, theirs::ShareableHandle, offset);
SAME_NAME(ours::ShareableHandle, theirs::ShareableHandle, handle);
static_assert(sizeof(ours::ShareableHandle) == sizeof(theirs::ShareableHandle));
static_assert(ours::error_message_offset == offsetof(c10::OutOfMemoryError, msg_));
static_assert(std::is_same_v<decltype(c10::Error::msg_), std::string>);

using c10::CachingAllocator::Stat;
using c10::CachingAllocator::StatType;
using c10::CachingDeviceAllocator::DeviceStats;
SAME_NAME(ours::Stat, Stat, current);
SAME_NAME(ours::Stat, Stat, peak);
SAME_NAME(ours::Stat, Stat, allocated);
SAME_NAME(ours::Stat, Stat, freed);
static_assert(StatType::AGGREGATE == StatType{0} && StatType::SMALL_POOL == StatType{1} &&
              StatType::LARGE_POOL == StatType{2});
SAME_NAME(ours::StatsHead, DeviceStats, allocation);
SAME_NAME(ours::StatsHead, DeviceStats, active);
SAME_NAME(ours::StatsHead, DeviceStats, allocated_bytes);
SAME_NAME(ours::StatsHead, DeviceStats, reserved_bytes);
#define IN_TAIL(field) \
  static_assert(ours::stats_tail_offset(TORCH_MINOR) + offsetof(ours::StatsTail, field) == offsetof(DeviceStats, field))
IN_TAIL(active_bytes);
IN_TAIL(requested_bytes);
IN_TAIL(num_alloc_retries);
IN_TAIL(num_ooms);
IN_TAIL(num_sync_all_streams);
IN_TAIL(num_device_alloc);
IN_TAIL(num_device_free);

static_assert(sizeof(ours::BlockInfo) == sizeof(theirs::BlockInfo));
SAME_NAME(ours::BlockInfo, theirs::BlockInfo, size);
SAME_NAME(ours::BlockInfo, theirs::BlockInfo, requested_size);
SAME_NAME(ours::BlockInfo, theirs::BlockInfo, allocated);
SAME_NAME(ours::BlockInfo, theirs::BlockInfo, active);
SAME_FIELD(ours::BlockInfo, context, theirs::BlockInfo, context_when_allocated);

using Segment = ours::SegmentInfo<TORCH_MINOR>;
static_assert(sizeof(Segment) == sizeof(theirs::SegmentInfo));
SAME_NAME(Segment, theirs::SegmentInfo, device);
SAME_NAME(Segment, theirs::SegmentInfo, address);
SAME_NAME(Segment, theirs::SegmentInfo, total_size);
SAME_NAME(Segment, theirs::SegmentInfo, requested_size);
SAME_NAME(Segment, theirs::SegmentInfo, allocated_size);
SAME_NAME(Segment, theirs::SegmentInfo, active_size);
SAME_NAME(Segment, theirs::SegmentInfo, stream);
SAME_NAME(Segment, theirs::SegmentInfo, is_large);
SAME_NAME(Segment, theirs::SegmentInfo, is_expandable);
SAME_NAME(Segment, theirs::SegmentInfo, blocks);
SAME_FIELD(Segment, pool, theirs::SegmentInfo, owner_private_pool_id);
SAME_FIELD(Segment, context, theirs::SegmentInfo, context_when_allocated);

using Entry = ours::HistoryEntry<TORCH_MINOR>;
static_assert(sizeof(Entry) == sizeof(theirs::TraceEntry));
SAME_FIELD(Entry, action, theirs::TraceEntry, action_);
SAME_FIELD(Entry, device, theirs::TraceEntry, device_);
SAME_FIELD(Entry, address, theirs::TraceEntry, addr_);
SAME_FIELD(Entry, context, theirs::TraceEntry, context_);
SAME_FIELD(Entry, stream, theirs::TraceEntry, stream_);
SAME_FIELD(Entry, bytes, theirs::TraceEntry, size_);
SAME_FIELD(Entry, pool, theirs::TraceEntry, mempool_);
SAME_FIELD(Entry, time_us, theirs::TraceEntry, time_);
SAME_FIELD(Entry, compile_context, theirs::TraceEntry, compile_context_);
#if TORCH_MINOR >= 10
SAME_FIELD(Entry, user_metadata, theirs::TraceEntry, user_metadata_);
#endif
#if TORCH_MINOR >= 14
static_assert(static_cast<int>(ours::Action::annotate) == theirs::TraceEntry::ANNOTATE);
#endif
#if TORCH_MINOR >= 15
SAME_FIELD(Entry, internal_metadata, theirs::TraceEntry, internal_metadata_);
#endif

SAME_NAME(ours::SnapshotHead<TORCH_MINOR>, theirs::SnapshotInfo, segments);
SAME_NAME(ours::SnapshotHead<TORCH_MINOR>, theirs::SnapshotInfo, device_traces);
static_assert(std::is_same_v<decltype(theirs::SnapshotInfo::segments), std::vector<theirs::SegmentInfo>>);
static_assert(
    std::is_same_v<decltype(theirs::SnapshotInfo::device_traces), std::vector<std::vector<theirs::TraceEntry>>>);

#define SAME_LEVEL(our_level, their_level)                          \
  static_assert(static_cast<int>(ours::RecordContext::our_level) == \
                static_cast<int>(theirs::RecordContext::their_level))
SAME_LEVEL(never, NEVER);
SAME_LEVEL(state, STATE);
SAME_LEVEL(alloc, ALLOC);
SAME_LEVEL(all, ALL);

// Signatures. `Mirror` gives the backend's type for each of PyTorch's, and so its signature for each function.

template <class T>
struct MirrorOf : std::type_identity<T> {};
template <class T>
using Mirror = typename MirrorOf<T>::type;
#define MIRROR(Theirs, Ours) \
  template <>                \
  struct MirrorOf<Theirs> : std::type_identity<Ours> {}
MIRROR(cudaError_t, int);
MIRROR(cudaStream_t, tidemark::StreamHandle);
MIRROR(std::function<bool(cudaStream_t)>, ours::StreamFilter);
MIRROR(c10::Device, ours::Device);
MIRROR(c10::cuda::CUDAStream, ours::CudaStream);
MIRROR(MempoolId, ours::PoolId);
MIRROR(const c10::DataPtr&, const ours::DataPtr&);
MIRROR(theirs::ShareableHandle, ours::ShareableHandle);
MIRROR(theirs::CreateContextFn, ours::GatherContext);
MIRROR(theirs::RecordContext, ours::RecordContext);
MIRROR(std::shared_ptr<c10::GatheredContext>, ours::Context);
MIRROR(std::shared_ptr<theirs::AllocatorState>, std::shared_ptr<void>);

/// For the results that are returned through an address which the backend handles itself.
template <class T>
struct Address : std::type_identity<void> {};
#define THROUGH(Theirs, Ours) \
  template <>                 \
  struct Address<Theirs> : std::type_identity<Ours*> {}
THROUGH(c10::DataPtr, ours::DataPtr);
THROUGH(DeviceStats, ours::StatsHead);
THROUGH(theirs::CheckpointDelta, ours::CheckpointDelta);
THROUGH(theirs::SnapshotInfo, void);

template <class Result, class... Parameters>
struct MirrorOf<Result(Parameters...)> : std::type_identity<Mirror<Result>(Mirror<Parameters>...)> {};
template <class Result, class Class, class... Parameters>
struct MirrorOf<Result (Class::*)(Parameters...)> {
  using Place = typename Address<Result>::type;
  static auto pointer() {
    if constexpr (std::is_void_v<Place>) {
      return static_cast<Mirror<Result> (*)(ours::Allocator*, Mirror<Parameters>...)>(nullptr);
    } else {
      return static_cast<Place (*)(Place, ours::Allocator*, Mirror<Parameters>...)>(nullptr);
    }
  }
  using type = std::remove_pointer_t<decltype(pointer())>;
};
template <class Result, class Class, class... Parameters>
struct MirrorOf<Result (Class::*)(Parameters...) const> : MirrorOf<Result (Class::*)(Parameters...)> {};

/// In the Itanium C++ ABI, a pointer to a virtual function holds one more than the offset of its slot.
template <class Signature, class Pointer>
bool agrees(const ours::Method<Signature>& method, Pointer real_method) {
  static_assert(std::is_same_v<Signature, Mirror<Pointer>>);
  const std::size_t real = (std::bit_cast<std::array<std::size_t, 2>>(real_method)[0] - 1) / sizeof(void*);
  std::printf("%s %zu\n", method.name, real);
  if (real != method.slot_in(layout))
    std::fprintf(stderr, "abi_methods.hpp should have %zu for %s\n", real, method.name);
  return real == method.slot_in(layout);
}
#define METHOD(our_name, their_name) ok &= agrees(ours::our_name, &CUDAAllocator::their_name)
/// For one that not every release has.
#define LATER_METHOD(our_name, their_name)               \
  ok &= []<class Class>(Class*) {                        \
    if constexpr (requires { &Class::their_name; }) {    \
      return agrees(ours::our_name, &Class::their_name); \
    } else {                                             \
      return ours::our_name.slot_in(layout) == 0;        \
    }                                                    \
  }(static_cast<CUDAAllocator*>(nullptr))

bool methods_agree() {
  using RecordStream = void (CUDAAllocator::*)(const c10::DataPtr&, c10::cuda::CUDAStream);
  bool ok = agrees(ours::record_stream, static_cast<RecordStream>(&CUDAAllocator::recordStream));
  METHOD(allocate, allocate);
  METHOD(raw_deleter, raw_deleter);
  METHOD(raw_alloc, raw_alloc);
  METHOD(raw_alloc_with_stream, raw_alloc_with_stream);
  METHOD(raw_delete, raw_delete);
  METHOD(init, init);
  METHOD(enable, enable);
  METHOD(is_enabled, isEnabled);
  METHOD(get_base_allocation, getBaseAllocation);
  METHOD(get_memory_fraction, getMemoryFraction);
  METHOD(set_memory_fraction, setMemoryFraction);
  METHOD(empty_cache, emptyCache);
  METHOD(cache_info, cacheInfo);
  METHOD(get_device_stats, getDeviceStats);
  METHOD(reset_accumulated_stats, resetAccumulatedStats);
  METHOD(reset_peak_stats, resetPeakStats);
  METHOD(begin_allocate_to_pool, beginAllocateToPool);
  METHOD(end_allocate_to_pool, endAllocateToPool);
  METHOD(release_pool, releasePool);
  METHOD(get_pool_use_count, getPoolUseCount);
  METHOD(set_checkpoint_pool_state, setCheckpointPoolState);
  METHOD(share_ipc_handle, shareIpcHandle);
  METHOD(get_ipc_dev_ptr, getIpcDevPtr);
  METHOD(enable_peer_access, enablePeerAccess);
  METHOD(memcpy_async, memcpyAsync);
  METHOD(push_compile_context, pushCompileContext);
  METHOD(pop_compile_context, popCompileContext);
  METHOD(attach_oom_observer, attachOutOfMemoryObserver);
  LATER_METHOD(allocate_with_address, allocateWithAddress);
  LATER_METHOD(get_user_metadata, getUserMetadata);
  LATER_METHOD(get_context_for_pointer, getContextForPointer);
  LATER_METHOD(annotate_memory, annotateMemory);
  static_assert(ours::longer_signatures_since == 11);
#if TORCH_MINOR >= 11
  METHOD(set_use_on_oom, setUseOnOOM);
  METHOD(snapshot, snapshot);
  METHOD(record_history, recordHistory);
#else
  METHOD(short_set_use_on_oom, setUseOnOOM);
  METHOD(short_snapshot, snapshot);
  METHOD(short_record_history, recordHistory);
#endif
  return ok;
}

// A mangled name does not say what a function returns.
#define FUNCTION(our_name, their_name) \
  static_assert(std::is_same_v<decltype(ours::our_name), const ours::Symbol<Mirror<decltype(their_name)>>>)
FUNCTION(current_device, c10::cuda::current_device);
FUNCTION(current_stream, c10::cuda::getCurrentCUDAStream);
FUNCTION(is_profiling_memory, c10::memoryProfilingEnabled);
FUNCTION(report_usage, c10::reportMemoryUsageToProfiler);
FUNCTION(report_oom, c10::reportOutOfMemoryToProfiler);
static_assert(
    std::is_same_v<decltype(&c10::cuda::CUDAStream::stream), cudaStream_t (c10::cuda::CUDAStream::*)() const>);
static_assert(std::is_same_v<decltype(&c10::Error::refresh_what), void (c10::Error::*)()>);
#if TORCH_MINOR >= 10
using AllocatorConfig = c10::CachingAllocator::AcceleratorAllocatorConfig;
#else
using AllocatorConfig = theirs::CUDAAllocatorConfig;
#endif
static_assert(std::is_same_v<decltype(AllocatorConfig::roundup_power2_divisions(std::size_t{})), std::size_t>);
static_assert(std::is_same_v<decltype(c10::impl::GPUTrace::haveState), bool>);

/// Two of its fields are in a unique_ptr, which has no names for them.
bool data_pointers_agree() {
  char data = 0;
  char context = 0;
  const ours::DataPtr made{.data = &data, .deleter = [](void*) {}, .context = &context};
  const auto& read = reinterpret_cast<const c10::DataPtr&>(made);
  const bool ok = read.get() == &data && read.get_context() == &context && read.get_deleter() == made.deleter;
  if (!ok) std::fputs("abi_types.hpp has the wrong DataPtr\n", stderr);
  return ok;
}

}  // namespace

int main() {
  for (const char* symbol :
       {ours::current_device.name, ours::current_stream.name, ours::stream_handle.name, ours::current_graph_task.name,
        ours::is_profiling_memory.name, ours::report_usage.name, ours::report_oom.name, ours::has_gpu_trace.name,
        ours::collect_sent_tensors.name, ours::pickle_snapshot.name, ours::out_of_memory_type.name,
        ours::refresh_error.name, ours::rounding_divisions(layout).name}) {
    std::puts(symbol);
  }
  return methods_agree() && data_pointers_agree() ? 0 : 1;
}
