#pragma once

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "tidemark/events.hpp"
#include "tidemark/events/provenance.hpp"
#include "tidemark/memory_stats.hpp"

// The effects of CUDA driver calls on memory, as plain structs that use none of CUDA's types.
namespace tidemark::inject {

using Address = std::uint64_t;
/// The handle of a context, a stream, a pool, an array or a physical allocation. 0 is none.
using Handle = std::uint64_t;

/// A device and a kind of memory. Host memory belongs to the device whose context allocated it.
struct Place {
  int device = 0;
  MemoryKind kind{};

  auto operator<=>(const Place&) const = default;
};

enum class Unwind : std::uint8_t { to_library, whole_stack };

/// The code that has called CUDA.
struct NativeCaller {
  Label library;
  const events::NativeStack* stack = nullptr;  ///< from that library outwards, if the whole stack was unwound
};

/// The circumstances of a call.
struct Caller {
  Handle context = 0;
  int device = 0;
  /// It may unwind the stack, so it is called with no lock held, at most once, and never for a free.
  NativeCaller (*native)(Unwind extent) = nullptr;
  /// Classifies an address that the driver was not seen to allocate, when a copy does not say which side it is on.
  /// If it is null, such an address is the device's.
  bool (*is_host_memory)(Address address) = nullptr;
  /// Tells whether an upload has the same data as an earlier one. It may be null.
  std::optional<std::uint64_t> (*fingerprint)(Address address, std::size_t bytes) = nullptr;
  /// Whether a Tidemark allocator reports this call itself. The tracker then learns its addresses, but does not count
  /// its bytes.
  bool self_reported = false;
  /// Whether the call became a node of a graph, to take effect whenever that runs.
  bool captured = false;
  /// DriverTracker::ticket as the call began. As soon as the driver has freed an address or a handle, it may give the
  /// same one to another thread, whose call may be recorded first. So a call releases only what is older than its
  /// ticket.
  std::uint64_t ticket = 0;
};

/// Memory that is freed with its context: plain, pitched, managed, pinned or registered.
struct Allocation {
  MemoryKind kind{};
  Address address = 0;
  std::size_t bytes = 0;
  std::size_t padding = 0;
};

struct PoolAllocation {
  Address address = 0;
  std::size_t bytes = 0;
  Handle pool = 0;  ///< none for the device's current one
  Handle stream = 0;
};

/// A node that allocates each time its graph runs.
struct GraphAllocation {
  int device = 0;
  Address address = 0;
  std::size_t bytes = 0;
};

/// Frees an Allocation, a PoolAllocation or a GraphAllocation.
struct Release {
  Address address = 0;
};

/// The same, in a stream's order.
struct QueuedRelease {
  Address address = 0;
  Handle stream = 0;
};

struct ArrayCreation {
  Handle array = 0;
  std::size_t bytes = 0;
};

struct ArrayDestruction {
  Handle array = 0;
};

// Virtual memory. A piece of physical memory lasts until it has neither a reference to its handle nor a mapping.

struct HandleCreation {
  Handle handle = 0;
  std::size_t bytes = 0;
  Place place;
};

struct HandleRetention {
  Handle handle = 0;
  Address mapped_at = 0;
};

struct HandleRelease {
  Handle handle = 0;
};

struct Mapping {
  Address address = 0;
  std::size_t bytes = 0;
  Handle handle = 0;
};

struct Unmapping {
  Address address = 0;
  std::size_t bytes = 0;
};

// Stream-ordered pools.

struct PoolCreation {
  Handle pool = 0;
  Place place;
};

/// The program has looked up a place's default or current pool.
struct PoolLookup {
  Handle pool = 0;
  Place place;
};

/// The program has made this pool the current one of its place.
struct PoolChoice {
  Handle pool = 0;
};

struct PoolDestruction {
  Handle pool = 0;
};

/// One end of a copy, as far as the call says what it is.
struct CopyEnd {
  enum class Side : std::uint8_t { host, device, either };

  Side side{};
  Address address = 0;  ///< 0 for an array

  bool operator==(const CopyEnd&) const = default;
};

struct Copy {
  CopyEnd from;
  CopyEnd to;
  std::size_t bytes = 0;

  bool operator==(const Copy&) const = default;
};

struct Copies {
  std::vector<Copy> list;
  Handle stream = 0;
  events::Stopwatch stopwatch;          ///< from the start of the call
  std::chrono::nanoseconds duration{};  ///< of the call
};

using DriverCall = std::variant<std::monostate, Allocation, PoolAllocation, GraphAllocation, Release, QueuedRelease,
                                ArrayCreation, ArrayDestruction, HandleCreation, HandleRetention, HandleRelease,
                                Mapping, Unmapping, PoolCreation, PoolLookup, PoolChoice, PoolDestruction, Copies>;

}  // namespace tidemark::inject
