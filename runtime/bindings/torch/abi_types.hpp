#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "tidemark/device.hpp"
#include "tidemark/torch/layouts.hpp"

// The layouts of the types that cross between PyTorch and the backend, which is built without PyTorch. `./dev
// check-torch` compares every field with each release's headers. A template's parameter is the release's minor version.
namespace tidemark::pytorch::abi {

using namespace frameworks::torch_abi;  // NOLINT(google-build-using-namespace): this extends it

using DeviceIndex = std::int8_t;
using Deleter = void (*)(void*);
using StreamFilter = std::function<bool(StreamHandle)>;

struct Device {
  static constexpr std::int8_t cpu = 0;
  static constexpr std::int8_t cuda = 1;
  std::int8_t type = cuda;
  DeviceIndex index = 0;
};

struct CudaStream {
  Device device;
  std::int64_t id = 0;
};

struct DataPtr {
  void* data = nullptr;
  Deleter deleter = nullptr;
  void* context = nullptr;
  Device device;
};

struct CheckpointDelta {
  std::vector<void*> freed;
  std::vector<DataPtr> allocated;
};

struct ShareableHandle {
  std::ptrdiff_t offset = 0;
  std::string handle;
};

/// Where a c10::Error has its message.
inline constexpr std::size_t error_message_offset = sizeof(std::exception);

// Statistics.

struct Stat {
  std::int64_t current = 0;
  std::int64_t peak = 0;
  std::int64_t allocated = 0;
  std::int64_t freed = 0;
};

/// For all blocks, the small ones and the large ones.
using StatArray = std::array<Stat, 3>;

/// DeviceStats begins with this.
struct StatsHead {
  StatArray allocation, segment, active, inactive_split, allocated_bytes, reserved_bytes;
};

/// It goes on with this at `stats_tail_offset`.
struct StatsTail {
  StatArray active_bytes, inactive_split_bytes, requested_bytes;
  std::int64_t num_alloc_retries = 0;
  std::int64_t num_ooms = 0;
  Stat oversize_allocations, oversize_segments;
  std::int64_t num_sync_all_streams = 0;
  std::int64_t num_device_alloc = 0;
  std::int64_t num_device_free = 0;
};

/// From 2.13, a table of the private pools lies between the two.
constexpr std::size_t stats_tail_offset(int minor) { return sizeof(StatsHead) + (minor >= 13 ? 32 : 0); }

// Snapshots and history.

/// A GatheredContext, which is a stack.
using Context = std::shared_ptr<void>;
/// It may take Python's lock.
using GatherContext = Context (*)();

/// Which events get a stack. Each includes those before it.
enum class RecordContext : std::int32_t { never, state, alloc, all };

struct BlockInfo {
  std::size_t size = 0;
  std::size_t requested_size = 0;
  std::int32_t gc_counter = 0;
  bool allocated = false;
  bool active = false;
  Context context;
};

struct Absent {};

template <int minor>
struct SegmentInfo {
  DeviceIndex device = 0;
  std::int32_t registration_counter = -1;  ///< padding before 2.11
  std::uintptr_t address = 0;
  std::size_t total_size = 0;
  std::size_t requested_size = 0;
  std::size_t allocated_size = 0;
  std::size_t active_size = 0;
  StreamHandle stream{};
  bool is_large = false;
  bool is_expandable = false;
  [[no_unique_address]] std::conditional_t<minor >= 16, std::array<std::size_t, 4>, Absent> reservation{};
  PoolId pool;
  std::vector<BlockInfo> blocks;
  Context context;
};

template <int minor>
struct HistoryEntry {
  Action action{};
  DeviceIndex device = 0;
  std::uintptr_t address = 0;
  Context context;
  StreamHandle stream{};
  std::size_t bytes = 0;
  PoolId pool;
  std::int64_t time_us = 0;
  std::string compile_context;
  [[no_unique_address]] std::conditional_t<minor >= 10, std::string, Absent> user_metadata;
  [[no_unique_address]] std::conditional_t<minor >= 15, std::string, std::false_type> internal_metadata;
};

/// SnapshotInfo begins with this.
template <int minor>
struct SnapshotHead {
  std::vector<SegmentInfo<minor>> segments;
  std::vector<std::vector<HistoryEntry<minor>>> device_traces;
};

}  // namespace tidemark::pytorch::abi
