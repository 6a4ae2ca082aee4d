#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/address_space.hpp"
#include "allocator/page_table.hpp"
#include "allocator/policy.hpp"
#include "allocator/stitcher.hpp"
#include "allocator/store.hpp"

namespace tidemark::detail {

/// Reserved addresses, with physical pages mapped only where they are needed. A page with nothing live on it can move
/// under any request, so holes cannot cause an OOM and no live block ever moves.
///
/// The driver charges by the page and not by the byte, so a large request gets large pages. But the smallest live block
/// can keep a whole one from moving, so they have a budget, which bounds the memory that can be out of reach.
class PageStore final : public Store {
 public:
  PageStore(Device& device, const Policy& policy, const events::HeapReporter* reporter);
  ~PageStore() override;

  std::byte* address(Location location) const override { return &addresses_.range_of(location.zone)[location.offset]; }
  std::optional<Location> locate(const void* address) const override { return addresses_.locate(address); }
  std::vector<Zone> zones_for(Zone zone, Shape shape) const override;
  std::optional<Growth> plan(Zone zone, Shape shape, LaneId lane, Effort effort) const override;
  bool add_addresses(Zone zone, Shape shape) override;
  bool small_zone_is_full() const override;
  std::size_t idle_bytes(const Growth& growth) const override;
  Piece& grow(const Growth& growth, std::size_t recycle) override;
  void shrink(std::size_t bytes) override;

  Stitcher* stitcher() override { return &stitcher_; }

 private:
  class LoosePages;

  /// Whole pages of one clean piece.
  struct IdleRun {
    Zone zone;
    Piece* piece;
    Run run;
  };

  /// `room` is the memory that the pool can expect to get.
  PageStore(Device& device, std::size_t limit, std::size_t room, const events::HeapReporter* reporter);

  PageTable& table(Zone zone) { return tables_.at(zone); }
  const PageTable& table(Zone zone) const { return tables_.at(zone); }

  Run idle_run(Zone zone, const Piece& piece, const Growth* spared) const;
  std::vector<IdleRun> idle_runs(std::size_t bytes, const Growth* spared) const;
  void unmap_idle(std::size_t bytes, const Growth* spared, LoosePages& into);
  void unmap(Zone zone, Run run, LoosePages& into);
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
