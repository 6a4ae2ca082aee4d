#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/address_space.hpp"
#include "allocator/backing_store.hpp"
#include "allocator/page_table.hpp"
#include "allocator/policy.hpp"
#include "allocator/stitcher.hpp"

namespace tidemark::detail {

/// A backing store on virtual memory: reserved addresses, with physical pages mapped only where they are needed. A page
/// with no live block on it can be remapped under any request, so holes cannot cause an OOM and no live block ever
/// moves.
///
/// The driver's time goes by the page and not by the byte, so a large request gets large pages. But the smallest live
/// block pins its whole page, so large pages have a budget, which bounds the memory that can be stranded that way.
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

 private:
  class UnmappedPages;

  /// Whole pages of one clean span.
  struct IdlePages {
    Zone zone;
    Span* span;
    PageRun run;
  };

  /// `room` is the memory that the pool can expect to get.
  PageStore(Device& device, std::size_t limit, std::size_t room, const events::HeapReporter* reporter);

  PageTable& table(Zone zone) { return tables_.at(zone); }
  const PageTable& table(Zone zone) const { return tables_.at(zone); }

  PageRun idle_run(Zone zone, const Span& span, const Growth* spared) const;
  std::vector<IdlePages> idle_runs(std::size_t bytes, const Growth* spared) const;
  void unmap_idle(std::size_t bytes, const Growth* spared, UnmappedPages& into);
  void unmap(Zone zone, PageRun run, UnmappedPages& into);
  void release_empty_zones();

  Device& device_;
  std::size_t limit_;
  std::size_t page_;               // the smallest
  std::size_t large_page_budget_;  // the bytes that larger ones may still add up to
  AddressSpace addresses_;
  std::map<Zone, PageTable> tables_{{Zone::small, {}}, {Zone::large, {}}};
  Stitcher stitcher_{device_, *this, table(Zone::large)};
};

}  // namespace tidemark::detail
