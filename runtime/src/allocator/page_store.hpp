#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/address_space.hpp"
#include "allocator/backing_store.hpp"
#include "allocator/page_supply.hpp"
#include "allocator/page_table.hpp"
#include "allocator/policy.hpp"
#include "allocator/stitcher.hpp"

namespace tidemark::detail {

/// A backing store on virtual memory: reserved addresses, with physical pages mapped only where they are needed. A page
/// with no live block on it can be remapped under any request, so holes cannot cause an OOM and no live block ever
/// changes its address.
class PageStore final : public BackingStore {
 public:
  PageStore(Device& device, const Policy& policy, const events::HeapReporter* reporter);
  ~PageStore() override;

  std::byte* address(Location location) const override { return &addresses_.range_of(location.zone)[location.offset]; }
  std::optional<Location> locate(const void* address) const override { return addresses_.locate(address); }
  std::vector<Zone> zones_for(Zone zone, BlockShape shape) const override;
  std::optional<Growth> plan(Zone zone, BlockShape shape, TimelineId timeline, Effort effort) const override;
  bool add_addresses(Zone zone, BlockShape shape) override;
  void allow(std::size_t limit) override;
  bool small_zone_is_full() const override;
  std::size_t idle_bytes(const Growth& growth) const override;
  Span& grow(const Growth& growth, std::size_t recycle) override;
  void shrink(std::size_t bytes) override;

  Stitcher* stitcher() override { return &stitcher_; }
  PageStore* as_page_store() override { return this; }

  /// Where the large zone's memory ends.
  std::size_t large_zone_end() const { return heap(Zone::large).gaps().rbegin()->second->offset; }
  /// Expects `bytes` that have been trimmed to be wanted again, and the large zone to grow back to `end`. They then
  /// come in large pages, a little ahead of need. 0 withdraws that.
  void expect_regrowth(std::size_t bytes, std::size_t end = 0) {
    supply_.set_credit(bytes);
    expected_end_ = end;
  }
  PageSupply& supply() { return supply_; }
  const PageTable& pages_of(Zone zone) const { return tables_.at(zone); }
  bool is_asleep_at(Zone zone, std::size_t offset) const;
  /// Destroys the special pages that are idle. That must come before any idle pages are recycled.
  void drop_idle_special();
  /// How many of those have been host pages.
  std::uint64_t dropped_host_pages() const { return dropped_host_pages_; }

  // In page_moves.cpp. A run here is of whole pages with one use, and if any of it is lent, then all, in one span. No
  // work may touch it until the call returns. If that throws, the run is as it was.

  /// Where the program sees an offset, which is in the stitched zone if its page is lent.
  std::byte* visible_address(Zone zone, std::size_t offset) const;
  /// Gives a run other pages with the same contents. It copies on `stream`, and waits for that.
  void move(Zone zone, PageRun run, PageUse to, StreamHandle stream);
  /// Gives a run other pages, and loses its contents. The last `on_host` bytes get host pages. To be put to sleep, a
  /// run may have pages of several uses.
  void replace(Zone zone, PageRun run, PageUse to, std::size_t on_host = 0);

 private:
  /// Whole pages of one clean span.
  struct IdlePages {
    Zone zone;
    Span* span;
    PageRun run;
  };

  /// `room` is the memory that the pool can expect to get.
  PageStore(Device& device, const Policy& policy, std::size_t room, const events::HeapReporter* reporter);

  PageTable& table(Zone zone) { return tables_.at(zone); }

  PageRun idle_run(Zone zone, const Span& span, const Growth* spared) const;
  std::vector<IdlePages> idle_runs(std::size_t bytes, const Growth* spared) const;
  void unmap_idle(std::size_t bytes, const Growth* spared, UnmappedPages& into);
  void unmap(Zone zone, PageRun run, UnmappedPages& into);
  std::size_t bytes_ahead(const Growth& growth, PageRun last_gap) const;
  void vacate(const IdlePages& idle, UnmappedPages& into);
  Span& fill(Zone zone, PageRun gap, UnmappedPages& pages);
  void replace(Zone zone, PageRun run, UnmappedPages& fresh);
  void release_empty_zones();

  Device& device_;
  std::size_t overflow_;
  std::size_t limit_;  // the most that may be reserved, in host pages too
  std::size_t page_;   // the smallest
  std::uint64_t dropped_host_pages_ = 0;
  std::size_t expected_end_ = 0;
  PageSupply supply_;
  AddressSpace addresses_;
  std::map<Zone, PageTable> tables_{{Zone::small, {}}, {Zone::large, {}}};
  Stitcher stitcher_{device_, *this, table(Zone::large)};
};

}  // namespace tidemark::detail
