#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tidemark/events/heap_reporter.hpp"

#include "placement/heap.hpp"
#include "placement/window.hpp"

namespace tidemark::detail {

/// A part of a pool with a heap and addresses of its own. Small and large blocks are kept apart, so that a long-lived
/// small block does not split a large hole.
///
/// Values beyond the named ones are extra zones, which are added when the large zone runs out of addresses; see
/// AddressSpace.
// NOLINTNEXTLINE(performance-enum-size): each extra zone gets a number of its own
enum class Zone : std::uint32_t {
  small,
  large,
  stitched,  ///< large blocks that are made of the large zone's holes; see Stitcher
};

struct Location {
  Zone zone;
  std::size_t offset;
};

/// How a request could be met with more memory. Valid until the store or its heaps change.
struct Growth {
  Zone zone;
  BlockShape shape;
  std::size_t bytes = 0;     ///< how much more
  Window window;             ///< where, if the store can choose
  std::size_t on_host = 0;   ///< the part of `bytes` that is to be in host pages
  std::size_t optional = 0;  ///< how much the store may add beyond `bytes`, for later requests
};

/// A store's memory.
struct Holdings {
  std::size_t reserved = 0;  ///< all that is behind its heaps' spans, the other two included
  std::size_t on_host = 0;
  std::size_t asleep = 0;

  /// What counts against the limit.
  std::size_t resident() const { return reserved - on_host - asleep; }
};

/// The offset of `address` from `start`. It wraps round to a huge number for an address below `start`.
inline std::size_t distance(const void* start, const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
}

class PageStore;
class Stitcher;

/// Where a pool's memory comes from: a Heap for each zone, and the driver's memory behind the heaps' offsets.
///
/// *Idle* memory is a whole page or segment that is clean, and so can be given back or moved. The pool's lock guards
/// the store. If the driver fails, a call throws and leaves the store consistent.
class BackingStore {
 public:
  BackingStore(const BackingStore&) = delete;
  BackingStore& operator=(const BackingStore&) = delete;
  /// The device must be done with all the memory.
  virtual ~BackingStore() = default;

  Heap& heap(Zone zone) { return zone <= Zone::stitched ? heaps_[index(zone)] : extra_heaps_.at(zone); }
  const Heap& heap(Zone zone) const { return zone <= Zone::stitched ? heaps_[index(zone)] : extra_heaps_.at(zone); }
  /// Every zone except the stitched one, which only maps the large zone's pages again.
  const std::vector<Zone>& zones() const { return zones_; }
  /// The zones that may hold a request: `zone` itself, and then any extra zones that take its size.
  virtual std::vector<Zone> zones_for(Zone zone, BlockShape /*shape*/) const { return {zone}; }
  const events::HeapReporter& reporter() const { return *reporter_; }
  const Holdings& holdings() const { return holdings_; }
  std::size_t reserved() const { return holdings_.reserved; }
  std::size_t resident() const { return holdings_.resident(); }
  std::uint64_t remapped_pages() const { return remapped_pages_; }
  void count_remapped(std::size_t pages) { remapped_pages_ += pages; }
  std::size_t largest_page() const { return largest_page_; }
  /// The addresses of the named zones, or nothing if they are not contiguous.
  std::span<std::byte> range() const { return range_; }
  /// The large zone's addresses, or nothing if they are not contiguous.
  std::span<std::byte> large_zone() const { return large_zone_; }

  virtual std::byte* address(Location location) const = 0;
  /// Nothing for an address that is not this store's.
  virtual std::optional<Location> locate(const void* address) const = 0;
  /// False only if locate would find nothing. It needs no lock.
  bool may_hold(const void* address) const {
    return scattered_.load(std::memory_order_acquire) || distance(range_.data(), address) < range_.size();
  }

  /// Plans where to add memory for a request that no free span can hold. Nothing if addresses have run out.
  virtual std::optional<Growth> plan(Zone zone, BlockShape shape, TimelineId timeline, Effort effort) const = 0;
  /// Reserves addresses, after `plan` has found none. False if the system has no more to give.
  virtual bool add_addresses(Zone /*zone*/, BlockShape /*shape*/) { return false; }
  /// Prepares for a limit that may be above the one that the store was made for.
  virtual void allow(std::size_t /*limit*/) {}
  /// Whether addresses, and not the limit, keep the small zone from growing.
  virtual bool small_zone_is_full() const { return false; }
  /// The idle bytes that `growth` could recycle. It may stop counting at what `growth` needs.
  virtual std::size_t idle_bytes(const Growth& growth) const = 0;
  /// Carries out the plan and returns the live block. At least `recycle` bytes come from idle memory.
  virtual Span& grow(const Growth& growth, std::size_t recycle) = 0;
  /// Gives the driver at least `bytes` of idle memory, or all there is.
  virtual void shrink(std::size_t bytes) = 0;
  /// Null if pages cannot be mapped twice.
  virtual Stitcher* stitcher() { return nullptr; }
  /// Null unless it is one.
  virtual PageStore* as_page_store() { return nullptr; }

 protected:
  /// The reporter is used only while memory is taken and freed, so it may be made later and go earlier.
  BackingStore(const events::HeapReporter* reporter, const std::array<std::size_t, 3>& capacities,
               std::size_t largest_page)
      : reporter_{reporter},
        heaps_{Heap{capacities[0]}, Heap{capacities[1]}, Heap{capacities[2]}},
        largest_page_{largest_page} {}

  void add_zone(Zone zone, std::size_t capacity) {
    extra_heaps_.try_emplace(zone, capacity);
    zones_.push_back(zone);
    scattered_.store(true, std::memory_order_release);
  }
  void remove_zone(Zone zone) {
    extra_heaps_.erase(zone);
    std::erase(zones_, zone);
  }

  const events::HeapReporter* reporter_;
  std::atomic<bool> scattered_{true};  ///< whether it has had memory outside `range_`
  std::span<std::byte> range_;         ///< the addresses of the named zones, if they lie in one stretch
  std::span<std::byte> large_zone_;    ///< its part of that
  Holdings holdings_;

 private:
  static std::size_t index(Zone zone) { return static_cast<std::size_t>(zone); }

  std::array<Heap, 3> heaps_;  // by Zone
  std::map<Zone, Heap> extra_heaps_;
  std::vector<Zone> zones_{Zone::small, Zone::large};
  std::size_t largest_page_;
  std::uint64_t remapped_pages_ = 0;
};

}  // namespace tidemark::detail
