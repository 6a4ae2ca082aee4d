#pragma once

#include <cstddef>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/page_table.hpp"
#include "allocator/policy.hpp"
#include "allocator/stitcher.hpp"
#include "allocator/store.hpp"

namespace tidemark::detail {

/// One address range, with physical pages mapped only where they are needed. A page with nothing live on it can move
/// under any request, so holes cannot cause an OOM and no live block ever moves.
///
/// The driver charges by the page and not by the byte, so a large request gets large pages.
class PageStore final : public Store {
 public:
  PageStore(Device& device, const Policy& policy, const events::HeapReporter* reporter);
  ~PageStore() override;

  std::byte* address(Location location) const override { return &range_[start_of(location.zone) + location.offset]; }
  std::optional<Location> locate(const void* address) const override;
  std::optional<Growth> plan(Zone zone, Shape shape, LaneId lane, Effort effort) const override;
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

  std::size_t start_of(Zone zone) const { return starts_[static_cast<std::size_t>(zone)]; }
  PageTable& table(Zone zone) { return tables_[static_cast<std::size_t>(zone)]; }
  const PageTable& table(Zone zone) const { return tables_[static_cast<std::size_t>(zone)]; }

  Run idle_run(Zone zone, const Piece& piece, const Growth* spared) const;
  std::vector<IdleRun> idle_runs(std::size_t bytes, const Growth* spared) const;
  void unmap_idle(std::size_t bytes, const Growth* spared, LoosePages& into);
  void unmap(Zone zone, Run run, LoosePages& into);

  Device& device_;
  std::size_t page_;                   // the smallest
  std::array<std::size_t, 3> starts_;  // by Zone
  std::array<PageTable, zones.size()> tables_;
  Stitcher stitcher_{device_, *this, table(Zone::large)};
};

}  // namespace tidemark::detail
