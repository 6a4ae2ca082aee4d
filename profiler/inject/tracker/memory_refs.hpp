#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>

#include "inject/tracker/driver_call.hpp"

// The program's addresses and handles, and the memory that each keeps alive.
namespace tidemark::inject {

/// One reference to some memory, which leaves the books with the last.
struct MemoryRef {
  std::shared_ptr<const void> entry;  ///< null if the memory is not counted
  Place place;
  Handle context = 0;        ///< none if it outlasts every context
  std::uint64_t ticket = 0;  ///< when it was made; see Caller
};

/// For what no free ends, such as the address that a graph allocates again each time it runs.
inline constexpr std::uint64_t never_released = UINT64_MAX;

class AddressMap {
 public:
  explicit AddressMap(std::pmr::memory_resource& nodes) : ranges_{&nodes} {}

  /// Whatever was at these addresses must have been freed by a call that has not returned yet, or was a graph's. It
  /// leaves the books before `make_ref` is called.
  void replace(Address start, std::size_t bytes, const auto& make_ref) {
    const auto after = erase_stale(start, bytes);
    ranges_.emplace_hint(after, start, Range{bytes, make_ref()});
  }
  /// Drops the claims that start among these addresses and are older than the ticket.
  void release(Address start, std::size_t bytes, std::uint64_t ticket);
  void release_context(Handle context);
  void clear() noexcept { ranges_.clear(); }

  /// Null for an address that the driver has not been seen to hand out.
  const MemoryRef* find(Address address) const;

 private:
  struct Range {
    std::size_t bytes = 0;
    MemoryRef ref;
  };

  using Ranges = std::pmr::map<Address, Range>;

  /// Returns the first range after them.
  Ranges::iterator erase_stale(Address start, std::size_t bytes);

  Ranges ranges_;
};

class HandleMap {
 public:
  /// Forgets an earlier handle of this value, as AddressMap::replace does.
  void erase_stale(Handle handle) { handles_.erase(handle); }
  /// One more reference, or the first.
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
