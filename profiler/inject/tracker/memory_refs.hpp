#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>

#include "inject/tracker/driver_call.hpp"

// The program's addresses and handles, and the memory that each keeps alive.
namespace tidemark::inject {

/// A counted reference to tracked memory. The memory counts as freed when its last reference is dropped.
struct MemoryRef {
  std::shared_ptr<const void> entry;  ///< null if the memory is not counted
  Place place;
  Handle context = 0;         ///< none if it outlasts every context
  std::uint64_t ticket = 0;   ///< when it was made; see Caller
  bool is_for_cache = false;  ///< whether a framework's cache counts it, in a heap of its own
};

/// The ticket of a reference that no free releases, such as the address that a graph allocates again at each launch.
inline constexpr std::uint64_t never_released = UINT64_MAX;

class AddressMap {
 public:
  explicit AddressMap(std::pmr::memory_resource& nodes) : ranges_{&nodes} {}

  /// Adds a range, and removes any that it overlaps. Such a range either was a graph's, or has been freed by a call
  /// that has not returned yet. It is removed before `make_ref` is called.
  void replace(Address start, std::size_t bytes, const auto& make_ref) {
    const auto after = erase_stale(start, bytes);
    device_bytes_ += ranges_.emplace_hint(after, start, Range{bytes, make_ref()})->second.device_bytes();
  }
  /// Drops the references that start in this range and are older than the ticket.
  void release(Address start, std::size_t bytes, std::uint64_t ticket);
  void release_context(Handle context);
  void clear() noexcept {
    ranges_.clear();
    device_bytes_ = 0;
  }

  /// Null for an address that the driver has not been seen to allocate.
  const MemoryRef* find(Address address) const;
  /// The sum of the ranges of device memory, whoever reports them.
  std::size_t device_bytes() const noexcept { return device_bytes_; }

 private:
  struct Range {
    std::size_t bytes = 0;
    MemoryRef ref;

    std::size_t device_bytes() const noexcept { return ref.place.kind == MemoryKind::device ? bytes : 0; }
  };

  using Ranges = std::pmr::map<Address, Range>;

  /// Erases the ranges that overlap this one, and returns the first range after them.
  Ranges::iterator erase_stale(Address start, std::size_t bytes);
  Ranges::iterator erase(Ranges::iterator range);

  Ranges ranges_;
  std::size_t device_bytes_ = 0;
};

class HandleMap {
 public:
  /// Forgets an earlier handle of this value, as AddressMap::replace does.
  void erase_stale(Handle handle) { handles_.erase(handle); }
  /// Adds a reference to the handle, which may be its first.
  void add(Handle handle, MemoryRef ref);
  /// Drops a reference, unless the handle is newer than the ticket.
  void release(Handle handle, std::uint64_t ticket);
  void release_context(Handle context);

  const MemoryRef* find(Handle handle) const;

 private:
  struct Counted {
    MemoryRef ref;
    std::size_t references = 0;
  };

  std::map<Handle, Counted> handles_;
};

}  // namespace tidemark::inject
