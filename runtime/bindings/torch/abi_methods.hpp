#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <typeinfo>
#include <vector>

#include "bindings/torch/abi_types.hpp"

// The methods of PyTorch's allocator that the backend calls or overrides, and the symbols that it finds by name. `./dev
// check-torch` compares each with every release's headers and libraries.
namespace tidemark::pytorch::abi {

using Slots = std::array<std::uint8_t, layouts.size()>;

constexpr std::size_t slot_in(const Slots& slots, const Layout& layout) {
  return slots.at(static_cast<std::size_t>(layout.minor - layouts.front().minor));
}

/// A virtual function. Where it has a `result`, that is the address which the x86-64 ABI passes for a returned object:
/// PyTorch constructs and destroys the object, so only the part that the backend touches needs a layout here.
template <class Signature>
struct Method {
  const char* name;
  Slots slots;  ///< for each of `layouts`; 0 where the release has no such method

  constexpr std::size_t slot_in(const Layout& layout) const { return abi::slot_in(slots, layout); }
};

constexpr Slots slots_of(std::size_t Layout::* method) {
  Slots slots{};
  std::ranges::transform(layouts, slots.begin(),
                         [&](const Layout& each) { return static_cast<std::uint8_t>(each.*method); });
  return slots;
}

inline constexpr Method<DataPtr*(DataPtr* result, Allocator*, std::size_t)> allocate{"allocate",
                                                                                     {2, 2, 2, 2, 2, 2, 2, 2, 2}};
inline constexpr Method<Deleter(Allocator*)> raw_deleter{"raw_deleter", {4, 4, 4, 4, 4, 4, 4, 4, 4}};
inline constexpr Method<void*(Allocator*, std::size_t)> raw_alloc{"raw_alloc", {6, 12, 13, 13, 13, 13, 13, 13, 14}};
inline constexpr Method<void*(Allocator*, std::size_t, StreamHandle)> raw_alloc_with_stream{
    "raw_alloc_with_stream", {7, 13, 14, 14, 14, 14, 14, 14, 15}};
inline constexpr Method<void(Allocator*, void*)> raw_delete{"raw_delete", {8, 14, 15, 15, 15, 15, 15, 15, 16}};
inline constexpr Method<void(Allocator*, int devices)> init{"init", {9, 15, 16, 16, 16, 16, 16, 16, 17}};
inline constexpr Method<void(Allocator*, bool)> enable{"enable", {14, 18, 20, 20, 20, 20, 20, 20, 21}};
inline constexpr Method<bool(Allocator*)> is_enabled{"isEnabled", {15, 19, 21, 21, 21, 21, 21, 21, 22}};
inline constexpr Method<void(Allocator*, const DataPtr&, CudaStream)> record_stream{
    "recordStream", {18, 22, 24, 24, 24, 24, 24, 24, 25}};
inline constexpr Method<void*(Allocator*, void*, std::size_t*)> get_base_allocation{
    "getBaseAllocation", {17, 21, 23, 23, 23, 23, 23, 23, 24}};
inline constexpr Method<double(Allocator*, DeviceIndex)> get_memory_fraction{"getMemoryFraction",
                                                                             {11, 16, 17, 17, 17, 17, 17, 17, 18}};
inline constexpr Method<void(Allocator*, double, DeviceIndex)> set_memory_fraction{
    "setMemoryFraction", {12, 17, 18, 18, 18, 18, 18, 18, 19}};
inline constexpr Method<void(Allocator*, PoolId)> empty_cache{"emptyCache", {13, 7, 7, 7, 7, 7, 7, 7, 8}};
inline constexpr Method<void(Allocator*, DeviceIndex, std::size_t*)> cache_info{"cacheInfo",
                                                                                {16, 20, 22, 22, 22, 22, 22, 22, 23}};
inline constexpr Method<StatsHead*(StatsHead* result, Allocator*, DeviceIndex)> get_device_stats{
    "getDeviceStats", {19, 9, 9, 9, 9, 9, 9, 9, 10}};
inline constexpr Method<void(Allocator*, DeviceIndex)> reset_accumulated_stats{"resetAccumulatedStats",
                                                                               {20, 10, 10, 10, 10, 10, 10, 10, 11}};
inline constexpr Method<void(Allocator*, DeviceIndex)> reset_peak_stats{"resetPeakStats",
                                                                        {21, 11, 11, 11, 11, 11, 11, 11, 12}};
inline constexpr Method<void(Allocator*, DeviceIndex, PoolId, StreamFilter)> begin_allocate_to_pool{
    "beginAllocateToPool", {23, 24, 26, 26, 26, 26, 26, 26, 27}};
inline constexpr Method<void(Allocator*, DeviceIndex, PoolId)> end_allocate_to_pool{
    "endAllocateToPool", {24, 25, 27, 27, 27, 27, 27, 27, 28}};
inline constexpr Method<void(Allocator*, DeviceIndex, PoolId)> release_pool{"releasePool",
                                                                            {25, 26, 28, 28, 28, 30, 30, 30, 32}};
inline constexpr Method<int(Allocator*, DeviceIndex, PoolId)> get_pool_use_count{"getPoolUseCount",
                                                                                 {26, 27, 29, 29, 29, 31, 31, 31, 33}};
inline constexpr Method<void(Allocator*, DeviceIndex, PoolId, bool)> set_use_on_oom{
    "setUseOnOOM", {28, 29, 31, 31, 31, 33, 33, 33, 35}};
inline constexpr Method<CheckpointDelta*(CheckpointDelta* result, Allocator*, DeviceIndex, std::shared_ptr<void>)>
    set_checkpoint_pool_state{"setCheckpointPoolState", {42, 43, 48, 48, 50, 52, 54, 54, 56}};
inline constexpr Method<DataPtr*(DataPtr* result, Allocator*, std::size_t, void*)> allocate_with_address{
    "allocateWithAddress", {0, 0, 0, 0, 0, 53, 55, 55, 58}};
inline constexpr Method<ShareableHandle(Allocator*, void*)> share_ipc_handle{"shareIpcHandle",
                                                                             {30, 31, 34, 34, 34, 36, 36, 36, 38}};
inline constexpr Method<std::shared_ptr<void>(Allocator*, std::string)> get_ipc_dev_ptr{
    "getIpcDevPtr", {31, 32, 35, 35, 35, 37, 37, 37, 39}};
inline constexpr Method<void(Allocator*, DeviceIndex user, DeviceIndex owner)> enable_peer_access{
    "enablePeerAccess", {39, 40, 45, 45, 47, 49, 51, 51, 53}};
inline constexpr Method<int(Allocator*, void*, int, const void*, int, std::size_t, StreamHandle, bool)> memcpy_async{
    "memcpyAsync", {40, 41, 46, 46, 48, 50, 52, 52, 54}};
inline constexpr Method<void*(void* result, Allocator*, PoolId, bool with_traces)> snapshot{
    "snapshot", {22, 23, 25, 25, 25, 25, 25, 25, 26}};
inline constexpr Method<void(Allocator*, bool, GatherContext, std::size_t, RecordContext, bool clear,
                             const std::vector<std::string>& skipped)>
    record_history{"recordHistory", {33, 34, 37, 37, 38, 40, 40, 40, 42}};
inline constexpr Method<void(Allocator*, std::string&)> push_compile_context{"pushCompileContext",
                                                                             {35, 36, 39, 39, 40, 42, 42, 42, 44}};
inline constexpr Method<void(Allocator*)> pop_compile_context{"popCompileContext",
                                                              {36, 37, 40, 40, 41, 43, 43, 43, 45}};
inline constexpr Method<std::string(Allocator*)> get_user_metadata{"getUserMetadata",
                                                                   {0, 0, 42, 42, 43, 45, 46, 46, 48}};
inline constexpr Method<Context(Allocator*, const void*)> get_context_for_pointer{"getContextForPointer",
                                                                                  {0, 0, 0, 0, 37, 39, 39, 39, 41}};
inline constexpr Method<void(Allocator*, const void*, const std::string&)> annotate_memory{
    "annotateMemory", {0, 0, 0, 0, 0, 0, 47, 47, 49}};
inline constexpr Method<void(Allocator*, OomObserver)> attach_oom_observer{"attachOutOfMemoryObserver",
                                                                           slots_of(&Layout::attach_oom_observer)};

/// Before this release, three methods lack their last parameter.
inline constexpr int longer_signatures_since = 11;
inline constexpr Method<void(Allocator*, DeviceIndex, PoolId)> short_set_use_on_oom{"setUseOnOOM",
                                                                                    set_use_on_oom.slots};
inline constexpr Method<void*(void* result, Allocator*, PoolId)> short_snapshot{"snapshot", snapshot.slots};
inline constexpr Method<void(Allocator*, bool, GatherContext, std::size_t, RecordContext, bool clear)>
    short_record_history{"recordHistory", record_history.slots};

/// A function or a variable of this type.
template <class T>
struct Symbol {
  const char* name;
};

inline constexpr Symbol<DeviceIndex()> current_device{"_ZN3c104cuda14current_deviceEv"};
inline constexpr Symbol<CudaStream(DeviceIndex)> current_stream{"_ZN3c104cuda20getCurrentCUDAStreamEa"};
inline constexpr Symbol<StreamHandle(const CudaStream*)> stream_handle{"_ZNK3c104cuda10CUDAStream6streamEv"};
inline constexpr Symbol<int()> current_graph_task{"_ZN5torch8autograd25get_current_graph_task_idEv"};
inline constexpr Symbol<bool()> is_profiling_memory{"_ZN3c1022memoryProfilingEnabledEv"};
inline constexpr Symbol<void(void*, std::int64_t, std::size_t, std::size_t, Device)> report_usage{
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"};
inline constexpr Symbol<void(std::int64_t, std::size_t, std::size_t, Device)> report_oom{
    "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"};
inline constexpr Symbol<const bool> has_gpu_trace{"_ZN3c104impl8GPUTrace9haveStateE"};
inline constexpr Symbol<bool()> collect_sent_tensors{"_ZN5torch14CudaIPCCollectEv"};
inline constexpr Symbol<std::string()> pickle_snapshot{"_ZN5torch4cuda24_memory_snapshot_pickledB5cxx11Ev"};
inline constexpr Symbol<const std::type_info> out_of_memory_type{"_ZTIN3c1016OutOfMemoryErrorE"};
inline constexpr Symbol<void(std::exception*)> refresh_error{"_ZN3c105Error12refresh_whatEv"};

/// The setting roundup_power2_divisions for a request of some size. Its class has changed once.
constexpr Symbol<std::size_t(std::size_t)> rounding_divisions(const Layout& layout) {
  return {layout.minor < 10 ? "_ZN3c104cuda20CUDACachingAllocator19CUDAAllocatorConfig24roundup_power2_divisionsEm"
                            : "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig24roundup_power2_divisionsEm"};
}

/// PyTorch's allocator refuses a request of this size at once, and with no other effect.
inline constexpr std::size_t impossible_bytes = std::size_t{1} << 60;

}  // namespace tidemark::pytorch::abi
