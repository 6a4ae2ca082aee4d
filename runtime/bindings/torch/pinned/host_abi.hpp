#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "bindings/torch/abi_types.hpp"

// All that is assumed of the binary interface of PyTorch's at::HostAllocator. `./dev check-torch` compares this file
// with each version's real headers and libraries, so add a version only once that passes for it.
namespace tidemark::pytorch::host_abi {

using abi::DataPtr;
using abi::Stat;
using Stream = abi::CudaStream;  // a c10::Stream has the same fields
using DeviceType = decltype(abi::Device::type);
using PoolId = std::pair<unsigned long long, unsigned long long>;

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

/// A method is a function that takes this first.
struct Allocator {
  void* const* methods;
};

// All are found through libtorch_cuda.so.
inline constexpr const char* get_host_allocator = "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE";
inline constexpr const char* handle_of_stream = "_ZNK3c104cuda10CUDAStream6streamEv";
inline constexpr const char* current_device = "_ZN3c104cuda14current_deviceEv";
inline constexpr const char* device_with_context = "_ZN3c104cuda32getDeviceIndexWithPrimaryContextEv";

/// The place of a method that a version lacks.
inline constexpr std::size_t absent = 0;

/// Places in the table of virtual functions, in PyTorch 2.`minor`.
struct Layout {
  int minor;
  std::size_t slots;
  std::size_t allocate;
  std::size_t record_event;
  std::size_t empty_cache;
  std::size_t get_stats;
  std::size_t reset_accumulated_stats;
  std::size_t reset_peak_stats;
  std::size_t begin_allocate_to_pool = absent;
  std::size_t end_allocate_to_pool = absent;
  std::size_t is_history_enabled = absent;
  std::size_t begin_allocate_current_thread_to_pool = absent;
  std::size_t end_allocate_current_thread_to_pool = absent;
};

inline constexpr auto layouts = std::to_array<Layout>({
    {8, 11, 2, 6, 7, 8, 9, 10},
    {9, 11, 2, 6, 7, 8, 9, 10},
    {10, 11, 2, 6, 7, 8, 9, 10},
    {11, 14, 2, 6, 7, 8, 9, 10, 11, 12},
    {12, 14, 2, 6, 7, 8, 9, 10, 11, 12},
    {13, 14, 2, 6, 7, 8, 9, 10, 11, 12},
    {14, 20, 2, 6, 7, 8, 9, 10, 11, 12, 15},
    {15, 20, 2, 6, 7, 8, 9, 10, 11, 12, 15},
    {16, 27, 2, 7, 8, 9, 10, 11, 12, 13, 22, 16, 17},
});

/// Null for a version that has not been checked.
constexpr const Layout* find_layout(int major, int minor) {
  const auto* found = std::ranges::find(layouts, minor, &Layout::minor);
  return major == 2 && found != layouts.end() ? found : nullptr;
}

}  // namespace tidemark::pytorch::host_abi
