#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "bindings/torch/abi_methods.hpp"

// All that is assumed of the binary interface of PyTorch's at::HostAllocator. `./dev check-torch` compares this file
// with each version's real headers and libraries, so add a version only once that passes for it.
namespace tidemark::pytorch::host_abi {

using abi::Allocator;
using abi::Method;
using abi::PoolId;
using abi::Stat;
using Stream = abi::CudaStream;  // a c10::Stream has the same fields
using StreamFilter = std::function<bool(Stream)>;

/// In microseconds.
struct DurationStat {
  std::int64_t total = 0;
  std::int64_t max = 0;
  std::int64_t min = 0;
  std::int64_t count = 0;
};

/// HostStats before 2.10.
struct EarlyStats {
  Stat blocks;
  Stat segments;
  Stat block_bytes;
  Stat segment_bytes;
  DurationStat growing;
  DurationStat shrinking;
  std::int64_t segments_made = 0;
  std::int64_t segments_freed = 0;
};

struct Stats {
  Stat blocks;
  Stat block_bytes;
  Stat segments;
  Stat segment_bytes;
  DurationStat growing;
  DurationStat shrinking;
  std::int64_t segments_made = 0;
  std::int64_t segments_freed = 0;
  std::vector<std::int64_t> segments_by_size;  ///< by the logarithm, rounded up
};
inline constexpr int stats_since = 10;

inline constexpr abi::Slots table_size{11, 11, 11, 14, 14, 14, 20, 20, 27};

inline constexpr Method<abi::DataPtr*(abi::DataPtr* result, Allocator*, std::size_t)> allocate{
    "allocate", {2, 2, 2, 2, 2, 2, 2, 2, 2}};
inline constexpr Method<bool(Allocator*, void* data, void* context, Stream)> record_event{"record_event",
                                                                                          {6, 6, 6, 6, 6, 6, 6, 6, 7}};
inline constexpr Method<void(Allocator*)> empty_cache{"empty_cache", {7, 7, 7, 7, 7, 7, 7, 7, 8}};
/// For EarlyStats or Stats.
template <class Result>
inline constexpr Method<Result(Allocator*)> get_stats{"get_stats", {8, 8, 8, 8, 8, 8, 8, 8, 9}};
inline constexpr Method<void(Allocator*)> reset_accumulated_stats{"reset_accumulated_stats",
                                                                  {9, 9, 9, 9, 9, 9, 9, 9, 10}};
inline constexpr Method<void(Allocator*)> reset_peak_stats{"reset_peak_stats", {10, 10, 10, 10, 10, 10, 10, 10, 11}};
inline constexpr Method<void(Allocator*, PoolId, StreamFilter)> begin_allocate_to_pool{
    "begin_allocate_to_pool", {0, 0, 0, 11, 11, 11, 11, 11, 12}};
inline constexpr Method<void(Allocator*, PoolId)> end_allocate_to_pool{"end_allocate_to_pool",
                                                                       {0, 0, 0, 12, 12, 12, 12, 12, 13}};
inline constexpr Method<void(Allocator*, PoolId)> begin_allocate_current_thread_to_pool{
    "begin_allocate_current_thread_to_pool", {0, 0, 0, 0, 0, 0, 0, 0, 16}};
inline constexpr Method<void(Allocator*, PoolId)> end_allocate_current_thread_to_pool{
    "end_allocate_current_thread_to_pool", {0, 0, 0, 0, 0, 0, 0, 0, 17}};
inline constexpr Method<bool(Allocator*)> is_history_enabled{"is_history_enabled", {0, 0, 0, 0, 0, 0, 15, 15, 22}};

inline constexpr abi::Symbol<Allocator*(std::int8_t device_type)> get_host_allocator{
    "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE"};
inline constexpr abi::Symbol<std::optional<abi::DeviceIndex>()> device_with_context{
    "_ZN3c104cuda32getDeviceIndexWithPrimaryContextEv"};

}  // namespace tidemark::pytorch::host_abi
