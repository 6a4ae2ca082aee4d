#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

// All that the watcher assumes of PyTorch's binary interface, which it is built without. `./dev check-torch` compares
// this file with each version's real headers and libraries, so add a version only once that passes for it.
namespace tidemark::frameworks::torch_abi {

enum class Action : std::uint32_t {
  alloc,
  free_requested,
  free_completed,
  segment_alloc,
  segment_free,
  segment_map,
  segment_unmap,
  snapshot,
  oom,
  annotate,  ///< from 2.14
};

/// All zero for the default pool.
struct PoolId {
  std::uint64_t of_graph = 0;  ///< set if a capture made the pool for itself
  std::uint64_t of_user = 0;   ///< set for a MemPool, and for a pool that graphs share

  bool operator==(const PoolId&) const = default;
};

/// The beginning of PyTorch's TraceEntry, which is the same in all versions.
struct TraceEntry {
  Action action{};
  std::int8_t device = 0;
  std::uintptr_t address = 0;
  std::array<void*, 2> context{};
  void* stream = nullptr;
  std::size_t bytes = 0;  ///< for a block, as it was asked for
  PoolId pool;
};

/// It runs under the device's lock.
using TraceTracker = std::function<void(const TraceEntry&)>;
/// It runs after the OOM's TraceEntry, on the same thread, and with no lock held.
using OomObserver =
    std::function<void(std::int64_t device, std::size_t segment_bytes, std::size_t ceiling, std::size_t device_free)>;

/// Every block is a multiple of this.
inline constexpr std::size_t min_block_bytes = 512;
/// Larger blocks have segments of their own kind, in which a remainder of up to this size is not split off.
inline constexpr std::size_t max_small_bytes = std::size_t{1} << 20;

/// A CUDAAllocator. A method is a function that takes it first.
struct Allocator {
  void* const* methods;
};

/// In the Itanium C++ ABI, a table of virtual functions has an offset and the type before its first function.
inline constexpr std::size_t table_header_slots = 2;

/// The symbols are found through it.
inline constexpr const char* cuda_library = "libtorch_cuda.so";
inline constexpr const char* current_allocator = "_ZN3c104cuda20CUDACachingAllocator9allocatorE";
inline constexpr const char* plug_in_table = "_ZTVN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocatorE";

/// Places in CUDAAllocator's table of virtual functions, in PyTorch 2.`minor`.
struct Layout {
  int minor;
  std::size_t slots;
  std::size_t attach_oom_observer;
  std::size_t attach_trace_tracker;
};

inline constexpr auto layouts = std::to_array<Layout>({
    {8, 44, 37, 38},
    {9, 45, 38, 39},
    {10, 50, 43, 44},
    {11, 50, 43, 44},
    {12, 52, 44, 46},
    {13, 55, 46, 48},
    {14, 57, 48, 50},
    {15, 57, 48, 50},
    {16, 60, 50, 52},
});

/// Null for a version that has not been checked.
constexpr const Layout* find_layout(int major, int minor) {
  const auto* found = std::ranges::find(layouts, minor, &Layout::minor);
  return major == 2 && found != layouts.end() ? found : nullptr;
}

}  // namespace tidemark::frameworks::torch_abi
